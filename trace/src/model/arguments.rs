//! The arguments of a call that decide nothing about its order, but must agree with those of its counterparts.

use crate::{DatatypeId, NameId};

/// Format 1 has none of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DataArguments {
    /// `None` if the call has no one datatype for that direction, or its makeup is unknown.
    pub sent_type: Option<DatatypeId>,
    pub received_type: Option<DatatypeId>,
    /// The bytes that a receive has room for.
    pub capacity: Option<u64>,
    pub collective: Option<Box<CollectiveArguments>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CollectiveArguments {
    /// Such as `MPI_SUM`. The program's own operators are all [`Self::OWN_OPERATOR`].
    pub operator: Option<NameId>,
    /// On a rank that has a block for or from each member of an intracommunicator.
    pub sent: Option<BlockSizes>,
    pub expected: Option<BlockSizes>,
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlockSizes {
    Each(u64),
    /// Their sum, and their sum with each multiplied by its peer's [weight](Party::weight). Both wrap around.
    /// That takes the same room for any number of ranks, and still tells which one block is wrong.
    Varied {
        total: u64,
        weighted: u64,
    },
}

/// What the peer of a block is to it.
#[derive(Clone, Copy)]
pub enum Party {
    Sender,
    Receiver,
}

/// The type signature of a datatype: these runs, over and over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Datatype {
    /// The name of a predefined type, and how many bytes of it follow each other.
    pub runs: Vec<(String, u64)>,
}

impl CollectiveArguments {
    pub const OWN_OPERATOR: &str = "MPI_Op_create";
}

impl BlockSizes {
    /// `sizes` are in the order of the peers' ranks in the communicator.
    pub fn varied(sizes: impl Iterator<Item = u64>, peers: Party) -> Self {
        let (total, weighted) = sizes.zip(0..).fold((0_u64, 0_u64), |(total, weighted), (size, place)| {
            (total.wrapping_add(size), weighted.wrapping_add(size.wrapping_mul(peers.weight(place))))
        });
        Self::Varied { total, weighted }
    }
}

impl Party {
    /// Odd, and part of the format.
    pub fn weight(self, place: u32) -> u64 {
        let multiplier: u64 = match self {
            Self::Sender => 0x9e37_79b9_7f4a_7c15,
            Self::Receiver => 0xbf58_476d_1ce4_e5b9,
        };
        let product = (u64::from(place) + 1).wrapping_mul(multiplier);
        (product ^ product >> 32).wrapping_mul(multiplier) | 1
    }
}
