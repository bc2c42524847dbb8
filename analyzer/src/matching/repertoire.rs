//! Which kinds of call a rank makes at all. Most stages have nothing to do without their kind.

use super::operands::{is_completion_choice, pattern_of};
use racetrace_trace::{Call, Operation, Sender};

#[derive(Clone, Copy, Default)]
pub struct Repertoire {
    pub any_source: bool,
    pub any_tag: bool,
    pub polls: bool,
    pub choices: bool,
    pub completion_choices: bool,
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
            all.choices |= operation.is_choice();
            all.completion_choices |= is_completion_choice(operation);
            all.receives_claimed |= matches!(operation, Operation::ReceiveClaimed { .. });
            all.unmodelled |= matches!(operation, Operation::Unmodelled);
        }
        all
    }
}
