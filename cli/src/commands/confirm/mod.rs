//! `racetrace confirm`: decides each race the other way, and reports what comes of it.

mod baseline;
mod failure;
mod lines;
mod output;
mod source_trials;
mod trial_runner;

use crate::commands::analyze;
use crate::commands::record::parse_seconds;
use crate::launch::{controls, protect, rerun};
use crate::view::analysis::wording;
use anyhow::Result;
use baseline::Baseline;
use racetrace_analyzer::compare::sources::Source;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::experiment::effects;
use racetrace_analyzer::experiment::replay::Forcing;
use racetrace_analyzer::pipeline::{Analysis, Doubt, Options};
use racetrace_analyzer::store::{Exit, RunFolder};
use source_trials::SourceTrials;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use trial_runner::{OutOfTime, TrialRunner};

/// How many alternatives of each source are tried, without a budget and with one.
const TRIES: usize = 8;
const TRIES_WITH_BUDGET: usize = 1000;

#[derive(clap::Args)]
#[group(id = "confirm")]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// Try alternatives for this long in all [default: up to 8 for each source, however long they take]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    budget: Option<Duration>,
    /// A file that the program writes, to compare along with its output; may be repeated
    #[arg(long, value_name = "FILE")]
    result: Vec<PathBuf>,
    /// A shell command that judges each run and fails if it is wrong; it reads the run's output, and $1 is the run
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    protect: protect::Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut analysis = analyze::analysis(&args.folder, &Options::default())?;
    if analysis.runs.iter().all(|run| !run.provenance.has_calls()) {
        return Err(racetrace_analyzer::Error::OnlyAGraph { path: analysis.runs[0].path.clone() }.into());
    }
    if make_controls(&args, &analysis)? {
        analysis = analyze::analysis(&args.folder, &Options::default())?;
    }
    let runner = TrialRunner::new(&args, &analysis.symbols)?;
    let (mut baselines, mut all_trials) = (BTreeMap::new(), Vec::new());
    for source in &analysis.sources {
        let (run, forcings) = choose_run(&analysis, source, &runner, &mut baselines)?;
        all_trials.push(SourceTrials::new(source, run, forcings));
    }
    let ending = take_turns(&runner, &analysis.sources, &mut all_trials, &mut baselines);
    let results: Vec<_> = all_trials.into_iter().map(SourceTrials::conclude).collect();
    drop(baselines);
    drop(runner);

    // What was found is kept even if an error or Ctrl-C cut the work short.
    let mut reasons = BTreeMap::new();
    let key = |source: &Source| (source.kind, source.digests.clone());
    for (source, result) in analysis.sources.iter_mut().zip(results) {
        match result {
            // A witness stays true, so a try that was shorter and found less does not overrule it.
            Ok(finding) if source.confirmation.as_ref().is_some_and(|earlier| earlier.outweighs(&finding)) => {
                let found = wording::confirmation(&finding).join(" ");
                reasons.insert(key(source), format!("This shorter try gave {}. {found}", finding.effect.name()));
            }
            Ok(finding) => source.confirmation = Some(finding),
            Err(reason) => drop(reasons.insert(key(source), reason)),
        }
    }
    effects::sort(&mut analysis.sources);
    if reasons.len() < analysis.sources.len() {
        effects::store(&args.folder, &analysis.sources)?;
    }
    ending.or_else(|error| error.downcast().map(|OutOfTime| ()))?;
    crate::view::confirm::print(&analysis, |source| reasons.get(&key(source)).map(String::as_str), args.json)?;
    Ok(ExitCode::SUCCESS)
}

/// Tells whether any setting lacked one.
fn make_controls(args: &Args, analysis: &Analysis) -> Result<bool> {
    let mut any = false;
    for setting in &analysis.settings {
        for doubt in &setting.doubts {
            let &Doubt::UntriedPolls { run, .. } = doubt else { continue };
            let open = |&run: &usize| RunFolder::open(&analysis.runs[run].path);
            let (model, runs) = (open(&run)?, setting.runs.iter().map(open).collect::<Result<Vec<_>, _>>()?);
            args.protect.approve(&rerun::launch_of(&model, &[])?, Some(&model))?;
            controls::make(&model, &Vec::from_iter(&runs), &args.protect.protection(&args.folder), &args.folder)?;
            any = true;
        }
    }
    Ok(any)
}

/// The run in which to force a source, and its alternatives there. Runs that succeeded are
/// preferred, and then those already chosen, since each costs a control.
fn choose_run<'a>(
    analysis: &Analysis,
    source: &Source,
    runner: &'a TrialRunner<'a>,
    baselines: &mut BTreeMap<usize, Baseline<'a>>,
) -> Result<(usize, Vec<Forcing>)> {
    let limit = if runner.args.budget.is_some() { TRIES_WITH_BUDGET } else { TRIES };
    let mut runs = if source.kind == Kind::Program || source.races == 0 { Vec::new() } else { source.runs.clone() };
    let summaries = &analysis.runs;
    runs.sort_by_key(|run| {
        (summaries[*run].exit != Exit::Code(0), !summaries[*run].complete, !baselines.contains_key(run))
    });
    for run in runs {
        let forcings = match baselines.entry(run) {
            Entry::Occupied(baseline) => Forcing::candidates(&baseline.get().analyzed, source, limit),
            Entry::Vacant(place) => {
                let analyzed = AnalyzedRun::of(&RunFolder::open(&summaries[run].path)?)?;
                let forcings = Forcing::candidates(&analyzed, source, limit);
                if !forcings.is_empty() {
                    runner.approve(&analyzed.run.folder)?;
                    place.insert(Baseline::new(runner, analyzed)?);
                }
                forcings
            }
        };
        if !forcings.is_empty() {
            return Ok((run, forcings));
        }
    }
    Ok((0, Vec::new()))
}

/// Tries one alternative of each source in turn, so that a budget is shared fairly.
fn take_turns(
    runner: &TrialRunner<'_>,
    sources: &[Source],
    all_trials: &mut [SourceTrials<'_>],
    baselines: &mut BTreeMap<usize, Baseline<'_>>,
) -> Result<()> {
    while all_trials.iter().any(|trials| trials.remaining() > 0) {
        for (turn, source) in sources.iter().enumerate() {
            let remaining = all_trials.iter().map(SourceTrials::remaining).sum();
            let trials = &mut all_trials[turn];
            if let Some(baseline) = baselines.get_mut(&trials.run).filter(|_| trials.remaining() > 0) {
                runner.announce(source, remaining);
                trials.try_next(baseline, sources)?;
            }
        }
    }
    Ok(())
}
