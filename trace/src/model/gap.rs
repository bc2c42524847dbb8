//! What a trace holds in place of calls that it leaves out.

use crate::{Call, CommId, Mark, Nanos, Rank, RequestId, SiteId, Tag, ThreadId};
use std::fmt;
use std::ops::Range;

/// Which part of a job is wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// While `MPI_Pcontrol` has switched recording on.
    Switched,
    Steps(Range<u64>),
    /// Since the rank entered MPI_Init.
    Time(Range<Nanos>),
}

/// One end of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub comm: CommId,
    pub peer: Rank,
    pub tag: Tag,
}

/// All that later calls need of earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// How many sends and receives have ended, and how many collectives have begun.
    pub sent: Vec<(Route, u64)>,
    pub received: Vec<(Route, u64)>,
    pub collectives: Vec<(CommId, u64)>,
    /// Whether there were too many routes, so that one that is not listed may have been used.
    pub lacks_routes: bool,
    pub has_synchronous_sends: bool,
    /// The calls that make the requests that are alive, and start those of them that are active and persistent.
    pub live: Vec<Call>,
    /// What [`Requests::Edited`](crate::Requests::Edited) refers to.
    pub arrays: Vec<(SiteId, ThreadId, Vec<Option<RequestId>>)>,
    /// The regions that are open on the main thread, and its step.
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Switch {
    Off,
    /// `is_timed` tells that the place is another in each run.
    On {
        checkpoint: Box<Checkpoint>,
        is_timed: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedSwitch {
    pub switch: Switch,
    pub time: Nanos,
    /// How many of the rank's events and marks came before it.
    pub place: Place,
}

/// A place in a trace, between records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub events: usize,
    pub marks: usize,
}

/// The first events and marks of a piece, which only bring back the state at its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Prelude {
    pub events: usize,
    pub marks: usize,
}

impl Selection {
    /// The inverse of `Display`.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split(' ').collect::<Vec<_>>()[..] {
            ["pcontrol"] => Some(Self::Switched),
            ["steps", start, end] => Some(Self::Steps(start.parse().ok()?..end.parse().ok()?)),
            ["nanoseconds", start, end] => Some(Self::Time(Nanos(start.parse().ok()?)..Nanos(end.parse().ok()?))),
            _ => None,
        }
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switched => write!(formatter, "pcontrol"),
            Self::Steps(Range { start, end }) => write!(formatter, "steps {start} {end}"),
            Self::Time(Range { start, end }) => write!(formatter, "nanoseconds {} {}", start.0, end.0),
        }
    }
}
