//! Finds the definition that one of this library's exported C functions hides.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

pub struct NextDefinition {
    name: &'static CStr,
    address: AtomicUsize,
}

impl NextDefinition {
    /// `name` is a function of the C library.
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// Async-signal-safe from the second call on.
    pub fn address(&self) -> usize {
        if self.address.load(Ordering::Relaxed) == 0 {
            // SAFETY: the name ends in a zero.
            self.address.store(unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) }.addr(), Ordering::Relaxed);
        }
        self.address.load(Ordering::Relaxed)
    }
}
