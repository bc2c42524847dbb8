//! Makes the few controls that tell whether the outputs of a setting's runs differ in more than timings, dates, process
//! ids, hosts and the mixing of ranks' lines. `docs/results.md` gives the rules.

use super::readings;
use super::replayer::Replayer;
use super::timings::TimingStudy;
use super::trial::{Launcher, Trial};
use crate::Error;
use crate::compare::outputs::{
    Comparer, DifferenceKind, JudgedOutput, Lessons, Mixing, OutputDifference, OutputFindings, Rules, RunOutput,
};
use crate::compare::payloads::{Datum, Differences};
use crate::detect::AnalyzedRun;
use crate::store::{Exit, RunFolder, RunInputs};
use itertools::Itertools;
use racetrace_trace::{InputKind, PAYLOADS_VARIABLE};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

/// A result that has two values, and takes either by chance, passes for a timing in one of 16 sets of controls.
/// Where one might, they are repeated so often.
const FURTHER_ROUNDS: usize = 2;
const MOST_UNSTEADY_STREAMS: usize = 4;

/// The runs of a setting that succeeded, and whose outputs no controls have settled.
pub struct UnsettledOutputs {
    /// The last is the model, since the files are now as it left them.
    runs: Vec<RunOutput>,
    ignored: Vec<String>,
}

struct Settling<'a, L> {
    replayer: Replayer<L>,
    model: &'a RunOutput,
    recording: AnalyzedRun,
    timing_data: BTreeSet<Datum>,
    /// With the model last.
    runs: &'a [RunOutput],
    ignored: &'a [String],
    most_controls: u32,
    rules: Rules,
    /// By run.
    equivalents: Vec<BTreeMap<u64, u64>>,
    is_open: Vec<bool>,
}

enum Settlement {
    Settled,
    /// The model could not be replayed.
    Failed,
    Unsteady(Vec<OutputDifference>),
    /// Ranks write into each other's lines, so the controls must keep them apart.
    Jumbled,
}

impl UnsettledOutputs {
    /// `None` if controls would add nothing.
    pub fn of(setting: &[&RunFolder], ignored: &[String]) -> Result<Option<Self>, Error> {
        let has_succeeded = |run: &&&RunFolder| {
            run.manifest.as_ref().is_ok_and(|it| it.exit == Exit::Code(0)) && !run.traces.is_empty()
        };
        let judged: Vec<_> =
            setting.iter().filter(has_succeeded).map(|run| JudgedOutput::ignoring(run, ignored)).try_collect()?;
        let Some((model, others)) = judged.split_last() else { return Ok(None) };
        let mut is_needed = others.last().map_or(Ok(false), |other| may_send_timings([model, other]))?;
        for other in others {
            let comparer = model.comparer(other);
            let mut unsure =
                comparer.differences([&model.output, &other.output]).filter_ok(|it| !model.is_sure_of(it.kind, other));
            is_needed = is_needed || unsure.next().transpose()?.is_some();
        }
        let runs = judged.iter().map(|it| RunOutput::ignoring(it.output.folder(), ignored));
        (is_needed && model.findings.unsteady.is_empty())
            .then(|| Ok(Self { runs: runs.try_collect()?, ignored: ignored.to_vec() }))
            .transpose()
    }

    /// The run that the controls replay.
    pub fn model(&self) -> &RunFolder {
        self.runs[self.runs.len() - 1].folder()
    }

    /// Makes at most about `most_controls` runs, and stores the findings with each run. Tells how many it made.
    pub fn settle<L: Launcher>(&self, launcher: L, most_controls: u32) -> Result<u32, L::Error> {
        let (runs, recording) = (&self.runs[..], AnalyzedRun::of(self.model())?);
        let mut settling = Settling {
            replayer: Replayer::new(launcher, &recording.run),
            model: &runs[runs.len() - 1],
            recording,
            timing_data: BTreeSet::new(),
            runs,
            ignored: &self.ignored,
            most_controls,
            rules: Rules::default(),
            equivalents: vec![BTreeMap::new(); runs.len()],
            is_open: vec![false; runs.len()],
        };
        let mut settlement =
            if settling.recording.run.has_succeeded() { settling.attempt()? } else { Settlement::Failed };
        loop {
            let replayer = &mut settling.replayer;
            match settlement {
                Settlement::Jumbled if !replayer.splits_output => replayer.splits_output = true,
                // Threads that run at once take each other's readings, so their timings repeat only if they take turns.
                Settlement::Unsteady(_)
                    if !replayer.conditions.has_serial_threads && has_timed_threads(self.model())? =>
                {
                    replayer.conditions.has_serial_threads = true;
                }
                _ => break,
            }
            settlement = match (settling.attempt()?, settlement) {
                (Settlement::Failed, unsteady @ Settlement::Unsteady(_)) => unsteady,
                (later, _) => later,
            };
        }
        let (controls, series) = (settling.replayer.runs.get(), RandomState::new().hash_one(()) >> 16);
        for (place, run) in runs.iter().enumerate() {
            let findings = match &settlement {
                Settlement::Settled => OutputFindings {
                    series: (!settling.is_open[place]).then_some(series),
                    rules: settling.rules.clone(),
                    timing_data: settling.timing_data.clone(),
                    equivalents: settling.equivalents[place].clone(),
                    ..OutputFindings::default()
                },
                Settlement::Unsteady(differences) if place + 1 == runs.len() => {
                    OutputFindings { unsteady: differences.clone(), ..OutputFindings::default() }
                }
                Settlement::Unsteady(_) | Settlement::Failed | Settlement::Jumbled => continue,
            };
            OutputFindings { controls, ignored: self.ignored.clone(), ..findings }.write(&run.folder().path)?;
        }
        Ok(controls)
    }
}

impl<L: Launcher> Settling<'_, L> {
    fn attempt(&mut self) -> Result<Settlement, L::Error> {
        let inputs = RunInputs::read(&self.recording.run.folder.path)?;
        let is_recorded = self.recording.run.folder.manifest.as_ref().is_ok_and(|it| it.records_inputs());
        let mut split = None;
        if inputs.has_clocks() || !is_recorded {
            let base = self.replayer.replay(&self.recording.run, &inputs)?;
            let is_exact = is_recorded && inputs.is_exact() && self.is_as_recorded();
            let again = if is_exact || !base.has_followed() { None } else { Some(self.replayer.repeat(&base)?) };
            if !base.has_followed() || again.as_ref().is_some_and(|it| !it.has_followed()) {
                return Ok(Settlement::Failed);
            }
            let (reference, its_inputs) = again.as_ref().map_or((self.model, &inputs), |it| (&it.output, &it.inputs));
            let mut study = TimingStudy {
                unsteady_sites: readings::read_otherwise([its_inputs, &base.inputs]),
                ..TimingStudy::default()
            };
            let trouble = self.unsteadiness([reference, &base.output])?;
            if let Some(trouble) = trouble.map_or_else(|| self.study(&mut study, &base), |it| Ok(Some(it)))? {
                return Ok(trouble);
            }
            let steady = again.as_ref().map_or(&self.recording, |it| &it.analyzed);
            forget_unsteady(&mut self.timing_data, [steady, &base.analyzed]);
            split = self.replayer.splits_output.then_some(base);
        }
        self.clear_mixing(split, &inputs)?;
        Ok(Settlement::Settled)
    }

    /// Learns the timings of `base`, and then holds each run against them.
    fn study(&mut self, study: &mut TimingStudy, base: &Trial) -> Result<Option<Settlement>, L::Error> {
        if !base.inputs.has_clocks() {
            return Ok(None);
        }
        study.make(&self.replayer, base)?;
        if study.is_jumbled && !self.replayer.splits_output {
            return Ok(Some(Settlement::Jumbled));
        }
        self.timing_data = study.timing_data(base);
        if let Some(stretched) = &study.stretched {
            let taken = Lessons::lone_changes([&base.output, &stretched.output])?;
            let seen = self.runs.iter().map(|run| Lessons::lone_changes([&base.output, run]));
            let rounds = if seen.process_results(|mut seen| seen.any(|it| !it.is_disjoint(&taken)))? {
                FURTHER_ROUNDS
            } else {
                0
            };
            let mut keeps_order = true;
            for trial in [stretched].into_iter().chain([base, stretched].repeat(rounds)) {
                let again = self.replayer.repeat(trial)?;
                let pair = [&trial.output, &again.output];
                if let Some(trouble) =
                    if again.has_followed() { self.unsteadiness(pair)? } else { Some(Settlement::Failed) }
                {
                    return Ok(Some(trouble));
                }
                forget_unsteady(&mut self.timing_data, [&trial.analyzed, &again.analyzed]);
                keeps_order &= Comparer::default().first(pair)?.is_none();
            }
            if keeps_order {
                study.lessons.learn_order([&base.output, &stretched.output])?;
            }
        }
        self.rules = study.rules(base)?;
        self.clear_by_their_clocks(study, base).map(|()| None)
    }

    /// A coarse timing may stay the same in every control. So where a run still differs, the model is replayed
    /// under that run's clocks: what then differs in the same way is due to them.
    fn clear_by_their_clocks(&mut self, study: &mut TimingStudy, base: &Trial) -> Result<(), L::Error> {
        for (place, run) in self.runs.iter().enumerate() {
            let left: Vec<_> = self.content_differences(run)?;
            let theirs = if left.is_empty() { continue } else { RunInputs::read(&run.folder().path)? };
            if !theirs.has_clocks() || self.replayer.runs.get() >= self.most_controls {
                self.is_open[place] = theirs.has_clocks();
                continue;
            }
            let is_clock = |site: &readings::SiteName| matches!(site.kind, InputKind::Clock(_));
            let control = self
                .replayer
                .replay(&base.analyzed.run, &readings::borrowed(&base.inputs, &theirs, is_clock, false))?;
            if study.learn_from(base, &control)? {
                self.rules = study.rules(base)?;
                let model = if self.is_as_recorded() { self.model } else { &base.output };
                self.equivalents[place].extend(study.lessons.equivalents(model, &control.output, run)?);
            }
            // The verdict is known, and any difference that is left in a later run may as well count.
            let mut cleared = RunOutput::ignoring(run.folder(), self.ignored)?;
            cleared.adopt(&self.equivalents[place]);
            if !self.content_differences(&cleared)?.is_empty() {
                self.is_open[place + 1..self.runs.len() - 1].fill(true);
                break;
            }
        }
        Ok(())
    }

    fn clear_mixing(&mut self, mut split: Option<Trial>, inputs: &RunInputs) -> Result<(), L::Error> {
        let comparer = Comparer::new(&self.rules);
        for (place, run) in self.runs.iter().enumerate() {
            if comparer
                .differences([self.model, run])
                .filter_ok(|it| it.kind.may_be_mixing())
                .next()
                .transpose()?
                .is_none()
            {
                continue;
            }
            self.replayer.splits_output = true;
            let split = match &split {
                Some(split) => split,
                None => split.insert(self.replayer.replay(&self.recording.run, inputs)?),
            };
            // A script that reads the ranks' output may fail without it, which does no harm here.
            let mixing = Mixing::of(&comparer, run, self.model, &split.output)?;
            self.is_open[place] |= mixing.is_undecided || !split.is_sound();
            self.equivalents[place].extend(mixing.equivalents);
        }
        Ok(())
    }

    fn is_as_recorded(&self) -> bool {
        !self.replayer.splits_output && !self.replayer.conditions.has_serial_threads
    }

    fn content_differences(&self, run: &RunOutput) -> Result<Vec<OutputDifference>, Error> {
        Comparer::new(&self.rules)
            .differences([self.model, run])
            .filter_ok(|it| !it.kind.may_be_mixing())
            .take(1)
            .collect()
    }

    /// Of two runs that had the same clocks, random numbers and choices.
    fn unsteadiness(&self, runs: [&RunOutput; 2]) -> Result<Option<Settlement>, Error> {
        let all: Vec<_> = Comparer::default()
            .differences(runs)
            .filter_ok(|it| it.kind != DifferenceKind::Order)
            .take(MOST_UNSTEADY_STREAMS)
            .try_collect()?;
        let (jumbled, content): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.kind.may_be_mixing());
        Ok(if content.is_empty() {
            (!jumbled.is_empty()).then_some(Settlement::Jumbled)
        } else {
            Some(Settlement::Unsteady(content))
        })
    }
}

fn has_timed_threads(run: &RunFolder) -> Result<bool, Error> {
    let inputs = RunInputs::read(&run.path)?;
    Ok(inputs.has_clocks() && inputs.sites().any(|(_, site)| site.kind == InputKind::Thread))
}

/// Whether the data of two runs with `--payloads` differ, and no control has told whether the clocks are why.
fn may_send_timings(runs: [&JudgedOutput; 2]) -> Result<bool, Error> {
    let folders = runs.map(|it| it.output.folder());
    let has_payloads =
        |run: &&RunFolder| run.manifest.as_ref().is_ok_and(|it| it.recorder_settings.contains_key(PAYLOADS_VARIABLE));
    if !folders.iter().all(has_payloads) || runs[0].is_sure_of(DifferenceKind::Content, runs[1]) {
        return Ok(false);
    }
    let analyzed = [AnalyzedRun::of(folders[0])?, AnalyzedRun::of(folders[1])?];
    Ok(Differences::of(analyzed.each_ref()).is_some_and(|it| it.data().len() > 0))
}

/// Data that differ between two runs with the same clocks are no timings.
fn forget_unsteady(timing_data: &mut BTreeSet<Datum>, runs: [&AnalyzedRun; 2]) {
    Differences::of(runs).iter().flat_map(Differences::data).for_each(|datum| _ = timing_data.remove(&datum));
}
