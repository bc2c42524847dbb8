//! The records of format 1. It is released, so no entry here may change.
//!
//! When the model changes a type, its entry leaves the shared table for a `reads!` of this format alone, as
//! that of the header has, and the type gets a new entry in `format_2`.

use super::layout::*;
use crate::model::*;
use std::sync::Arc;

reads!([] Format1, Header {
    rank: Rank, world_size: u32, host: String, process_id: u32, library: String, program: String, build: u64,
    monotonic_origin: u64, realtime_origin: u64; Header::default()
});

reads!([] Format1, Payload { request: Option<RequestId>, received: bool, hash: u64; Payload::default() });

reads!([] Format1, Call { site: SiteId, operation: Operation; Call::new(SiteId(0), Operation::Init) });
reads!([] Format1, Definition [0 Module(module: Module), 1 Site(site: Site), 2 Name(name: String), 3 Communicator(comm: Communicator)]);
reads!([] Format1, Operation [
    0 Init, 1 Finalize, 2 Abort { code: i32 },
    3 Send { send: Outgoing, form: Form },
    4 Receive { pattern: Pattern, form: Form },
    5 SendReceive { send: Outgoing, pattern: Pattern, form: Form },
    6 Probe { pattern: Pattern, blocking: bool, claim: Option<RequestId> },
    7 ReceiveClaimed { claim: Option<RequestId>, form: Form },
    8 Start { requests: Vec<RequestId> },
    9 Complete { quorum: Quorum, blocking: bool, requests: Requests },
    10 Peek { quorum: Quorum, requests: Requests },
    11 Cancel { request: RequestId }, 12 Free { request: RequestId },
    13 Collective { collective: Collective, form: Form },
    14 Io { io: Io, form: Form },
    15 Local, 16 Unmodelled
]);
reads!([] Format1, CollectiveKind [
    0 Barrier, 1 Broadcast, 2 Scatter, 3 Gather, 4 Reduce, 5 Allgather, 6 Allreduce, 7 Alltoall, 8 ReduceScatter,
    9 Scan, 10 Exscan, 11 NeighborAllgather, 12 NeighborAlltoall, 13 SplitCommunicator, 14 CreateCommunicator
]);
reads!([] Format1, Io { kind: IoKind, path: NameId, collective: Option<CommId>, bytes: u64, contiguous: bool; Io::default() });
reads!([] Format1, Outcome [0 Done, 1 NotYet, 2 Message(envelope: Envelope), 3 Completed(completions: Vec<Completion>), 4 Error]);
reads!([] Format1, Completion { index: u32, request: RequestId, status: Status });
reads!([] Format1, Status [0 Done, 1 Message(envelope: Envelope), 2 Cancelled, 3 Error]);

reads_and_writes! { [AnyFormat] AnyFormat,
    Module { path: String, build_id: Vec<u8> }
    Site { function: String, frames: Arc<[Frame]> }
    Frame [0 Native { module: ModuleId, return_offset: u64 }, 1 Interpreted { function: String, file: String, line: u32 }]
    Communicator { id: CommId, local: Ranks, remote: Ranks }
    Mark [0 Begin(name: NameId), 1 End, 2 Step(step: u64)]
    Repeats { count: u64, inside: Nanos, spinning: Nanos, end: Nanos }

    Form [0 Blocking, 1 Nonblocking(id: RequestId), 2 Persistent(id: RequestId), 3 Partitioned(id: RequestId)]
    Outgoing { comm: CommId, to: Option<Rank>, tag: Tag, bytes: u64, mode: SendMode }
    SendMode [0 Standard, 1 Synchronous, 2 Buffered, 3 Ready]
    Pattern { comm: CommId, from: Sender, tag: Option<Tag> }
    Sender [0 Rank(rank: Rank), 1 Any, 2 Nobody]
    Quorum [0 All, 1 Any, 2 Some]
    Requests [0 Listed(requests: Vec<Option<RequestId>>), 1 Edited(edits: Vec<(u32, Option<RequestId>)>)]
    Collective { kind: CollectiveKind, comm: CommId, root: Option<Rank>, bytes: u64, hears_only: Option<Ranks> }
    IoKind [0 Open, 1 Close, 2 SetView, 3 Read, 4 Write, 5 Other]
    Envelope { from: Rank, tag: Tag, bytes: u64 }
}
