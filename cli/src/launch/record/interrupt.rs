//! Holds back Ctrl-C, SIGTERM, SIGHUP and SIGQUIT while a job runs, so that it can be ended and its run kept.

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{io, mem, ptr};

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted {
    signal: u8,
}

impl Interrupted {
    /// What a shell reports for a command that the signal ended.
    pub fn exit_status(&self) -> u8 {
        128 + self.signal
    }
}

#[derive(Default)]
struct Flags {
    registered: bool,
    deferrals: usize,
    /// While this is set, the signals have their usual effect.
    idle: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

fn flags() -> MutexGuard<'static, Flags> {
    static FLAGS: LazyLock<Mutex<Flags>> = LazyLock::new(Mutex::default);
    FLAGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Signals are held back while any of these exists.
pub struct Deferral(Arc<AtomicUsize>);

pub fn defer() -> io::Result<Deferral> {
    let mut flags = flags();
    flags.idle.store(false, Ordering::SeqCst);
    if !flags.registered {
        // `nohup`, or a shell that starts a command in the background, means these to stay ignored.
        let unless_ignored = [SIGHUP, SIGQUIT].into_iter().filter(|&signal| !is_ignored(signal));
        for signal in [SIGINT, SIGTERM].into_iter().chain(unless_ignored) {
            flag::register_conditional_default(signal, flags.idle.clone())?;
            flag::register_usize(signal, flags.received.clone(), signal as usize)?;
        }
        flags.registered = true;
    }
    flags.deferrals += 1;
    Ok(Deferral(flags.received.clone()))
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

impl Deferral {
    pub fn check(&self) -> Result<(), Interrupted> {
        match self.0.load(Ordering::SeqCst) {
            0 => Ok(()),
            signal => Err(Interrupted { signal: signal as u8 }),
        }
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        let mut flags = flags();
        flags.deferrals -= 1;
        flags.idle.store(flags.deferrals == 0, Ordering::SeqCst);
    }
}
