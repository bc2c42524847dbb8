//! The records that format 2, which the writer writes, has added or changed.

use super::layout::*;
use crate::model::*;

reads_and_writes! { [] Format2,
    Header {
        rank: Rank, world_size: u32, host: String, process_id: u32, library: String, program: String, build: u64,
        monotonic_origin: u64, realtime_origin: u64, launched_ranks: u32, launched_rank: u32, command: RankCommand,
        batch_job: String
    }
    RankCommand { words: Vec<u32> }
    Definition [
        0 Module(module: Module), 1 Site(site: Site), 2 Name(name: String), 3 Communicator(comm: Communicator),
        4 Datatype(datatype: Datatype), 5 Layout(layout: Layout)
    ]
    Operation [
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
        15 Local, 16 Unmodelled,
        17 Access { access: Box<Access>, form: Form },
        18 Synchronise { window: CommId, how: Synchronisation },
        19 Ready { request: RequestId }
    ]
    CollectiveKind [
        0 Barrier, 1 Broadcast, 2 Scatter, 3 Gather, 4 Reduce, 5 Allgather, 6 Allreduce, 7 Alltoall, 8 ReduceScatter,
        9 Scan, 10 Exscan, 11 NeighborAllgather, 12 NeighborAlltoall, 13 SplitCommunicator, 14 CreateCommunicator,
        15 CreateWindow, 16 FreeWindow, 17 Fence, 18 OpeningFence
    ]
    Io {
        kind: IoKind, path: NameId, collective: Option<CommId>, bytes: u64, contiguous: bool, shared_pointer: Option<CommId>
    }
    Call { site: SiteId, operation: Operation, data: DataArguments }
    DataArguments {
        sent_type: Option<DatatypeId>, received_type: Option<DatatypeId>, capacity: Option<u64>,
        collective: Option<Box<CollectiveArguments>>
    }
    CollectiveArguments { operator: Option<NameId>, sent: Option<BlockSizes>, expected: Option<BlockSizes> }
    BlockSizes [0 Each(bytes: u64), 1 Varied { total: u64, weighted: u64 }]
    Payload { request: Option<RequestId>, received: bool, hash: u64, sums: Option<Box<FloatSums>> }
    FloatSums { format: FloatFormat, count: u64, exponent: i32, sums: [i128; 4], squares: u64, non_finite: u64 }
    FloatFormat [0 Single, 1 Double, 2 Extended]
    Switch [0 Off, 1 On { checkpoint: Box<Checkpoint>, is_timed: bool }]
    Route { comm: CommId, peer: Rank, tag: Tag }
    Checkpoint {
        sent: Vec<(Route, u64)>, received: Vec<(Route, u64)>, collectives: Vec<(CommId, u64)>, lacks_routes: bool,
        has_synchronous_sends: bool,
        live: Vec<Call>, arrays: Vec<(SiteId, ThreadId, Vec<Option<RequestId>>)>, marks: Vec<Mark>
    }
}

// What format 1 lacks altogether.
reads_and_writes! { [AnyFormat] AnyFormat,
    Datatype { runs: Vec<(String, u64)> }
    Layout { rows: Vec<BlockRow> }
    BlockRow { start: u64, bytes: u64, stride: u64, count: u64 }
    Region { start: i64, bytes: u64, layout: Option<LayoutId> }
    Window { id: CommId, base: u64, bytes: u64, unit: u64, is_dynamic: bool }
    Access {
        window: CommId, target: Option<Rank>, displacement: i64, remote: Region, origin: Region, result: Region,
        kind: AccessKind
    }
    AccessKind [0 Put, 1 Get, 2 Atomic(atomic: Atomic)]
    Atomic { update: Update, fetches: bool, element: NameId, element_bytes: u32, is_float: bool, operand: Option<u64> }
    Update [0 Nothing, 1 Replace, 2 ReplaceIf(expected: u64), 3 Sum, 4 Product, 5 And, 6 Or, 7 Xor, 8 Exact(name: NameId)]
    Synchronisation [
        0 Post(origins: Ranks), 1 Start(targets: Ranks), 2 Complete, 3 Wait { blocking: bool },
        4 Lock { target: Option<Rank>, is_exclusive: bool }, 5 Unlock(target: Option<Rank>),
        6 Flush { target: Option<Rank>, is_local: bool }, 7 Memory
    ]
    Note [
        0 Window(window: Window), 1 Fetched { access: u32, bits: u64 }, 2 ChangedOrigin { access: u32 },
        3 Buffer { region: Region, is_received: bool }, 4 FileOffset(offset: u64),
        5 Neighbours { sources: Ranks, destinations: Ranks }, 6 Place(place: Option<u32>), 7 Overtaking(comm: CommId)
    ]
    InputRecord [
        0 Module(module: Module),
        1 Site { kind: InputKind, site: Site },
        2 Time { site: SiteId, skipped: u64, changes: Vec<i64> },
        3 Bytes { site: SiteId, bytes: Vec<u8> },
        4 Rank { trace: String, build: u64 }
    ]
    InputKind [0 Clock(clock: Clock), 1 Random, 2 ProcessId, 3 HostName, 4 Thread, 5 File, 6 OtherThread]
    Clock [0 Calendar, 1 Monotonic, 2 Wtime, 3 Cpu]
}
