//! Exports `dlopen` and `dlclose`, to watch for `RTLD_DEEPBIND` and for a module that replaces another.
//!
//! Each jumps to the real function, since `dlopen` searches the paths of the module that it returns to.

use crate::handlers::deep_binding;
use crate::host::{Jump, NextDefinition, Registers, contained, modules, redirect};
use std::arch::naked_asm;
use std::ffi::c_int;

#[unsafe(naked)]
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
extern "C" fn dlopen() {
    naked_asm!(redirect!(), dispatch = sym before_open)
}

#[unsafe(naked)]
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
extern "C" fn dlclose() {
    naked_asm!(redirect!(), dispatch = sym before_close)
}

extern "C" fn before_open(_: usize, arguments: &Registers) -> Jump {
    static REAL: NextDefinition = NextDefinition::new("dlopen\0");
    if arguments[1] as c_int & libc::RTLD_DEEPBIND != 0 {
        deep_binding::note_use();
    }
    modules::note_load();
    Jump { function: REAL.address(), result: 0 }
}

extern "C" fn before_close(_: usize, _: &Registers) -> Jump {
    static REAL: NextDefinition = NextDefinition::new("dlclose\0");
    contained(deep_binding::note_missed_calls);
    modules::note_unload();
    Jump { function: REAL.address(), result: 0 }
}
