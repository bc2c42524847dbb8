//! The plans that lead a run into a predicted deadlock, and whether a run went there.

use super::forced_waits::ForcedWaits;
use super::routes::{Change, Draft};
use super::turns::{Reach, Turns};
use super::unanswered::ForcedMatch;
use crate::detect::prediction::Prediction;
use crate::matching::{Job, Op, Process, Run};
use crate::{Error, ReceiveId};
use racetrace_trace::JobId;
use racetrace_trace::plan::ReplayPolicy;
use std::path::Path;

pub struct ForcedDeadlock<'a> {
    run: &'a Run,
    job: JobId,
    prediction: &'a Prediction,
    waits: ForcedWaits,
}

impl<'a> ForcedDeadlock<'a> {
    /// `None` if one of its calls cannot be made to wait.
    pub fn of(run: &'a Run, job: JobId, prediction: &'a Prediction) -> Option<Self> {
        Some(Self { run, job, prediction, waits: ForcedWaits::of(&run[job], job, &prediction.chain)? })
    }

    /// Beyond the calls that lead there, a program that takes another path goes free.
    pub fn plan(&self, policy: ReplayPolicy, folder: &Path) -> Result<(), Error> {
        let turns = |number: JobId, job: &Job| {
            let path = self.prediction.path.as_ref().filter(|_| number == self.job);
            let is_reached = |process: &Process, call| {
                path.map_or(number <= self.job, |it| call <= it.calls[process.rank().index()])
            };
            Turns::of(job, |process, call| if is_reached(process, call) { Reach::Script } else { Reach::Free }, None, 0)
        };
        super::write_plans_with(self.run, policy, &self.waits, folder, turns, |job, process, turns| {
            let rank = process.rank();
            let Some(path) = self.prediction.path.as_ref().filter(|_| job == self.job) else {
                return Draft { in_script: &|_| job <= self.job, ..Draft::whole(process) }.routes(turns);
            };
            let deviations = self.prediction.deviations.iter().filter(|it| it.rank == rank);
            let change = Change {
                receives: deviations.map(|it| (it.receive, Some(it.sender.into()))).collect(),
                ..Change::default()
            };
            let (in_script, holds) =
                (|call| call <= path.calls[rank.index()], |it| !path.pending.contains(&(rank, it)));
            Draft { in_script: &in_script, holds: &holds, change, ..Draft::whole(process) }.routes(turns)
        })
    }

    /// Whether the first wildcard that was to take another message is seen to have taken it. So it is if there is none.
    pub fn was_obeyed(&self, trial: &Run) -> bool {
        let (Some(first), found) = (self.prediction.deviations.first(), self.first_deviation_in(trial)) else {
            return true;
        };
        found.is_some_and(|(process, it)| process[it].channel.is_some_and(|on| process.inlets[on].peer == first.sender))
    }

    /// Whether each rank of the deadlock is in the call that was predicted.
    pub fn has_come_true(&self, trial: &Run) -> bool {
        self.prediction.chain.iter().all(|blocked| {
            let digest = self.run.stack(self.run[self.job][blocked.rank].stack(blocked.call)).digest();
            let process = trial.jobs.get(self.job.index()).and_then(|job| job.processes.get(blocked.rank.index()));
            process.is_some_and(|it| it.blocked_calls().any(|call| trial.stack(it.stack(call)).digest() == digest))
        })
    }

    /// Stores with the trial what its traces do not tell, so that its replays hang too.
    pub fn store_with(&self, trial: &Run) -> Result<(), Error> {
        if let Some((first, (process, receive))) =
            self.prediction.deviations.first().zip(self.first_deviation_in(trial))
            && let call = process[receive].span.post
            && let Some(place) = process.posted(call).position(|op| op == Op::Receive(receive))
            && process[receive].channel.is_none()
        {
            ForcedMatch::new(self.job, first.rank, call, place, first.sender).store(trial)?;
        }
        self.waits.store(trial)
    }

    fn first_deviation_in<'t>(&self, trial: &'t Run) -> Option<(&'t Process, ReceiveId)> {
        let first = self.prediction.deviations.first()?;
        let (recorded, process) =
            (&self.run[self.job][first.rank], trial.jobs.get(self.job.index())?.processes.get(first.rank.index())?);
        let earlier = recorded.receives[..first.receive.index()].iter().filter(|it| it.takes()).count();
        Some((process, process.receive_ids().filter(|&it| process[it].takes()).nth(earlier)?))
    }
}
