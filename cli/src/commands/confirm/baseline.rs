//! A recorded run in which races are forced, and what its unchanged replays have shown.
//!
//! A failure or a difference counts only if it comes back whenever the forced run is replayed, and never when
//! the recorded one is.

use super::failure::Failure;
use super::output::{self, Output};
use super::trial_runner::{Trial, TrialRunner};
use crate::launch::record::Launch;
use crate::launch::rerun;
use crate::launch::watchdog::Patience;
use crate::view::analysis::wording;
use anyhow::{Result, bail, ensure};
use racetrace_analyzer::compare::payloads::{Datum, Differences};
use racetrace_analyzer::compare::sources::Source;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::experiment::replay::{self, FirmPins, Forcing};
use racetrace_analyzer::matching::Run;
use racetrace_analyzer::store::Exit;
use racetrace_recorder::PAYLOADS_VARIABLE;
use racetrace_trace::plan::Conduct;
use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

/// How often both runs are replayed before a difference counts, if replays of one run vary at all.
/// A coarse timing repeats itself by chance now and then, but seldom so often.
const ROUNDS: usize = 3;
/// How often both runs are replayed before a failure counts. A hang is slow to show, and gets one round.
const FAILURE_ROUNDS: usize = 2;

pub struct Baseline<'a> {
    pub runner: &'a TrialRunner<'a>,
    pub analyzed: AnalyzedRun,
    launch: Launch,
    patience: Patience,
    /// Made when it is first needed. The error says why the run cannot serve.
    control: Option<Result<Trial, String>>,
    /// Of unchanged replays, by [`View`].
    usual: [Vec<Output>; 3],
    varying_data: HashSet<Datum>,
    /// Whether a replay that was to verify a difference has failed to follow its run.
    pub was_unverified: Cell<bool>,
    /// Whether a forced run has lastingly differed in numbers that were set aside only for looking like times.
    pub differed_in_times: bool,
    /// How an unchanged replay ended, if one did not end as the control.
    unsteady_ending: Option<String>,
}

/// What replays say of a forced run that ended otherwise than the control.
pub enum Repetition {
    Repeats,
    DoesNotRepeat,
    /// Unchanged replays end in different ways too, of which this is one.
    Unsteady(String),
}

/// How the choices after a forced race are pinned.
#[derive(Default)]
pub struct Manner {
    pub firm_pins: FirmPins,
    /// Each pin waits as long as a whole run may take.
    pub is_patient: bool,
}

/// A way to look at what a run wrote.
#[derive(Clone, Copy, PartialEq)]
enum View {
    /// As the launcher passed it on, with the lines of all ranks mixed by chance.
    Mixed,
    ByRank,
    Results,
}

impl<'a> Baseline<'a> {
    pub fn new(runner: &'a TrialRunner<'a>, analyzed: AnalyzedRun) -> Result<Self> {
        let mut launch = rerun::launch_of(&analyzed.run.folder, &[])?;
        launch.recorder_settings.insert(PAYLOADS_VARIABLE.to_owned(), "1".to_owned());
        // Only the watchdog can tell a run that hung from one that was ended while it worked.
        launch.timeout = launch.timeout.map(|_| time_limit(rerun::duration(&analyzed.run.folder)));
        let patience = Patience::of(&analyzed.run, working_time(&analyzed.run));
        let recorded = Vec::from_iter((analyzed.run.exit() == Exit::Code(0)).then(|| Output::of_run(&analyzed.run)));
        let usual = [recorded, Vec::new(), Vec::new()];
        Ok(Self {
            runner,
            analyzed,
            launch,
            patience,
            control: None,
            usual,
            varying_data: HashSet::new(),
            was_unverified: Cell::new(false),
            differed_in_times: false,
            unsteady_ending: None,
        })
    }

    /// The run replayed unchanged, or why that does not work.
    pub fn control(&mut self) -> Result<Result<&Trial, &str>> {
        let control = match self.control.take() {
            Some(control) => control,
            None => self.make_control()?,
        };
        Ok(self.control.insert(control).as_ref().map_err(String::as_str))
    }

    /// `None` if the forced answer was not given. The result has only answers that MPI could have given.
    pub fn force(&self, forcing: &Forcing, source: &Source, manner: &mut Manner) -> Result<Option<Trial>> {
        let Patience { script, site } = self.patience;
        let patience = Patience { script, site: if manner.is_patient { script.max(site) } else { site } };
        let conduct = Conduct { script_patience: Some(script), site_patience: patience.site, splits_output: false };
        loop {
            let mut was_bold = false;
            let trial = self.runner.run(&self.launch, patience, |folder| {
                was_bold = forcing.plan(&self.analyzed, source, &manner.firm_pins, conduct, folder)?;
                Ok(())
            })?;
            if !was_bold || manner.firm_pins.accepts(&trial.analyzed) {
                return Ok((trial.is_sound() && forcing.verify(&self.analyzed, &trial.analyzed.run)?).then_some(trial));
            }
        }
    }

    /// Replays `trial` and the recorded run in turn, to see whether each ends as it did. Of `trial` and the
    /// control, one has failed.
    pub fn repeat_endings(&mut self, trial: &Trial) -> Result<Repetition> {
        let Some(Ok(control)) = &self.control else { return Ok(Repetition::DoesNotRepeat) };
        let has_hung = [trial, control].into_iter().any(|it| Failure::of(it) == Some(Failure::Hang));
        for _ in 0..if has_hung { 1 } else { FAILURE_ROUNDS } {
            if self.unsteady_ending.is_some() {
                break;
            }
            if !self.replay_anyhow(&trial.analyzed.run, false)?.ends_like(trial) {
                return Ok(Repetition::DoesNotRepeat);
            }
            let unchanged = self.replay_anyhow(&self.analyzed.run, false)?;
            if !unchanged.ends_like(control) {
                self.unsteady_ending = Some(unchanged.failure.unwrap_or_else(|| "succeeded".to_owned()));
            }
        }
        Ok(self.unsteady_ending.clone().map_or(Repetition::Repeats, Repetition::Unsteady))
    }

    /// How the output or the results of `trial` differ from the recorded run's, if they do.
    pub fn changed_output(&mut self, trial: &Trial) -> Result<Option<String>> {
        for (glance, view) in [(View::Results, View::Results), (View::Mixed, View::ByRank)] {
            if !output::is_unusual(&self.usual[glance as usize], &glance.of(trial)) {
                self.differed_in_times |= self.differs_lastingly_in_times(trial, glance)?;
            } else if let Some(difference) = self.lasting_difference(trial, view)? {
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }

    /// Where `trial` first moves other data than the recorded run, if it does.
    pub fn changed_data(&mut self, trial: &Trial) -> Result<Option<String>> {
        let Some(Ok(control)) = &self.control else { return Ok(None) };
        let Some(mut differences) = Differences::of([&trial.analyzed, &control.analyzed]) else { return Ok(None) };
        for round in 0..ROUNDS {
            differences.ignore(|datum| self.varying_data.contains(&datum));
            if differences.data().len() == 0 || round > 0 && self.varying_data.is_empty() {
                break;
            }
            for original in [trial, control] {
                let Some(again) = self.replay(&original.analyzed.run, false)? else { return Ok(None) };
                self.varying_data
                    .extend(Differences::of([&original.analyzed, &again.analyzed]).iter().flat_map(Differences::data));
            }
        }
        differences.ignore(|datum| self.varying_data.contains(&datum));
        Ok(differences.first(self.runner.symbols).map(|first| {
            let (verb, at) = (if first.received { "received" } else { "sent" }, first.at);
            format!(
                "moved other data: first, what rank {} {verb} with {} at {}",
                at.rank,
                at.function,
                wording::place(&at.stack[0])
            )
        }))
    }

    /// Whether unchanged replays printed or sent different things, which were then set aside.
    pub fn varies(&self) -> bool {
        !self.varying_data.is_empty() || self.usual.iter().any(|outputs| output::varies(outputs))
    }

    fn make_control(&mut self) -> Result<Result<Trial, String>> {
        let recording = &self.analyzed.run;
        let (name, control) = (recording.folder.path.display(), self.replay_anyhow(recording, false)?);
        let run = &control.analyzed.run;
        ensure!(
            rerun::same_build(recording, run),
            "the program has been rebuilt since {name} was recorded; record it again, into another folder"
        );
        if let Some(departure) = replay::departure(recording, run, self.runner.symbols) {
            return Ok(Err(format!(
                "An unchanged replay left {name}: {}.",
                crate::view::replay::departure(&departure)
            )));
        }
        let has_succeeded = recording.exit() == Exit::Code(0) && recording.is_complete();
        match (&control.failure, self.runner.args.result.iter().find(|file| !control.results.has_file(file))) {
            (Some(failure), _) if has_succeeded || run.jobs.is_empty() => {
                bail!("an unchanged replay of {name} {failure}")
            }
            (None, Some(file)) => {
                bail!("--result: a replay of {name} wrote no {}", self.launch.working_directory.join(file).display())
            }
            _ if !control.is_sound() => return Ok(Err(format!("An unchanged replay could not follow {name}."))),
            _ => {}
        }
        self.patience = Patience::of(run, working_time(run).max(working_time(recording)));
        self.launch.timeout = Some(time_limit(rerun::duration(&run.folder).max(rerun::duration(&recording.folder))));
        self.learn(&control, false);
        Ok(Ok(control))
    }

    /// Replays `trial` between unchanged replays, so that a clock that differs in it differs between them too.
    fn lasting_difference(&mut self, trial: &Trial, view: View) -> Result<Option<String>> {
        let splits = view == View::ByRank;
        if self.usual[view as usize].is_empty() && !self.replay_unchanged(splits)? {
            return Ok(None);
        }
        let mut forced = Vec::from_iter((!splits).then(|| view.of(trial)));
        for round in 1..=ROUNDS {
            let Some(again) = self.replay(&trial.analyzed.run, splits)? else { break };
            forced.push(view.of(&again));
            if output::difference(&self.usual[view as usize], &forced).is_none() || !self.replay_unchanged(splits)? {
                break;
            }
            let usual = &self.usual[view as usize];
            let difference = output::difference(usual, &forced);
            if difference.is_none() || round == ROUNDS || !(output::varies(usual) || output::varies(&forced)) {
                return Ok(difference);
            }
        }
        Ok(None)
    }

    /// For a `trial` that is usual but for its times: whether each of the two runs always writes the very same.
    /// Such a number may be a simulated time, or a coarse timing that the forced order changes.
    fn differs_lastingly_in_times(&mut self, trial: &Trial, view: View) -> Result<bool> {
        let forced = view.of(trial);
        for _ in 0..ROUNDS {
            let usual = &self.usual[view as usize];
            if output::varies(usual) || usual.contains(&forced) {
                return Ok(false);
            }
            let is_repeated = self.replay(&trial.analyzed.run, false)?.is_some_and(|again| view.of(&again) == forced);
            if !is_repeated || !self.replay_unchanged(false)? {
                return Ok(false);
            }
        }
        Ok(!output::varies(&self.usual[view as usize]))
    }

    fn replay_unchanged(&mut self, splits: bool) -> Result<bool> {
        Ok(self.replay(&self.analyzed.run, splits)?.inspect(|again| self.learn(again, splits)).is_some())
    }

    fn learn(&mut self, unchanged: &Trial, was_split: bool) {
        let views: &[View] = if was_split { &[View::ByRank] } else { &[View::Mixed, View::Results] };
        views.iter().for_each(|&view| self.usual[view as usize].push(view.of(unchanged)));
    }

    /// `None` if the replay did not follow the run to its end.
    fn replay(&self, run: &Run, splits_output: bool) -> Result<Option<Trial>> {
        let again = self.replay_anyhow(run, splits_output)?;
        let has_followed = again.is_sound() && again.analyzed.run.is_complete();
        self.was_unverified.set(self.was_unverified.get() || !has_followed);
        Ok(has_followed.then_some(again))
    }

    fn replay_anyhow(&self, run: &Run, splits_output: bool) -> Result<Trial> {
        let conduct = Conduct { script_patience: None, site_patience: self.patience.site, splits_output };
        self.runner.run(&self.launch, self.patience, |folder| Ok(replay::plan_whole(run, conduct, folder)?))
    }
}

/// How long a run took, without the time for which it hung.
fn working_time(run: &Run) -> Duration {
    match run.exit() {
        Exit::TimedOut | Exit::Interrupted => replay::time_to_last_call(run),
        _ => rerun::duration(&run.folder),
    }
}

fn time_limit(usual: Duration) -> Duration {
    usual.saturating_mul(10).saturating_add(Duration::from_secs(60))
}

impl View {
    fn of(self, trial: &Trial) -> Output {
        match self {
            Self::Mixed | Self::ByRank => Output::of_run(&trial.analyzed.run),
            Self::Results => trial.results.clone(),
        }
    }
}
