//! The program's open sessions. Before `MPI_Init`, only they tell of the job's ranks.

use super::{Handle, SUCCESS, Word, find, out};
use crate::host::lock_anyway;
use std::ffi::CStr;
use std::sync::Mutex;

static OPEN: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

pub fn opened(session: Handle) {
    lock_anyway(&OPEN).push(session);
}

pub fn closed(session: Handle) {
    lock_anyway(&OPEN).retain(|&other| other != session);
}

pub fn count() -> usize {
    lock_anyway(&OPEN).len()
}

/// The group of a process set, which the caller frees. `None` if no session is open.
pub(super) fn group(set: &CStr) -> Option<Word> {
    let (session, mut group) = (*lock_anyway(&OPEN).first()?, 0);
    // SAFETY: the session is open, the name ends in a zero, and a word holds any handle.
    let code =
        unsafe { find("PMPI_Group_from_session_pset")?.invoke([session.0, set.as_ptr() as Word, out(&mut group)]) };
    (code as i32 == SUCCESS).then_some(group)
}

/// A communicator of a process set. All its members must ask. `defaults` are a null info and an error handler.
pub(super) fn communicator(set: &CStr, defaults: [Handle; 2]) -> Option<Handle> {
    let (mut group, mut comm) = (group(set)?, 0);
    let arguments = [group, c"racetrace".as_ptr() as Word, defaults[0].0, defaults[1].0, out(&mut comm)];
    // SAFETY: the handles are valid, the tag ends in a zero, and a word holds any handle.
    unsafe {
        let code = find("PMPI_Comm_create_from_group")?.invoke(arguments);
        find("PMPI_Group_free")?.invoke([out(&mut group)]);
        (code as i32 == SUCCESS).then_some(Handle(comm))
    }
}
