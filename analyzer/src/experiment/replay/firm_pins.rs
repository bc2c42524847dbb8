//! Pins that cannot give way: where they are risked after a forced race, and whether they did harm.

use crate::ReceiveId;
use crate::causality::{Node, Point, UNKNOWN};
use crate::detect::AnalyzedRun;
use crate::matching::Process;
use crate::symbols::Stack;
use itertools::Itertools;
use racetrace_trace::{Form, JobId, Operation, Sender};
use rustc_hash::FxHashSet;

/// At first, every call stack may have such pins.
#[derive(Default)]
pub struct FirmPins {
    /// The digests of those that may not.
    spared: FxHashSet<u64>,
    spares_all: bool,
}

impl FirmPins {
    pub(super) fn allows(&self, stack: &Stack) -> bool {
        !self.spares_all && !self.spared.contains(&stack.digest())
    }

    /// Whether a run that had such pins stands. If they may be what went wrong in it, the next plan
    /// spares the receives that were left waiting, or else all.
    pub fn accepts(&mut self, trial: &AnalyzedRun) -> bool {
        if trial.run.is_complete() && could_happen(trial) {
            return true;
        }
        let known = self.spared.len();
        for process in trial.run.processes() {
            let is_waiting = |&id: &ReceiveId| {
                process[id].channel.is_none() && process.pattern(id).from == Sender::Any && !can_give_way(process, id)
            };
            let stacks = process.receive_ids().filter(is_waiting).map(|id| process.stack(process[id].span.post));
            self.spared.extend(stacks.unique().map(|stack| trial.run.stack(stack).digest()));
        }
        self.spares_all = self.spared.len() == known;
        false
    }
}

/// Whether the matches of a finished run obey MPI's rule that a message goes to the first posted
/// receive that it fits. Where a pin broke it, the order of the run has a cycle or a gap.
fn could_happen(analyzed: &AnalyzedRun) -> bool {
    analyzed.run.jobs.iter().zip(JobId::all()).all(|(job, number)| {
        let order = analyzed.order(number);
        let is_unanswered =
            |node: Node| matches!(node.point, Point::Match(receive) if job[node.rank][receive].channel.is_none());
        order.cycles.is_empty() && Node::all(job).all(|node| order.level(node) != UNKNOWN || is_unanswered(node))
    })
}

/// Whether the recorder can wait for the message first, and so drop a pin that no longer applies.
pub(super) fn can_give_way(process: &Process, receive: ReceiveId) -> bool {
    let operation = &process.origin(&process[receive].span).operation;
    matches!(operation, Operation::Probe { .. } | Operation::Receive { form: Form::Blocking, .. })
}
