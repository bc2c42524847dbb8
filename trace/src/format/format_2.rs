//! The records that format 2, which the writer writes, has added or changed.

use super::layout::*;
use crate::model::*;

reads_and_writes! { [] Format2,
    Header {
        rank: Rank, world_size: u32, host: String, process_id: u32, library: String, program: String, build: u64,
        monotonic_origin: u64, realtime_origin: u64, launched_ranks: u32, launched_rank: u32
    }
}
