//! What MPI answered: all that is known on exit from a call.

use crate::{Rank, RequestId, Tag};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// Success with nothing to tell. A receive or probe from `MPI_PROC_NULL` ends so too.
    Done,
    /// A poll that found nothing.
    NotYet,
    /// A blocking receive took this message, truncated or not, or a probe found it.
    Message(Envelope),
    /// The recorded requests that a completion call ended, in the order that MPI reported them.
    Completed(Vec<Completion>),
    /// The call returned an error and moved no message.
    Error,
}

/// A message as its receiver's status describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub from: Rank,
    pub tag: Tag,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Completion {
    /// The place in the call's request array.
    pub index: u32,
    pub request: RequestId,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// A request that receives no message.
    Done,
    Message(Envelope),
    Cancelled,
    /// It ended in an error and moved no message.
    Error,
}
