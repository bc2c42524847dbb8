//! Decides whether a call is recorded, and hands it to its handler.

use crate::call::{Arguments, Caller, Family, Function, Linkage, Symbol};
use crate::handlers::{handle, lifecycle};
use crate::mpi::{Code, Word};
use crate::noise::{self, DELAYER};
use crate::session::{Invocation, Recorder};
use crate::state::{DatatypeTable, ThreadState};
use crate::threading;

/// An error handler may throw a C++ exception through this frame.
///
/// # Safety
/// Only the trampoline calls it.
pub unsafe extern "C-unwind" fn dispatch(symbol: &'static Symbol, frame: *mut Word) -> Code {
    let function = symbol.function;
    // SAFETY: the trampoline passes its own frame.
    let (mut arguments, caller) = unsafe { (Arguments::new(symbol, frame), Caller::of(frame)) };
    if function.family == Family::FreeType {
        DatatypeTable::forget_derived();
        return arguments.call_library();
    }
    let thread = ThreadState::current();
    let Some(recorder) = Recorder::active() else { return lifecycle::unrecorded(&arguments, caller, thread) };
    if let Some(outer) = thread.inside.get() {
        return nested(&arguments, recorder, thread, outer, caller);
    }
    // From here on, a signal handler that calls MPI cannot reach our state.
    thread.inside.set(Some(function));
    let Some(site) = recorder.site(thread, symbol, caller) else {
        return internal(&arguments, thread);
    };
    let id = thread.id_in_strand.get().unwrap_or_else(|| threading::begin_strand(recorder, thread));
    let call = &mut Invocation::begin(&mut arguments, recorder, thread, id, site);
    crate::replay::before_entry(call);
    if let Some(delayer) = DELAYER.get() { noise::delayed(delayer, call, handle) } else { handle(call) }
}

/// A call inside another is the library's own business, or another tool passing the same call on,
/// or the work of one of the program's callbacks. Only the last must not go unmentioned.
#[cold]
fn nested(arguments: &Arguments, recorder: &Recorder, thread: &ThreadState, outer: &Function, caller: Caller) -> Code {
    let inner = arguments.function;
    let harmless =
        matches!(inner.family, Family::FreeComm | Family::SetHints | Family::Local | Family::Abort | Family::File(..));
    let is_passed_on = outer.name == inner.name && arguments.symbol.linkage != Linkage::Name;
    if !harmless && !is_passed_on && !arguments.symbol.is_internal_call(recorder.mpi, caller.return_address) {
        thread.hidden.set(Some((inner, caller.return_address)));
    }
    arguments.call_library()
}

/// The library calls itself from a function that is not wrapped.
#[cold]
fn internal(arguments: &Arguments, thread: &ThreadState) -> Code {
    thread.inside.set(None);
    arguments.call_library()
}
