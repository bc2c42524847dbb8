//! Exports `dlsym`, so that a function taken from a handle of the MPI library is wrapped too.
//! ctypes, Julia and other foreign-function interfaces reach MPI that way, past any preload.
//!
//! `dlvsym` needs no wrapper: it finds only symbols that have a version, and MPI's have none.

use super::table::HANDLE_ENTRIES;
use crate::host::{Jump, Registers, contained, modules, next_dlsym, redirect};
use crate::mpi::{self, Callee};
use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};

/// Jumps to the function that [`choose`] names. `RTLD_NEXT` and `RTLD_DEFAULT` depend on the
/// caller, which the C library learns from the return address, so that must stay the program's.
#[unsafe(naked)]
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
extern "C" fn dlsym() {
    naked_asm!(redirect!(), dispatch = sym choose)
}

/// Sanitizers come here before any library has been initialised.
///
/// # Safety
/// The arguments are those of `dlsym`.
unsafe extern "C" fn choose(_: usize, arguments: &Registers) -> Jump {
    #[cfg(not(test))]
    super::inputs::find_clock_early();
    let (handle, name) = (arguments[0] as *mut c_void, arguments[1] as *const c_char);
    // Read a byte at a time, since a sanitizer that is starting up cannot serve `strlen` yet.
    // SAFETY: the comparison stops at the zero at the latest.
    let starts_with =
        |prefix: &[u8]| (0..).zip(prefix).all(|(at, &byte)| unsafe { name.add(at).read_volatile() } as u8 == byte);
    let is_mpi =
        handle != libc::RTLD_DEFAULT && handle != libc::RTLD_NEXT && (starts_with(b"MPI") || starts_with(b"PMPI"));
    Jump { function: if is_mpi { wrapped } else { next_dlsym() } as usize, result: 0 }
}

/// # Safety
/// As for `dlsym`.
unsafe extern "C" fn wrapped(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are the caller's.
    let (found, name) = unsafe { (next_dlsym()(handle, name), CStr::from_ptr(name)) };
    let stub = || {
        // The exported clock finds the library's by itself.
        if !found.is_null() && name.to_bytes().ends_with(b"MPI_Wtime") {
            return mpi::find_global("PMPI_Wtime").map(|exported| exported.0 as *mut c_void);
        }
        let mut entries = HANDLE_ENTRIES.iter().copied().flatten().copied().flatten();
        let entry = entries.find(|entry| entry.symbol.name.as_bytes() == name.to_bytes())?;
        // The handle of the executable finds the exported symbol, which is wrapped already.
        let is_wrapped =
            !found.is_null() && !modules::is_in_recorder(found.addr()) && entry.symbol.bind(Callee(found.addr()));
        is_wrapped.then_some(entry.stub as *mut c_void)
    };
    contained(stub).flatten().unwrap_or(found)
}
