//! The entries that certainly came before each call's exit.

use crate::EventId;
use crate::matching::Process;
use crate::timing::causes::{Cause, Causes};
use racetrace_trace::Rank;
use rayon::prelude::*;

pub struct Orders<'a> {
    pub causes: Causes<'a>,
    /// By rank, whether its messages are certainly paired rightly.
    pub trusted: &'a [bool],
}

impl<'a> Orders<'a> {
    pub fn before_exit(&self, process: &'a Process, event: EventId) -> impl Iterator<Item = Cause<'a>> {
        let trusts = |rank: Rank| self.trusted[rank.index()];
        self.causes.binding(process, event).filter(move |cause| trusts(process.rank()) && trusts(cause.entry.rank))
    }

    /// The ranks that seem to get a message before it was sent, among the pairs that `concerns` accepts.
    pub fn violated(&self, concerns: impl Fn(Rank, Rank) -> bool + Sync) -> Vec<Rank> {
        let is_violated = |process: &&'a Process| {
            process.events().any(|event| {
                let is_late = |cause: &Cause| cause.entry.time > self.causes.timeline.exit(process, event).0;
                self.before_exit(process, event).filter(is_late).any(|cause| concerns(cause.entry.rank, process.rank()))
            })
        };
        self.causes.job.processes.par_iter().filter(is_violated).map(Process::rank).collect()
    }
}
