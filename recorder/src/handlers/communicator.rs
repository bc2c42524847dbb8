//! The constructors and destructors of communicators.

use super::plain::{on_unknown_comm, simple, unmodelled};
use super::posting::post;
use crate::call::Param;
use crate::host::replays_format_1;
use crate::mpi::{Code, SUCCESS};
use crate::session::Invocation;
use crate::state::{Comm, Lineage};
use racetrace_trace::{Collective, CollectiveKind, Note, Operation, Rank};
use std::sync::Arc;

type Groups = (Vec<Rank>, Vec<Rank>);

pub fn construct(call: &mut Invocation, parent: &Comm, kind: CollectiveKind) -> Code {
    let code = take_part(call, parent, kind);
    if code == SUCCESS && call.has(Param::NewRequest) {
        // The duplicate may not be asked about before its request completes.
        let comm = create(call, Some(parent), Lineage::Collective, (parent.local.clone(), parent.remote.clone()));
        bind(call, Some(comm));
    } else if code == SUCCESS {
        adopt(call, Some(parent), Lineage::Collective);
        if call.has(Param::Reorder) && !replays_format_1() {
            note_topology(call);
        }
    }
    code
}

/// The call is recorded as a collective on the communicator that it makes.
pub fn construct_from_group(call: &mut Invocation) -> Code {
    let parent = call.has(Param::Comm).then(|| call.communicator());
    if matches!(parent, Some(None)) {
        return on_unknown_comm(call);
    }
    let group = call.handle(Param::Group);
    // It makes no communicator, and asking for its members would raise an error of the recorder's own.
    if group == call.mpi.group_null || group.0 == 0 {
        return simple(call, Operation::Local);
    }
    let Some(members) = call.mpi.group_members(group) else { return unmodelled(call) };
    if !members.contains(&call.recorder.rank) {
        return simple(call, Operation::Local);
    }
    let tag = if parent.is_some() { call.int(Param::GroupTag).to_string() } else { call.text(Param::GroupName) };
    let parent = parent.flatten();
    let comm = create(call, parent.as_ref().map(|parent| &***parent), Lineage::Tagged(&tag), (members, Vec::new()));
    let code = take_part(call, &comm, CollectiveKind::CreateCommunicator);
    if code == SUCCESS {
        bind(call, Some(comm));
    }
    code
}

/// Until the call returns, only the leaders know the other group.
pub fn connect(call: &mut Invocation) -> Code {
    let code = match call.has(Param::Comm).then(|| call.communicator()) {
        Some(Some(local)) => take_part(call, &local, CollectiveKind::CreateCommunicator),
        Some(None) => on_unknown_comm(call),
        None => simple(call, Operation::Local),
    };
    if code == SUCCESS {
        adopt(call, None, Lineage::Tagged(&call.text(Param::GroupName)));
    }
    code
}

pub fn set_hints(call: &mut Invocation) -> Code {
    let code = simple(call, Operation::Local);
    if let Some(comm) = call.communicator().filter(|_| code == SUCCESS) {
        note_overtaking(call, &comm);
    }
    code
}

fn note_overtaking(call: &Invocation, comm: &Comm) {
    if call.has(Param::Info) && call.mpi.allows_overtaking(call.handle(Param::Info)) {
        call.lock().log.note(call.thread_id, Note::Overtaking(comm.id));
    }
}

/// What a constructor has chosen where it was free to.
fn note_topology(call: &Invocation) {
    let handle = call.handle_at(Param::NewComm, 0);
    let comm = call.lock().communicators.get(handle);
    if call.int(Param::Reorder) != 0 {
        call.lock().log.note(call.thread_id, Note::Place(comm.as_ref().map(|comm| comm.own as u32)));
    }
    if let Some(comm) = comm.filter(|_| call.has(Param::Weights)) {
        let neighbors = call.mpi.neighbors(handle);
        let [sources, destinations] = [neighbors.sources, neighbors.destinations]
            .map(|list| list.into_iter().filter_map(|it| comm.peer(it)).collect());
        call.lock().log.note(call.thread_id, Note::Neighbours { sources, destinations });
    }
}

/// The handle is forgotten first: once MPI has freed it, another thread may be given it. Delete
/// callbacks are not recorded, so they do not miss it.
pub fn free(call: &mut Invocation) -> Code {
    let handle = call.handle_at(Param::OldComm, 0);
    let comm = call.lock().communicators.unbind(handle);
    let code = simple(call, Operation::Local);
    if let Some(comm) = comm.filter(|_| code != SUCCESS) {
        call.lock().communicators.bind(handle, comm);
    }
    code
}

pub fn take_part(call: &mut Invocation, comm: &Comm, kind: CollectiveKind) -> Code {
    let collective = Collective { kind, comm: comm.id, root: None, bytes: 0, hears_only: None };
    post(call, None, |_, _, form| (Operation::Collective { collective, form }, Default::default()))
}

/// Learns the communicator that the call has returned.
fn adopt(call: &Invocation, parent: Option<&Comm>, lineage: Lineage<'_>) {
    let handle = call.handle_at(Param::NewComm, 0);
    if handle != call.mpi.comm_null {
        bind(call, call.mpi.members(handle).map(|groups| create(call, parent, lineage, groups)));
    }
}

fn create(call: &Invocation, parent: Option<&Comm>, lineage: Lineage<'_>, (local, remote): Groups) -> Arc<Comm> {
    let recording = &mut *call.lock();
    recording.communicators.create(&mut recording.log, parent, lineage, call.recorder.rank, local, remote)
}

fn bind(call: &Invocation, comm: Option<Arc<Comm>>) {
    comm.iter().for_each(|comm| note_overtaking(call, comm));
    let (communicators, handle) = (&mut call.lock().communicators, call.handle_at(Param::NewComm, 0));
    match comm {
        Some(comm) => communicators.bind(handle, comm),
        None => communicators.note_unmodelled(handle),
    }
}
