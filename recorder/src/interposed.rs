//! Finds the definition that one of this library's exported C functions hides.

use std::ffi::{CStr, c_char, c_void};
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The first version of `dlsym`, which every glibc has.
const DLSYM_VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

/// The `dlsym` that the program would reach without this library.
pub fn next_dlsym() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the names end in zeros, and both searches find a `dlsym`.
    unsafe {
        if NEXT.load(Ordering::Relaxed) == 0 {
            let name = c"dlsym".as_ptr();
            let glibcs =
                mem::transmute::<*mut c_void, Dlsym>(libc::dlvsym(libc::RTLD_NEXT, name, DLSYM_VERSION.as_ptr()));
            // Another tool's has no version, so only this search finds it.
            NEXT.store(glibcs(libc::RTLD_NEXT, name).addr(), Ordering::Relaxed);
        }
        mem::transmute::<usize, Dlsym>(NEXT.load(Ordering::Relaxed))
    }
}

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
