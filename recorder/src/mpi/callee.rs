//! Finds and calls the functions of an MPI library that this one was not linked with.

use super::{Code, Word};
use crate::host::modules;
use crate::host::next_dlsym;
use std::ffi::{CStr, CString, c_void};
use std::mem;

pub const MOST_ARGUMENTS: usize = 13;

/// A function whose arguments are all integers and pointers.
#[derive(Clone, Copy)]
pub struct Callee(pub usize);

type Short = unsafe extern "C-unwind" fn(Word, Word, Word, Word, Word, Word) -> Word;
type Seven = unsafe extern "C-unwind" fn(Word, Word, Word, Word, Word, Word, Word) -> Word;
#[rustfmt::skip]
type Long = unsafe extern "C-unwind" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> Word;

/// Declares a struct with a [`Callee`] for each named function, which `find` or `find_global` looks up.
macro_rules! callees {
    ($(#[$doc:meta])* $table:ident by $find:ident, $($field:ident: $name:literal,)+) => {
        $(#[$doc])*
        pub struct $table {
            $(pub(super) $field: $crate::mpi::Callee,)+
        }

        impl $table {
            /// The error is the name of a missing function.
            pub fn find() -> Result<Self, &'static str> {
                Ok(Self { $($field: $crate::mpi::$find($name).ok_or($name)?,)+ })
            }
        }
    };
}
pub(crate) use callees;

impl Callee {
    /// # Safety
    /// `argument` gives the function's `arity` arguments, and anything for other positions below six.
    #[inline(always)]
    pub unsafe fn call(self, arity: usize, argument: impl Fn(usize) -> Word) -> Code {
        let a = &argument;
        // SAFETY: the caller owns the argument area, so a C function ignores arguments that it does not expect.
        unsafe {
            match arity {
                ..=6 => mem::transmute::<usize, Short>(self.0)(a(0), a(1), a(2), a(3), a(4), a(5)) as Code,
                7 => mem::transmute::<usize, Seven>(self.0)(a(0), a(1), a(2), a(3), a(4), a(5), a(6)) as Code,
                _ => self.call_long(arity, argument),
            }
        }
    }

    /// # Safety
    /// `arguments` are valid arguments of the function.
    pub unsafe fn call_with(self, arguments: &[Word]) -> Code {
        // SAFETY: the caller vouches for them.
        unsafe { self.call(arguments.len(), |position| arguments.get(position).copied().unwrap_or(0)) }
    }

    #[inline(never)]
    unsafe fn call_long(self, arity: usize, argument: impl Fn(usize) -> Word) -> Code {
        let a = |position: usize| argument(position.min(arity - 1));
        // SAFETY: as in `call`.
        unsafe {
            let function = mem::transmute::<usize, Long>(self.0);
            function(a(0), a(1), a(2), a(3), a(4), a(5), a(6), a(7), a(8), a(9), a(10), a(11), a(12)) as Code
        }
    }

    /// As [`call`](Self::call) for up to six arguments, and gives the whole returned word.
    ///
    /// # Safety
    /// `arguments` are valid arguments of the function.
    #[inline]
    pub unsafe fn invoke<const N: usize>(self, arguments: [Word; N]) -> Word {
        const { assert!(N <= 6) };
        let w = |place: usize| arguments.get(place).copied().unwrap_or(0);
        // SAFETY: as in `call`.
        unsafe { mem::transmute::<usize, Short>(self.0)(w(0), w(1), w(2), w(3), w(4), w(5)) }
    }
}

/// The definition of `name` that the program would reach without this library.
pub fn find(name: &str) -> Option<Callee> {
    let name = CString::new(name).ok()?;
    // Python and other hosts of plug-ins load MPI outside the global scope.
    look_up(libc::RTLD_NEXT, &name).or_else(|| modules::libraries().iter().find_map(|path| look_up_in(path, &name)))
}

/// The definition of `name` among the dependencies of the loaded library at `path`.
#[cfg_attr(test, allow(dead_code))]
pub fn find_from(path: &str, name: &str) -> Option<Callee> {
    look_up_in(&CString::new(path).ok()?, &CString::new(name).ok()?).filter(|it| !modules::is_in_recorder(it.0))
}

fn look_up_in(path: &CStr, name: &CStr) -> Option<Callee> {
    // SAFETY: with RTLD_NOLOAD this loads and runs nothing.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let found = (!handle.is_null()).then(|| look_up(handle, name)).flatten();
    // SAFETY: this gives back the reference taken above, and clears the error that the program would find.
    unsafe {
        // A library that answers stays open, since its address is kept.
        if found.is_none() && !handle.is_null() {
            libc::dlclose(handle);
        }
        libc::dlerror();
    }
    found
}

fn look_up(handle: *mut c_void, name: &CStr) -> Option<Callee> {
    // SAFETY: the handle is special or open. `dlerror` only clears the error of a failed search.
    let address = unsafe {
        let address = next_dlsym()(handle, name.as_ptr()).addr();
        libc::dlerror();
        address
    };
    (address != 0).then_some(Callee(address))
}

/// A symbol of the global scope, the executable included.
pub fn find_global(name: &str) -> Option<Callee> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name ends in a zero; `dlerror` only clears the error of a failed search.
    let address = unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).addr();
        libc::dlerror();
        address
    };
    (address != 0).then_some(Callee(address))
}

/// The address of a place for a function to write to.
#[inline]
pub fn out<T>(place: &mut T) -> Word {
    (place as *mut T).expose_provenance()
}
