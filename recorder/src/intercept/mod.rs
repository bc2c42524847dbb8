//! The way in: from an exported symbol to its handler.

mod arguments;
mod export;
mod function;
mod invocation;
mod marks;
mod narrow;
mod table;

pub use arguments::Arguments;
pub use export::Caller;
pub use function::{Access, Action, Function, Param, Symbol};
pub use invocation::Invocation;

use crate::handlers::{self, lifecycle};
use crate::mpi::Code;
use crate::state::{Process, Thread};
use export::Entry;

/// An error handler may throw a C++ exception through this frame.
///
/// # Safety
/// Only the trampoline calls it.
unsafe extern "C-unwind" fn dispatch(symbol: &'static Symbol, entry: *const Entry) -> Code {
    let function = symbol.function;
    // SAFETY: the trampoline passes its own frame, and the table gives the function's arity.
    let (words, caller) = unsafe { Entry::read(entry, function.arity) };
    let mut arguments = Arguments::new(symbol, words);
    let thread = Thread::current();
    let Some(process) = Process::recording() else { return lifecycle::unrecorded(&arguments, caller, thread) };
    if let Some(outer) = thread.inside.get() {
        note_nested(process, thread, outer, function, caller);
        return arguments.forward();
    }
    match process.site(function, caller) {
        Some(site) => handlers::handle(&mut Invocation::begin(&mut arguments, process, thread, site)),
        None => arguments.forward(),
    }
}

/// A call inside another is the library's own business, or another tool passing the same call on,
/// or the work of one of the program's callbacks. Only the last must not go unmentioned.
#[cold]
fn note_nested(process: &Process, thread: &Thread, outer: &Function, inner: &'static Function, caller: Caller) {
    let harmless = matches!(inner.action, Action::FreeComm | Action::Local | Action::Abort | Action::File(..));
    if !harmless && outer.name != inner.name && !process.mpi.contains(caller.return_address) {
        thread.hidden.set(Some((inner, caller.return_address)));
    }
}
