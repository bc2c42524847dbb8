//! Positions in the analysis's tables. Each has a niche, so an `Option` of one is four bytes too.

use std::num::NonZeroU32;

macro_rules! position {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, bincode::Encode, bincode::Decode)]
        pub struct $name(NonZeroU32);

        impl $name {
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(formatter, "{}({})", stringify!($name), self.index())
            }
        }
    };
}

position! {
    /// One of a rank's calls, in the order of entry.
    EventId
}
impl EventId {
    /// After every call.
    pub const LAST: Self = Self(NonZeroU32::MAX);
}
position! {
    /// One of a rank's sends, in the order of posting.
    SendId
}
position! {
    /// One of a rank's receives and probes, in the order of posting.
    ReceiveId
}
position! {
    /// One of a rank's parts in collectives, in the order of posting.
    PartId
}
position! {
    /// One of a rank's one-sided accesses and uses of a shared file pointer, in the order of posting.
    AccessId
}
position! {
    /// One of a rank's epochs on windows, in the order of their start.
    EpochId
}
position! {
    /// One of a rank's outgoing channels, or one of its incoming ones.
    ChannelId
}
position! {
    /// One of a run's distinct call stacks.
    StackId
}
position! {
    /// A vertex of an event graph.
    VertexId
}

/// Distinct values, numbered in the order in which they were met.
pub(crate) type FxIndexSet<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
pub(crate) type FxIndexMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
