//! Finds the plug-ins whose MPI calls go past the recorder, so that no verdict overlooks them.
//!
//! A library that is opened with `RTLD_DEEPBIND` looks in its own dependencies before any preload.
//! Dropping the flag could change which of the program's functions it calls.

use crate::call::{Family, Function};
use crate::host::modules::{self, Binding};
use crate::mpi::find_global;
use crate::session::Recorder;
use crate::state::ThreadState;
use std::sync::atomic::{AtomicBool, Ordering};

/// Few programs use the flag, and only those pay for the search.
static IS_USED: AtomicBool = AtomicBool::new(false);

pub fn note_use() {
    IS_USED.store(true, Ordering::Relaxed);
}

/// To be called before a library is unloaded, and before the trace ends.
pub fn note_missed_calls() {
    static MISSED: Function = Function::new("MPI in a library opened with RTLD_DEEPBIND", Family::Local, &[], &[]);
    let Some(recorder) = Recorder::active().filter(|_| IS_USED.load(Ordering::Relaxed)) else { return };
    let thread = ThreadState::current();
    let goes_past = |Binding { name, slot, target }: &Binding| {
        // A tool in the executable may hide the recorder's plain name.
        let wrapper = || find_global(&format!("P{}", name.trim_start_matches('P')));
        recorder.mpi.contains(*target)
            && !recorder.mpi.contains(*slot)
            && wrapper().is_some_and(|it| modules::is_in_recorder(it.0))
    };
    // These two send nothing. What they give could only show in the results, which are compared anyway.
    let is_input = |name: &[u8]| name.ends_with(b"_Wtime") || name.ends_with(b"_Get_processor_name");
    let is_mpi = |name: &[u8]| (name.starts_with(b"MPI") || name.starts_with(b"PMPI")) && !is_input(name);
    if thread.inside.get().is_none()
        && let Some(binding) = modules::bindings(is_mpi).into_iter().find(goes_past)
    {
        IS_USED.store(false, Ordering::Relaxed);
        recorder.note_unmodelled(thread.id(), &MISSED, binding.slot);
    }
}
