//! The arguments that describe what a call sends, and those that describe what it receives.

use super::Arguments;
use super::Param::{self, *};
use crate::mpi::{Handle, Library};

/// The arguments that may describe one direction. A function has only some of them.
#[derive(Clone, Copy)]
pub struct Direction {
    pub buffer: Param,
    pub count: Param,
    pub counts: Param,
    pub offsets: Param,
    pub addresses: Param,
    pub datatype: Param,
    pub datatypes: Param,
}

pub const SENT: Direction = Direction {
    buffer: SendBuffer,
    count: SendCount,
    counts: SendCounts,
    offsets: SendOffsets,
    addresses: SendAddresses,
    datatype: SendType,
    datatypes: SendTypes,
};
pub const RECEIVED: Direction = Direction {
    buffer: ReceiveBuffer,
    count: ReceiveCount,
    counts: ReceiveCounts,
    offsets: ReceiveOffsets,
    addresses: ReceiveAddresses,
    datatype: ReceiveType,
    datatypes: ReceiveTypes,
};

impl Direction {
    /// How many items are for or from the peer at `place`.
    #[inline]
    pub fn items(&self, call: &Arguments, place: usize) -> i64 {
        if call.has(self.counts) {
            call.count_at(self.counts, place)
        } else {
            call.count(call.either(self.count, Count))
        }
    }

    /// The datatype of those items.
    #[inline]
    pub fn item_type(&self, call: &Arguments, mpi: &Library, place: usize) -> Handle {
        match call.has(self.datatypes) {
            true => call.handle_at(mpi, self.datatypes, place),
            false => call.handle(mpi, call.either(self.datatype, Type)),
        }
    }
}
