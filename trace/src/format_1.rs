//! Where format 1 differs from the present one: it has no word for the death, and a shorter header.

use crate::format::DEATH_WORD;
use crate::{Header, Rank};
use bincode::Decode;

pub(crate) const BLOCKS_START: usize = DEATH_WORD;

#[derive(Decode)]
pub(crate) struct ShortHeader {
    rank: Rank,
    world_size: u32,
    host: String,
    process_id: u32,
    library: String,
    program: String,
    build: u64,
    monotonic_origin: u64,
    realtime_origin: u64,
}

impl From<ShortHeader> for Header {
    fn from(short: ShortHeader) -> Self {
        Self {
            rank: short.rank,
            world_size: short.world_size,
            host: short.host,
            process_id: short.process_id,
            library: short.library,
            program: short.program,
            build: short.build,
            monotonic_origin: short.monotonic_origin,
            realtime_origin: short.realtime_origin,
            ..Self::default()
        }
    }
}
