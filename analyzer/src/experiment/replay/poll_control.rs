//! A control for polls that never failed: a run in which each fails once, and what the program did then.
//!
//! Nothing else is pinned, so no call waits for an answer that may not come.

use crate::Error;
use crate::detect::AnalyzedRun;
use crate::detect::races::{self, UnfailedPoll};
use crate::matching::Process;
use crate::store::Reaction;
use racetrace_trace::plan::{Pin, ReplayPolicy, Signature, SiteKey, Step, Steps, ThreadPlan};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

pub struct PollControl<'a> {
    model: &'a AnalyzedRun,
    /// By the digest of their call stacks.
    polls: BTreeMap<u64, UnfailedPoll>,
}

impl<'a> PollControl<'a> {
    /// For the polls of `model` that neither it nor an earlier control has seen fail.
    pub fn of(model: &'a AnalyzedRun) -> Self {
        let by_digest = |poll: UnfailedPoll| (model.run.stack(poll.stack).digest(), poll);
        Self { model, polls: races::unfailed_polls(&model.run).into_iter().map(by_digest).collect() }
    }

    pub fn is_needed(&self) -> bool {
        !self.polls.is_empty()
    }

    pub fn plan(&self, folder: &Path) -> Result<(), Error> {
        // One failure cannot hold a loop up, so it need never be given up.
        let policy = ReplayPolicy { site_patience: Duration::MAX, ..ReplayPolicy::default() };
        super::write_plans(&self.model.run, policy, folder, |job, process| {
            let mut routes = vec![ThreadPlan::default(); process.threads as usize];
            for poll in self.polls.values().filter(|it| (it.job, it.rank) == (job, process.rank())) {
                let site = &process.trace.sites[process.trace.call(&process[poll.call]).site.0 as usize];
                // Threads may be numbered in another order next time.
                routes.iter_mut().for_each(|route| route.sites.push((SiteKey::of(site), failing_once(process, poll))));
            }
            routes
        })
    }

    /// What `other`, a control or any run of the setting, shows of the polls. Those need no control after this.
    pub fn learn_from(&mut self, other: &AnalyzedRun) -> BTreeMap<u64, Reaction> {
        let digest = |stack| other.run.stack(stack).digest();
        let mut going_on = BTreeSet::new();
        for (process, races) in other.run.processes().zip(other.races.iter().flatten()) {
            let racing = races.iter().map(|race| race.call).filter(|&call| process.has_failed(call));
            let fatal = process.events().next_back().filter(|&last| process.has_failed(last) && has_died(process));
            going_on.extend(racing.chain(fatal).map(|call| process.stack(call)));
        }
        let retried = races::spinning_polls(&other.run).into_iter().map(|stack| (digest(stack), Reaction::Retries));
        let all = retried.chain(going_on.into_iter().map(|stack| (digest(stack), Reaction::GoesOn)));
        let mut reactions: BTreeMap<u64, Reaction> = all.collect();
        reactions.retain(|digest, _| self.polls.remove(digest).is_some());
        reactions
    }
}

fn has_died(process: &Process) -> bool {
    matches!(process.trace.death, Some(racetrace_trace::Death::Signal(_) | racetrace_trace::Death::Exit(_)))
}

/// Leaves the site's earlier calls free.
fn failing_once(process: &Process, poll: &UnfailedPoll) -> Steps {
    let is_earlier = |&call: &_| process.stack(call) == poll.stack && process.thread(call) == process.thread(poll.call);
    let earlier = process.events().take(poll.call.index()).filter(is_earlier);
    let free = earlier.map(|call| Step { misses: 0, call: Signature::of(process.operation(call)), pin: Pin::Free });
    let distinct: Vec<Step> = free.chain([Step { misses: 1, call: None, pin: Pin::Free }]).collect();
    Steps { sequence: (0..distinct.len() as u32).collect(), distinct }
}
