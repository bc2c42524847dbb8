//! The judging of trials, on a made-up program whose output and ending each test dictates.

use super::*;
use crate::Error;
use crate::compare::sources::Effect;
use crate::detect::AnalyzedRun;
use crate::experiment::replay::Forcing;
use crate::experiment::trial::{Conditions, Launcher, Trial, TrialFailure};
use crate::pipeline::{Options, analyze};
use crate::store::{Exit, Manifest, RunFolder, STDOUT};
use crate::symbols::Symbols;
use racetrace_synthetic::{write_manifest, write_run};
use racetrace_trace::plan::{Pin, Plan};
use racetrace_trace::{Rank, TraceName};
use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const SUCCESS: Exit = Exit::Code(0);
const ERROR: Exit = Exit::Code(1);

/// Rank 0 takes the messages of ranks 1 and 2 in the order that the plan asks for.
struct Gather<F> {
    /// From a run's number and whether its order is the other one, its output and ending.
    /// The recording is number 0, the control 1, and the first forced run 2.
    behaviour: F,
    runs: Cell<u32>,
}

impl<F: Fn(u32, bool) -> (String, Exit)> Gather<F> {
    fn write(&self, folder: &Path, first: u32) -> (AnalyzedRun, Manifest) {
        let (output, exit) = (self.behaviour)(self.runs.replace(self.runs.get() + 1), first == 2);
        write_run(folder, 3, |rank, script| match rank {
            0 => [first, 3 - first].into_iter().for_each(|from| script.at(5).recv_any(from, 0)),
            _ => script.send(0, 0),
        });
        let manifest = Manifest { exit, ..Manifest::default() };
        write_manifest(folder, &manifest);
        fs::write(folder.join(STDOUT), output).unwrap();
        (AnalyzedRun::of(&RunFolder::open(folder).unwrap()).unwrap(), manifest)
    }
}

impl<F: Fn(u32, bool) -> (String, Exit)> Launcher for Gather<F> {
    type Error = Error;

    fn run(&self, _: &Conditions, plan: impl FnOnce(&Path) -> Result<(), Error>) -> Result<Trial, Error> {
        let scratch = TempDir::new().unwrap();
        plan(scratch.path())?;
        let plan = Plan::read(&Plan::path(scratch.path(), &TraceName { job: "1".to_owned(), rank: Rank(0) })).unwrap();
        let sender = |pin: &Pin| if let Pin::Sender(sender) = pin { *sender } else { None };
        let first = plan.threads[0].script.distinct.iter().find_map(|step| sender(&step.pin)).unwrap();
        let (analyzed, manifest) = self.write(&scratch.path().join("run"), first.from.0);
        let failure = TrialFailure::of(&analyzed.run, &manifest, false, None, &Symbols::new());
        Trial::new(analyzed, manifest, failure, &[], scratch)
    }

    fn keep(&self, _: &Trial) -> Result<PathBuf, Error> {
        Ok("kept".into())
    }
}

fn confirm(behaviour: impl Fn(u32, bool) -> (String, Exit)) -> Conclusion {
    let (folder, program) = (TempDir::new().unwrap(), Gather { behaviour, runs: Cell::new(0) });
    let (analyzed, _) = program.write(&folder.path().join("recording"), 1);
    let analysis = analyze(&[folder.path()], &Options::default(), &|_, _| {}).unwrap();
    let source = &analysis.sources[0];
    let mut trials = CallerTrials::new(source.kind, Forcing::candidates(&analyzed, source.kind, source.worst(), 8));
    let mut baseline = Baseline::new(program, analyzed, &analysis.symbols);
    while trials.remaining() > 0 {
        trials.try_next(&mut baseline, source.worst(), &analysis.sources).unwrap();
    }
    trials.conclude()
}

fn printing(output: impl Fn(u32, bool) -> String) -> Conclusion {
    confirm(|run, is_forced| (output(run, is_forced), SUCCESS))
}

fn failing(exit: Exit, fails: impl Fn(u32, bool) -> bool) -> Conclusion {
    confirm(|run, is_forced| (String::new(), if fails(run, is_forced) { exit } else { SUCCESS }))
}

macro_rules! assert_concludes {
    ($conclusion:expr, $effect:expr, $remarks:pat) => {{
        let conclusion = &$conclusion;
        assert!(conclusion.effect == $effect && matches!(conclusion.remarks[..], $remarks), "{conclusion:?}");
    }};
}

#[test]
fn an_order_that_changes_nothing_has_no_effect_and_no_witness() {
    let conclusion = printing(|_, _| "sum 3".to_owned());
    assert_concludes!(conclusion, Some(Effect::NoneSeen), []);
    assert_eq!((conclusion.alternatives, conclusion.witness), (1, None));
}

#[test]
fn output_that_follows_the_order_is_an_effect_also_beside_a_number_that_varies() {
    let conclusion = printing(|run, is_forced| format!("sum {} clock {run}", 3 + u32::from(is_forced)));
    let [Remark::Shown(Observation { consequence: Consequence::Output(difference), .. })] = &conclusion.remarks[..]
    else {
        panic!("{conclusion:?}")
    };
    assert_eq!(difference.lines.each_ref().map(|line| &line.as_ref().unwrap()[..5]), ["sum 3", "sum 4"]);
    assert_eq!((conclusion.effect, conclusion.witness), (Some(Effect::ChangesOutput), Some("kept".into())));
}

#[test]
fn output_that_varies_in_every_run_is_set_aside() {
    assert_concludes!(printing(|run, _| format!("clock {run}")), Some(Effect::NoneSeen), [Remark::VariationIgnored]);
}

#[test]
fn output_that_differs_in_one_forced_run_alone_is_no_effect() {
    let conclusion = printing(|run, _| format!("sum {}", u32::from(run == 2)));
    assert_concludes!(conclusion, Some(Effect::NoneSeen), [Remark::VariationIgnored]);
}

#[test]
fn a_result_that_looks_like_a_time_counts() {
    let conclusion = printing(|_, is_forced| format!("elapsed time: {}.5 s", u32::from(is_forced)));
    assert_concludes!(conclusion, Some(Effect::ChangesOutput), [Remark::Shown(_)]);
}

#[test]
fn a_failure_counts_if_it_comes_back_and_the_failing_run_is_the_witness() {
    for (fails_if_forced, witness) in [(true, "kept"), (false, "recording")] {
        let conclusion = failing(ERROR, |_, is_forced| is_forced == fails_if_forced);
        assert_concludes!(conclusion, Some(Effect::Fails), [Remark::Shown(_)]);
        assert!(conclusion.witness.unwrap().ends_with(witness));
    }
}

#[test]
fn a_failure_that_does_not_come_back_is_dismissed_once_and_undecided_the_second_time() {
    assert_concludes!(failing(ERROR, |run, _| run == 2), Some(Effect::NoneSeen), [Remark::Dismissed(_)]);
    assert_concludes!(failing(ERROR, |run, _| run == 2 || run == 4), None, [Remark::NotRepeated(_)]);
}

#[test]
fn a_failure_that_unchanged_replays_have_too_is_undecided() {
    assert_concludes!(failing(ERROR, |run, _| run >= 2), None, [Remark::Unsteady(_, Some(_))]);
}

#[test]
fn a_run_that_is_still_working_at_its_time_limit_is_undecided() {
    assert_concludes!(failing(Exit::TimedOut, |_, is_forced| is_forced), None, [Remark::Overrun(_)]);
}

#[test]
fn nothing_is_forced_if_the_control_fails_where_the_recording_succeeded() {
    let conclusion = failing(ERROR, |run, _| run >= 1);
    assert_concludes!(conclusion, None, [Remark::NoControl(ControlProblem::Fails(_))]);
    assert_eq!(conclusion.alternatives, 0);
}
