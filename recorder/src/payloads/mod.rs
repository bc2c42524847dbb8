//! Hashes the data that calls send and receive, if the run asks for it.
//!
//! What is sent is hashed when its operation starts, and what is received when the program first
//! learns that it has arrived. Handlers report to the functions here, which test one word when
//! hashing is off.

mod block;
mod buffers;
mod floats;
mod padding;

use crate::PAYLOADS_VARIABLE;
use crate::call::{Family, Param};
use crate::host::lock_anyway;
use crate::mpi::{Datatypes, Library};
use crate::session::{Invocation, Recording};
use crate::state::Log;
use block::Block;
use buffers::Buffers;
use racetrace_trace::{Completion, Envelope, Form, Outcome, Payload, Region, RequestId, Status, ThreadId};
use rustc_hash::FxHashMap;
use std::env;
use std::sync::{Mutex, OnceLock};

/// Set if the run asks for hashes.
static HASHER: OnceLock<PayloadHasher> = OnceLock::new();

struct PayloadHasher {
    types: Datatypes,
    /// Taken only under the lock of the recording, so nobody waits for it.
    transfers: Mutex<FxHashMap<Owner, Transfer>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    /// The blocking call that the thread is in.
    Thread(ThreadId),
    Request(RequestId),
}

struct Transfer {
    buffers: Buffers,
    form: Form,
    is_collective: bool,
    /// Started, and not yet reported complete. After a peek the buffer is the program's again.
    is_pending: bool,
    /// Of what a request sends, when it was started. `None` if MPI itself may write there.
    posted_hash: Option<u64>,
}

pub fn start_if_wanted(mpi: &'static Library) {
    if let Some(types) = env::var_os(PAYLOADS_VARIABLE).and_then(|_| Datatypes::find(mpi)) {
        HASHER.get_or_init(|| PayloadHasher { types, transfers: Mutex::default() });
    }
}

/// The stretches of memory without gaps that a call sends or fills, each with whether it fills it.
pub fn regions(call: &Invocation, recording: &Recording) -> Vec<(Region, bool)> {
    let Some(types) = recording.datatypes.functions else { return Vec::new() };
    let Buffers { sent, received, .. } = buffers_of(call, recording, types);
    let sides = [(sent, false), (received, true)].into_iter();
    sides
        .flat_map(|(blocks, side)| blocks.into_iter().flatten().filter_map(move |it| Some((it.region()?, side))))
        .collect()
}

fn buffers_of(call: &Invocation, recording: &Recording, types: &'static Datatypes) -> Buffers {
    let other = recording.communicators.get(call.handle(Param::Comm));
    let comm = if call.handle(Param::Comm) == call.mpi.world { Some(&*call.recorder.world) } else { other.as_deref() };
    Buffers::of(call, comm, types)
}

pub fn is_on() -> bool {
    HASHER.get().is_some()
}

/// A call of this form has been entered, and is about to be forwarded.
#[inline(always)]
pub fn posting(call: &Invocation, recording: &mut Recording, form: Form) {
    if let Some(payloads) = HASHER.get() {
        payloads.post(call, recording, form);
    }
}

/// A blocking call has returned.
#[inline(always)]
pub fn returned(call: &Invocation, recording: &mut Recording, outcome: &Outcome) {
    if let Some(payloads) = HASHER.get() {
        let status = match *outcome {
            Outcome::Message(envelope) => Status::Message(envelope),
            Outcome::Done => Status::Done,
            _ => Status::Error,
        };
        payloads.end(&mut recording.log, call.thread_id, Owner::Thread(call.thread_id), status);
    }
}

/// A call has been entered that starts these persistent requests.
pub fn starting(call: &Invocation, recording: &mut Recording, requests: &[Option<RequestId>]) {
    let Some(payloads) = HASHER.get() else { return };
    for &id in requests.iter().flatten() {
        payloads.start(&mut recording.log, call.thread_id, Owner::Request(id));
    }
}

/// A call has reported these requests complete.
#[inline(always)]
pub fn completed(call: &Invocation, recording: &mut Recording, completions: &[Completion]) {
    let Some(payloads) = HASHER.get() else { return };
    for completion in completions {
        payloads.end(&mut recording.log, call.thread_id, Owner::Request(completion.request), completion.status);
    }
}

/// Any of these may have been completed, so that its buffer is the program's again.
pub fn excuse(requests: impl Iterator<Item = RequestId>) {
    let Some(mut transfers) = HASHER.get().map(|payloads| lock_anyway(&payloads.transfers)) else { return };
    for request in requests {
        transfers.entry(Owner::Request(request)).and_modify(|transfer| transfer.posted_hash = None);
    }
}

/// The program has freed a request, or failed to make it.
pub fn forget(request: RequestId) {
    if let Some(payloads) = HASHER.get() {
        lock_anyway(&payloads.transfers).remove(&Owner::Request(request));
    }
}

impl PayloadHasher {
    #[inline(never)]
    fn post(&'static self, call: &Invocation, recording: &mut Recording, form: Form) {
        let buffers = buffers_of(call, recording, &self.types);
        let is_collective = matches!(call.function.family, Family::Collective(_));
        let owner = match form {
            Form::Blocking => Owner::Thread(call.thread_id),
            Form::Nonblocking(id) | Form::Persistent(id) | Form::Partitioned(id) => Owner::Request(id),
        };
        lock_anyway(&self.transfers)
            .insert(owner, Transfer { buffers, form, is_collective, is_pending: false, posted_hash: None });
        if matches!(form, Form::Blocking | Form::Nonblocking(_)) {
            self.start(&mut recording.log, call.thread_id, owner);
        }
    }

    fn start(&self, log: &mut Log, thread: ThreadId, owner: Owner) {
        let mut transfers = lock_anyway(&self.transfers);
        let Some(transfer) = transfers.get_mut(&owner) else { return };
        transfer.is_pending = true;
        if !matches!(transfer.form, Form::Partitioned(_)) {
            let hash = write(log, thread, owner, false, transfer.buffers.sent.as_deref(), usize::MAX);
            transfer.posted_hash = hash.filter(|_| !transfer.buffers.is_in_place);
        }
    }

    #[inline(never)]
    fn end(&self, log: &mut Log, thread: ThreadId, owner: Owner, status: Status) {
        let mut transfers = lock_anyway(&self.transfers);
        let Some(transfer) = transfers.get_mut(&owner).filter(|transfer| transfer.is_pending) else { return };
        transfer.is_pending = false;
        let Buffers { sent, received, .. } = &transfer.buffers;
        if let (Owner::Request(request), Some(posted)) = (owner, transfer.posted_hash)
            && sent.as_deref().and_then(|blocks| block::hash(blocks, usize::MAX)).is_none_or(|(now, _)| now != posted)
        {
            log.overwrite(thread, request);
        }
        _ = match status {
            Status::Message(Envelope { bytes, .. }) => write(log, thread, owner, true, received.as_deref(), bytes as _),
            Status::Done if transfer.is_collective => write(log, thread, owner, true, received.as_deref(), usize::MAX),
            // The program fills the partitions after the start.
            Status::Done if matches!(transfer.form, Form::Partitioned(_)) => {
                write(log, thread, owner, false, sent.as_deref(), usize::MAX)
            }
            _ => None,
        };
        if matches!(transfer.form, Form::Blocking | Form::Nonblocking(_)) {
            transfers.remove(&owner);
        }
    }
}

fn write(
    log: &mut Log,
    thread: ThreadId,
    owner: Owner,
    received: bool,
    blocks: Option<&[Block]>,
    limit: usize,
) -> Option<u64> {
    let (hash, sums) = block::hash(blocks?, limit)?;
    let request = if let Owner::Request(id) = owner { Some(id) } else { None };
    log.payload(thread, Payload { request, received, hash, sums: sums.map(Box::new) });
    Some(hash)
}
