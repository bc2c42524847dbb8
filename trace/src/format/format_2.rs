//! The records that format 2, which the writer writes, has added or changed.

use super::layout::*;
use crate::model::*;

reads_and_writes! { [] Format2,
    Header {
        rank: Rank, world_size: u32, host: String, process_id: u32, library: String, program: String, build: u64,
        monotonic_origin: u64, realtime_origin: u64, launched_ranks: u32, launched_rank: u32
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
}

// Datatypes and the files of inputs, which format 1 lacks.
reads_and_writes! { [AnyFormat] AnyFormat,
    Datatype { runs: Vec<(String, u64)> }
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
