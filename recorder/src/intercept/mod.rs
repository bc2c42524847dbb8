//! The way in: from an exported symbol to its handler.

mod arguments;
mod export;
mod function;
mod invocation;
mod lookup;
mod marks;
mod narrow;
mod table;
mod trampoline;

pub use arguments::Arguments;
pub use function::{Access, Action, Function, Param, Route, Symbol};
pub use invocation::Invocation;
#[cfg(test)]
pub use table::ROWS;
pub use trampoline::Caller;

use crate::handlers::{self, lifecycle};
use crate::mpi::{Code, Word};
use crate::state::{Process, Thread};

/// An error handler may throw a C++ exception through this frame.
///
/// # Safety
/// Only the trampoline calls it.
unsafe extern "C-unwind" fn dispatch(symbol: &'static Symbol, frame: *mut Word) -> Code {
    let function = symbol.function;
    // SAFETY: the trampoline passes its own frame.
    let (mut arguments, caller) = unsafe { (Arguments::new(symbol, frame), Caller::of(frame)) };
    let thread = Thread::current();
    let Some(process) = Process::recording() else { return lifecycle::unrecorded(&arguments, caller, thread) };
    if let Some(outer) = thread.inside.get() {
        return nested(&arguments, process, thread, outer, caller);
    }
    // From here on, a signal handler that calls MPI cannot reach our state.
    thread.inside.set(Some(function));
    let Some(site) = process.site(thread, symbol, caller) else {
        return internal(&arguments, thread);
    };
    let call = &mut Invocation::begin(&mut arguments, process, thread, site);
    if let Some(noise) = &process.noise { noise.handle(call) } else { handlers::handle(call) }
}

/// A call inside another is the library's own business, or another tool passing the same call on,
/// or the work of one of the program's callbacks. Only the last must not go unmentioned.
#[cold]
fn nested(arguments: &Arguments, process: &Process, thread: &Thread, outer: &Function, caller: Caller) -> Code {
    let inner = arguments.function;
    let harmless = matches!(inner.action, Action::FreeComm | Action::Local | Action::Abort | Action::File(..));
    let is_passed_on = outer.name == inner.name && arguments.symbol.route != Route::Name;
    if !harmless && !is_passed_on && !process.mpi.is_own_call(arguments.symbol, caller.return_address) {
        thread.hidden.set(Some((inner, caller.return_address)));
    }
    arguments.forward()
}

/// The library calls itself from a function that is not wrapped.
#[cold]
fn internal(arguments: &Arguments, thread: &Thread) -> Code {
    thread.inside.set(None);
    arguments.forward()
}
