//! Holds back Ctrl-C and SIGTERM while a job runs, so that it can be ended and its run kept.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

#[derive(Clone, Copy, Debug)]
pub struct Interrupted {
    signal: u8,
}

impl Interrupted {
    /// What a shell reports for a command that the signal ended.
    pub fn exit_status(&self) -> u8 {
        128 + self.signal
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

#[derive(Default)]
struct Flags {
    registered: bool,
    /// While this is set, the signals have their usual effect.
    idle: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

static FLAGS: LazyLock<Mutex<Flags>> = LazyLock::new(Mutex::default);

/// Signals are held back until this is dropped. Only one exists at a time.
pub struct Deferral(MutexGuard<'static, Flags>);

pub fn defer() -> io::Result<Deferral> {
    let mut flags = FLAGS.lock().unwrap_or_else(PoisonError::into_inner);
    flags.idle.store(false, Ordering::SeqCst);
    if !flags.registered {
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, flags.idle.clone())?;
            flag::register_usize(signal, flags.received.clone(), signal as usize)?;
        }
        flags.registered = true;
    }
    Ok(Deferral(flags))
}

impl Deferral {
    pub fn check(&self) -> Result<(), Interrupted> {
        match self.0.received.load(Ordering::SeqCst) {
            0 => Ok(()),
            signal => Err(Interrupted { signal: signal as u8 }),
        }
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        self.0.idle.store(true, Ordering::SeqCst);
    }
}
