//! Which kinds of call a rank makes at all. Most stages have nothing to do without their kind.

use super::operands::pattern_of;
use racetrace_trace::{Call, Operation, Quorum, Sender};

#[derive(Clone, Copy, Default)]
pub struct Repertoire {
    pub any_source: bool,
    pub any_tag: bool,
    pub polls: bool,
    /// Completes any or some requests, or cancels one.
    pub chooses_requests: bool,
    pub receives_claimed: bool,
    pub unmodelled: bool,
}

impl Repertoire {
    pub(super) fn of(calls: &[Call]) -> Self {
        let mut all = Self::default();
        for Call { operation, .. } in calls {
            let pattern = pattern_of(operation);
            all.any_source |= pattern.is_some_and(|it| it.from == Sender::Any);
            all.any_tag |= pattern.is_some_and(|it| it.tag.is_none());
            all.polls |= operation.is_poll();
            all.chooses_requests |= matches!(
                operation,
                Operation::Complete { quorum: Quorum::Any | Quorum::Some, .. } | Operation::Cancel { .. }
            );
            all.receives_claimed |= matches!(operation, Operation::ReceiveClaimed { .. });
            all.unmodelled |= matches!(operation, Operation::Unmodelled);
        }
        all
    }
}
