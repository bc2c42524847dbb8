//! One-sided communication. A window has a [`CommId`], and is defined like a communicator of its members.

use crate::{CommId, LayoutId, NameId, Rank, Ranks};

/// One rank's memory in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub id: CommId,
    pub base: u64,
    pub bytes: u64,
    /// What a displacement counts, in bytes.
    pub unit: u64,
    /// Displacements are then addresses, and `base` and `bytes` are zero.
    pub is_dynamic: bool,
}

/// A put, get, accumulate or atomic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub window: CommId,
    /// `None` for `MPI_PROC_NULL`.
    pub target: Option<Rank>,
    /// In the target's units.
    pub displacement: i64,
    /// It counts from the displacement.
    pub remote: Region,
    /// The caller's own memory that it reads, and that it writes.
    pub origin: Region,
    pub result: Region,
    pub kind: AccessKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Put,
    Get,
    Atomic(Atomic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub update: Update,
    pub fetches: bool,
    /// The predefined type that the data consist of.
    pub element: NameId,
    pub element_bytes: u32,
    pub is_float: bool,
    /// The bits of the origin's value, if it is one integer, or one float that is fetched too.
    pub operand: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Nothing,
    Replace,
    /// A compare-and-swap, with the bits that it expects.
    ReplaceIf(u64),
    Sum,
    Product,
    And,
    Or,
    Xor,
    /// An operator that never rounds, such as `MPI_MAX`.
    Exact(NameId),
}

/// Some bytes of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    /// The lowest.
    pub start: i64,
    /// How many there are.
    pub bytes: u64,
    /// `None` if they follow each other.
    pub layout: Option<LayoutId>,
}

/// Where the bytes of a [`Region`] lie, from its start on, in rising order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    pub rows: Vec<BlockRow>,
}

/// `count` blocks of `bytes`, each `stride` after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockRow {
    pub start: u64,
    pub bytes: u64,
    pub stride: u64,
    pub count: u64,
}

/// All synchronisation of a window but the fence, which is a collective. `None` stands for all targets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Synchronisation {
    Post(Ranks),
    Start(Ranks),
    Complete,
    /// Win_wait and Win_test.
    Wait {
        blocking: bool,
    },
    /// A lock with `MPI_MODE_NOCHECK` keeps nobody out, and so is not exclusive.
    Lock {
        target: Option<Rank>,
        is_exclusive: bool,
    },
    Unlock(Option<Rank>),
    Flush {
        target: Option<Rank>,
        is_local: bool,
    },
    /// Win_sync.
    Memory,
}

impl Layout {
    /// The most blocks in one.
    pub const MOST_BLOCKS: u64 = 1 << 24;

    /// `blocks` are starts and lengths, in rising order.
    pub fn of(blocks: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut rows: Vec<BlockRow> = Vec::new();
        for (start, bytes) in blocks {
            match rows.last_mut().filter(|row| row.bytes == bytes) {
                Some(row) if row.count == 1 => (row.stride, row.count) = (start - row.start, 2),
                Some(row) if row.start + row.stride * row.count == start => row.count += 1,
                _ => rows.push(BlockRow { start, bytes, stride: 0, count: 1 }),
            }
        }
        Self { rows }
    }

    pub fn blocks(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        let of_row = |&row: &BlockRow| {
            (0..row.count).map(move |place| (row.start.wrapping_add(place.wrapping_mul(row.stride)), row.bytes))
        };
        self.rows.iter().flat_map(of_row)
    }
}
