//! Numbers that must not be mistaken for one another.

use bincode::{Decode, Encode};
use std::fmt;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($inner:ty))+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub $inner);

        impl $name {
            /// Its place in a table with an entry for each.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// Counts from 0, to number the entries of such a table.
            pub fn all() -> impl Iterator<Item = Self> + Clone {
                (0..).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )+};
}

ids! {
    /// A rank in `MPI_COMM_WORLD`. Ranks local to a communicator never reach a trace.
    Rank(u32)
    /// One of the MPI jobs of a run, counted from 0 in the order of their start.
    JobId(u32)
    /// A message tag.
    Tag(u32)
    /// Names a communicator alike on all its members, in every run and under every library.
    CommId(u64)
    /// A request or a claimed message of one rank. Like a file descriptor, it is used again once
    /// it is completed (if persistent: freed), so that a loop repeats its records.
    RequestId(u32)
    /// A thread of one rank, numbered by its first recorded call. Thread 0 initialised MPI.
    ThreadId(u32)
    /// The position of a [`Site`](crate::Site) among one trace's definitions.
    SiteId(u32)
    /// The position of a [`Module`](crate::Module) among one trace's definitions.
    ModuleId(u32)
    /// The position of a region's name or a file's path among one trace's definitions.
    NameId(u32)
    /// The position of a [`Datatype`](crate::Datatype) among one trace's definitions.
    DatatypeId(u32)
    /// The position of a [`Layout`](crate::Layout) among one trace's definitions.
    LayoutId(u32)
    /// A duration, or a time since [`Header::monotonic_origin`](crate::Header).
    Nanos(u64)
}

impl CommId {
    pub const WORLD: Self = Self(0);
}

impl Nanos {
    /// The time from `earlier` to `self`, or zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }
}
