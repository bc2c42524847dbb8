//! One control run: which polls it answers otherwise than the recorded run, and the plans that do so.
//!
//! Nothing else is pinned, so the program stays free to take another path.

use super::Patience;
use super::pins::{Pins, threads};
use super::routes::Queue;
use super::turns::Turns;
use crate::Error;
use crate::detect::races::{self, PollPass};
use crate::matching::{Poll, Process, Run};
use racetrace_trace::plan::{Pin, ReplayPolicy, Signature, SiteKey, ThreadPlan};
use racetrace_trace::{JobId, ThreadId};
use rustc_hash::FxHashMap;
use std::path::Path;
use std::time::Duration;

/// How long one poll is kept failing, and all those of a control together.
pub(super) const LONGEST_HOLD: Duration = Duration::from_secs(1);
const ALL_HOLDS: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    /// The chosen pass of each call stack fails many times, which shows a loop that gives up.
    Late,
    /// Every pass waits, and succeeds at its first try.
    Early,
}

pub struct PollControl<'a> {
    pub(super) model: &'a Run,
    pub(super) arrival: Arrival,
    /// One pass for each call stack. With none, the control is a plain run.
    pub(super) polls: Vec<PollPass>,
}

impl PollControl<'_> {
    pub fn patience(&self) -> Patience {
        let usual = Patience::of(self.model, self.model.folder.duration());
        let held = if self.arrival == Arrival::Late { self.hold() * self.polls.len() as u32 } else { Duration::ZERO };
        Patience { site: usual.site + held, ..usual }
    }

    pub fn plan(&self, folder: &Path) -> Result<(), Error> {
        let policy = ReplayPolicy { site_patience: self.patience().site, ..ReplayPolicy::default() };
        super::write_plans(
            self.model,
            policy,
            folder,
            |_, _| Turns::default(),
            |job, process, _| threads(process).map(|thread| self.thread_plan(job, process, thread)).collect(),
        )
    }

    fn hold(&self) -> Duration {
        LONGEST_HOLD.min(ALL_HOLDS / self.polls.len().max(1) as u32)
    }

    /// The passes before a late one succeed at their first try too, since only then can they be counted.
    fn thread_plan(&self, job: JobId, process: &Process, thread: ThreadId) -> ThreadPlan {
        let is_late = self.arrival == Arrival::Late;
        let own = self.polls.iter().filter(|it| !is_late || (it.job, it.rank) == (job, process.rank()));
        let polls: FxHashMap<_, _> = own.map(|poll| (poll.stack, poll)).collect();
        let passes = races::poll_passes(job, process).filter(|pass| polls.contains_key(&pass.stack));
        let successes: FxHashMap<_, _> = passes.map(|pass| (pass.call, pass.success)).collect();
        let (pins, mut queues) = (Pins::of(process), FxHashMap::<_, Queue>::default());
        for call in process.events() {
            let Some(poll) = polls.get(&process.stack(call)) else { continue };
            // Threads may be numbered in another order next time, so each gets the late passes of all.
            let is_planned = if is_late {
                call <= poll.call && process.thread(call) == process.thread(poll.call)
            } else {
                process.thread(call) == thread
            };
            let pin = match successes.get(&call) {
                _ if !is_planned => continue,
                Some(_) if is_late && call == poll.call => Pin::MissFor(self.hold()),
                Some(&success) => pins.recorded(success),
                None if matches!(process.poll(call), Some(Poll::Retried | Poll::Succeeded)) => continue,
                None => Pin::Free,
            };
            let site = &process.trace.sites[process.trace.call(&process[call]).site.0 as usize];
            queues.entry(SiteKey::of(site)).or_default().push(Signature::of(process.operation(call)), pin);
        }
        ThreadPlan {
            lineage: process.trace.lineages.get(thread.index()).copied(),
            sites: queues.into_iter().map(|(key, queue)| (key, queue.close())).collect(),
            ..ThreadPlan::default()
        }
    }
}
