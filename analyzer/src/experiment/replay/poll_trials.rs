//! Which control runs to make for a run's polls, and what they show. `docs/verdicts.md` gives the rules.

use super::poll_control::{Arrival, PollControl};
use crate::StackId;
use crate::compare::divergence::{Comparison, Outline, RootCause, disputes};
use crate::detect::races::{self, PollPass};
use crate::detect::termination::Termination;
use crate::detect::{AnalyzedRun, hangs};
use crate::matching::{Poll, Process};
use crate::store::Reaction;
use crate::symbols::Symbols;
use racetrace_trace::{Death, JobId};
use std::collections::{BTreeMap, BTreeSet};

/// Enough to single out one poll among a few. The plain run is not counted.
const MOST_CONTROLS: usize = 8;

pub struct PollTrials<'a> {
    model: &'a AnalyzedRun,
    /// The next is last.
    pending: Vec<PollControl<'a>>,
    made: usize,
    /// The digests of the call stacks that no recorded run has seen fail.
    unfailed: BTreeSet<u64>,
    reactions: BTreeMap<u64, Reaction>,
    /// The polls of each control that departed from the model, with no poll given up to explain it.
    suspects: Vec<Vec<u64>>,
    /// If not, a control that departs shows nothing.
    recorded_runs_agree: bool,
    is_unsteady: bool,
}

/// How a run compares with the model.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    Same,
    /// It differs, and a race that went another way may be why.
    Raced,
    Departs,
    CutShort,
}

impl<'a> PollTrials<'a> {
    pub fn of(model: &'a AnalyzedRun) -> Self {
        let run = &model.run;
        let unfailed: BTreeSet<u64> =
            races::unfailed_polls(&model.run).iter().map(|it| digest(model, it.stack)).collect();
        let processes = run.processes().zip(model.races.iter().flatten());
        let racing: BTreeSet<StackId> =
            processes.flat_map(|(process, races)| races.iter().map(|race| process.stack(race.call))).collect();
        let mut late = races::unsettled_polls(&model.run);
        late.retain(|it| !racing.contains(&it.stack) || unfailed.contains(&digest(model, it.stack)));
        let passes = JobId::all()
            .zip(&run.jobs)
            .flat_map(|(job, it)| it.processes.iter().flat_map(move |process| races::poll_passes(job, process)));
        let retried: BTreeSet<StackId> = passes.filter(|it| it.call != it.success).map(|it| it.stack).collect();
        let early = late.iter().copied().filter(|it| retried.contains(&it.stack)).collect();
        let mut trials = Self {
            model,
            pending: Vec::new(),
            made: 0,
            unfailed,
            reactions: BTreeMap::new(),
            suspects: Vec::new(),
            recorded_runs_agree: true,
            is_unsteady: false,
        };
        trials.schedule(Arrival::Early, early);
        trials.schedule(Arrival::Late, late);
        trials
    }

    pub fn are_needed(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether a plain run departed from the model too, so that the controls showed nothing.
    pub fn is_unsteady(&self) -> bool {
        self.is_unsteady
    }

    /// Takes in another recorded run of the setting. Where these differ already, only the gaps are worth a control.
    pub fn learn_from_recorded(&mut self, other: &AnalyzedRun) {
        let model = self.model;
        self.recorded_runs_agree =
            self.recorded_runs_agree && matches!(course(model, other), Course::Same | Course::CutShort);
        races::spinning_polls(&other.run).into_iter().for_each(|stack| _ = self.unfailed.remove(&digest(other, stack)));
        self.note_going_on(other, &[]);
        if !self.recorded_runs_agree {
            self.pending.retain_mut(|control| {
                control
                    .polls
                    .retain(|it| control.arrival == Arrival::Late && self.unfailed.contains(&digest(model, it.stack)));
                !control.polls.is_empty()
            });
        }
    }

    pub fn next_control(&mut self) -> Option<PollControl<'a>> {
        let control = self.pending.pop_if(|next| next.polls.is_empty() || self.made < MOST_CONTROLS)?;
        self.made += usize::from(!control.polls.is_empty());
        Some(control)
    }

    /// `run` was made under the plans of `control`.
    pub fn learn_from(&mut self, control: PollControl<'a>, run: &AnalyzedRun) {
        let PollControl { arrival, mut polls, .. } = control;
        let model = self.model;
        let course = if self.recorded_runs_agree { course(model, run) } else { Course::Raced };
        if polls.is_empty() {
            self.is_unsteady = course == Course::Departs;
            if self.is_unsteady {
                self.pending.clear();
                self.suspects.clear();
            }
            return;
        }
        let has_given_up = self.note_going_on(run, &polls);
        match course {
            // The poll that was given up may hide what the others did.
            _ if has_given_up && self.recorded_runs_agree => self.schedule(arrival, polls),
            Course::Departs => {
                self.suspects.push(polls.iter().map(|it| digest(model, it.stack)).collect());
                if polls.len() > 1 {
                    self.schedule(arrival, polls.split_off(polls.len() / 2));
                    self.schedule(arrival, polls);
                }
                if self.suspects.len() == 1 {
                    self.pending.push(PollControl { model: &model.run, arrival, polls: Vec::new() });
                }
            }
            Course::Same | Course::Raced if arrival == Arrival::Late => {
                let spinning: BTreeSet<u64> =
                    races::spinning_polls(&run.run).into_iter().map(|it| digest(run, it)).collect();
                let (retried, unreached): (Vec<_>, _) =
                    polls.into_iter().partition(|it| spinning.contains(&digest(model, it.stack)));
                for poll in &retried {
                    self.reactions.entry(digest(model, poll.stack)).or_insert(Reaction::Retries);
                }
                if has_given_up || !retried.is_empty() {
                    self.schedule(arrival, unreached);
                }
            }
            Course::Same | Course::Raced | Course::CutShort => {}
        }
    }

    /// By the digest of each poll's call stack. Polls that change the run only together share the blame.
    pub fn conclude(mut self) -> BTreeMap<u64, Reaction> {
        for polls in self.suspects.into_iter().rev() {
            if polls.iter().all(|poll| self.reactions.get(poll) != Some(&Reaction::GoesOn)) {
                self.reactions.extend(polls.into_iter().map(|poll| (poll, Reaction::GoesOn)));
            }
        }
        self.reactions
    }

    fn schedule(&mut self, arrival: Arrival, mut polls: Vec<PollPass>) {
        polls.retain(|it| self.reactions.get(&digest(self.model, it.stack)) != Some(&Reaction::GoesOn));
        self.pending.extend((!polls.is_empty()).then_some(PollControl { model: &self.model.run, arrival, polls }));
    }

    /// Settles the polls, pending or `in_hand`, after whose failure `other` went on. Tells whether there were any.
    fn note_going_on(&mut self, other: &AnalyzedRun, in_hand: &[PollPass]) -> bool {
        let mut stacks = BTreeSet::new();
        for (process, races) in other.run.processes().zip(other.races.iter().flatten()) {
            let racing = races.iter().map(|race| race.call).filter(|&call| process.has_failed(call));
            let ends_loop = |poll| poll == Poll::GivenUp || poll == Poll::Waiting && has_died(process);
            let given_up = process.polls().filter(|&(_, poll)| ends_loop(poll)).map(|(call, _)| call);
            stacks.extend(racing.chain(given_up).map(|call| process.stack(call)));
        }
        let mut going_on: BTreeSet<u64> = stacks.into_iter().map(|stack| digest(other, stack)).collect();
        let open = self.pending.iter().flat_map(|control| &control.polls).chain(in_hand);
        going_on = &going_on & &open.map(|it| digest(self.model, it.stack)).collect();
        self.reactions.extend(going_on.iter().map(|&poll| (poll, Reaction::GoesOn)));
        for control in std::mem::take(&mut self.pending) {
            self.schedule(control.arrival, control.polls);
        }
        !going_on.is_empty()
    }
}

fn digest(analyzed: &AnalyzedRun, stack: StackId) -> u64 {
    analyzed.run.stack(stack).digest()
}

fn has_died(process: &Process) -> bool {
    matches!(process.trace.death, Some(Death::Signal(_) | Death::Exit(_)))
}

fn course(model: &AnalyzedRun, other: &AnalyzedRun) -> Course {
    let (runs, symbols) = ([model, other], Symbols::new());
    let outlines = runs.map(|it| Outline::of(&it.graph, it.run.is_complete()));
    let [usual, own] = runs.map(|it| Termination::of(&it.run, &hangs::find(&it.run, &symbols), &symbols));
    let ends_otherwise = Termination::any_differ([&usual, &own].into_iter())
        || usual.is_success() && matches!(own, Termination::Stalled);
    match Comparison::of(runs, outlines.each_ref()) {
        Some(comparison) if comparison.roots.iter().any(|root| root.cause == RootCause::Program) => Course::Departs,
        _ if ends_otherwise && disputes(runs, &outlines[0].pairs(&outlines[1])).is_empty() => Course::Departs,
        Some(_) => Course::Raced,
        None if ends_otherwise => Course::Raced,
        None if usual.is_success() && !own.is_success() => Course::CutShort,
        None => Course::Same,
    }
}
