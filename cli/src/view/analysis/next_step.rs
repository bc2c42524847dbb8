//! The command that the user should give next.

use super::wording;
use racetrace_analyzer::matching::Coverage;
use racetrace_analyzer::pipeline::{Analysis, Doubt, Setting};

/// The words before a command, and that command.
pub type NextStep = (&'static str, String);

pub fn of(analysis: &Analysis) -> Option<NextStep> {
    for_results(analysis).or_else(|| for_races(analysis))
}

/// For results that differ, or may.
pub fn for_results(analysis: &Analysis) -> Option<NextStep> {
    let is_open =
        |it: &&Setting| analysis.needs_explaining(it) && !it.explanation.as_ref().is_some_and(|it| it.is_finished);
    let is_unsettled = |it: &&Setting| it.doubts.contains(&Doubt::UnsettledOutput);
    let current = || analysis.settings.iter().filter(|it| !it.is_superseded);
    let (purpose, setting) = match current().find(is_open) {
        Some(setting) => ("To find by experiment what causes this:", setting),
        None => ("To settle whether more than timings differ:", current().find(is_unsettled)?),
    };
    let ignored = Vec::from_iter(setting.outputs.left_out.iter().flat_map(|name| ["--ignore", name]));
    experiment(analysis, setting.runs[0], purpose, "explain", &ignored)
}

/// For a race that no experiment has tried.
fn for_races(analysis: &Analysis) -> Option<NextStep> {
    let untried =
        analysis.sources.iter().flat_map(|it| &it.callers).filter(|it| it.races > 0 && it.confirmation.is_none());
    let mut runs = untried.flat_map(|caller| caller.runs.iter().copied());
    let run = runs.find(|&run| !analysis.settings[analysis.runs[run].setting].is_superseded)?;
    experiment(analysis, run, "To test whether the races matter:", "confirm", &[])
}

/// That `command` for the folder of `run`, or what must come before it.
fn experiment(
    analysis: &Analysis,
    run: usize,
    purpose: &'static str,
    command: &str,
    options: &[&str],
) -> Option<NextStep> {
    let run = Some(&analysis.runs[run]).filter(|run| run.provenance.has_calls())?;
    if run.coverage != Coverage::Whole {
        return Some(whole_run(&analysis.settings[run.setting]));
    }
    let options = shlex::try_join(options.iter().copied()).ok()?;
    Some((purpose, format!("{} {options}", wording::command(command, run.path.parent()?)).trim_end().to_owned()))
}

pub fn whole_run(setting: &Setting) -> NextStep {
    let command = shlex::try_join(setting.command.iter().map(String::as_str)).unwrap_or_default();
    ("Only a whole run can be replayed:", format!("racetrace record -- {command}"))
}
