//! A predicted deadlock, and the way to it.

use crate::matching::Op;
use crate::{EventId, ReceiveId};
use racetrace_trace::Rank;

#[derive(Clone, Debug)]
pub struct Prediction {
    /// Each waits for the rank of the next. The last waits for an earlier one, for a rank that has finished, or for any.
    pub chain: Vec<BlockedCall>,
    /// The wildcards that take other messages than they did. If there are any, the prediction assumes that the
    /// program still goes on as recorded.
    pub deviations: Vec<Deviation>,
    /// `None` if the recorded answers lead to it.
    pub path: Option<PredictedPath>,
}

#[derive(Clone, Copy, Debug)]
pub struct BlockedCall {
    pub rank: Rank,
    pub call: EventId,
    pub op: Op,
    /// `None` for a wildcard.
    pub awaited: Option<Rank>,
    /// Whether MPI may also let the call go on: by buffering the message, or by not waiting for that member.
    pub is_optional: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Deviation {
    pub rank: Rank,
    pub receive: ReceiveId,
    pub sender: Rank,
}

#[derive(Clone, Debug)]
pub struct PredictedPath {
    /// By rank, the call that it is in.
    pub calls: Vec<EventId>,
    /// The receives that are posted and have no message.
    pub pending: Vec<(Rank, ReceiveId)>,
}
