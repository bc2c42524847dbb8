//! `racetrace confirm`: decides each race the other way, forces each predicted deadlock, and reports what comes of it.

mod defects;

use crate::commands::analyze;
use crate::commands::record::parse_seconds;
use crate::launch::trial_runner::{ApprovedLaunch, OutOfTime, TrialOptions, TrialRunner};
use crate::launch::{controls, protect};
use crate::view::{self, text};
use anyhow::{Result, bail};
use indicatif::ProgressBar;
use racetrace_analyzer::compare::sources::Source;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::experiment::confirm::{Baseline, SourceTrials};
use racetrace_analyzer::experiment::effects;
use racetrace_analyzer::experiment::replay::Forcing;
use racetrace_analyzer::pipeline::{Analysis, Doubt, Options};
use racetrace_analyzer::store::{Exit, RunFolder};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// How many alternatives of each source are tried, without a budget and with one.
const TRIES: usize = 8;
const TRIES_WITH_BUDGET: usize = 1000;

/// By the position of its run in the analysis.
type Baselines<'a> = BTreeMap<usize, Baseline<'a, ApprovedLaunch<'a>>>;

#[derive(clap::Args)]
#[group(id = "confirm")]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// Try alternatives for this long in all [default: up to 8 for each source, however long they take]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    budget: Option<Duration>,
    /// A file that each run must write; the files that a run writes are compared anyway. May be repeated
    #[arg(long, value_name = "FILE")]
    result: Vec<PathBuf>,
    /// A shell command that judges each run and fails if it is wrong; it reads the run's output, and $1 is the run
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    #[command(flatten)]
    ignore: super::comparison::IgnoreArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    protect: protect::ProtectionArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut analysis = analyze::analysis(&args.folder, &Options::default())?;
    if analysis.runs.iter().all(|run| !run.provenance.has_calls()) {
        return Err(racetrace_analyzer::Error::OnlyAGraph { path: analysis.runs[0].path.clone() }.into());
    }
    if make_controls(&args, &analysis)? {
        analysis = analyze::analysis(&args.folder, &Options::default())?;
    }
    let progress = match args.budget {
        Some(budget) => view::progress::bar("Confirming", budget.as_secs(), "s  {wide_msg}"),
        None => view::progress::bar("Confirming", 0, "alternatives  {wide_msg}"),
    };
    let Args { folder, budget, result, check, protect, .. } = &args;
    let options = TrialOptions {
        folder,
        budget: *budget,
        result_files: result,
        ignored: &args.ignore.names,
        check: check.as_deref(),
        protect,
        progress: &progress,
    };
    let runner = TrialRunner::new(options, &analysis.symbols);
    let (mut baselines, mut all_trials) = (BTreeMap::new(), Vec::new());
    for source in &analysis.sources {
        let limit = if budget.is_some() { TRIES_WITH_BUDGET } else { TRIES };
        let (run, forcings) = choose_run(&analysis, source, limit, &runner, &mut baselines)?;
        all_trials.push((run, SourceTrials::new(source, forcings)));
    }
    let mut defects = defects::DefectTrials { groups: analysis.defects.clone(), reasons: BTreeMap::new() };
    progress.set_message("errors");
    // Races take all of a budget, so deadlocks then come first.
    let force_deadlocks = |is_turn: bool, defects: &mut defects::DefectTrials, baselines: &mut _| match is_turn {
        true => defects.force_deadlocks(&analysis, &runner, baselines),
        false => Ok(()),
    };
    let ending = force_deadlocks(budget.is_some(), &mut defects, &mut baselines)
        .and_then(|()| take_turns(&args, &analysis, &mut all_trials, &mut baselines, &progress))
        .and_then(|()| force_deadlocks(budget.is_none(), &mut defects, &mut baselines))
        .and_then(|()| defects.check_buffers(&analysis, &runner, &mut baselines));
    drop(baselines);
    progress.finish_and_clear();

    // What was found is kept even if an error or Ctrl-C cut the work short.
    let mut reasons = BTreeMap::new();
    let key = |source: &Source| (source.kind, source.digests.clone());
    for (source, (run, trials)) in analysis.sources.iter_mut().zip(all_trials) {
        match view::conclusion::of(trials.conclude(), &analysis.runs[run].path) {
            // A witness stays true, so a try that was shorter and found less does not overrule it.
            Ok(found) if source.confirmation.as_ref().is_some_and(|earlier| earlier.outweighs(&found)) => {
                reasons.insert(key(source), view::conclusion::overruled(&found));
            }
            Ok(found) => source.confirmation = Some(found),
            Err(reason) => drop(reasons.insert(key(source), reason)),
        }
    }
    effects::sort(&mut analysis.sources);
    analysis.store_findings(&args.folder, defects.groups)?;
    ending.or_else(|error| error.downcast().map(|OutOfTime| ()))?;
    let reason = |source: &Source| reasons.get(&key(source)).map(String::as_str);
    view::confirm::print(&analysis, reason, &defects.reasons, args.json)?;
    Ok(ExitCode::SUCCESS)
}

/// Tells whether any setting lacked one.
fn make_controls(args: &Args, analysis: &Analysis) -> Result<bool> {
    let (mut any, progress) = (false, view::progress::spinner("Making control runs"));
    let runner = TrialRunner::new(TrialOptions::new(&args.folder, &args.protect, &progress), &analysis.symbols);
    for setting in &analysis.settings {
        for doubt in &setting.doubts {
            let &Doubt::UntriedPolls { run, .. } = doubt else { continue };
            let open = |&run: &usize| RunFolder::open(&analysis.runs[run].path);
            let (model, runs) = (open(&run)?, setting.runs.iter().map(open).collect::<Result<Vec<_>, _>>()?);
            controls::for_polls(&model, &Vec::from_iter(&runs), &runner, || runner.approve(&model))?;
            any = true;
        }
    }
    Ok(any)
}

/// The run in which to force a source, and its alternatives there. Runs that succeeded are
/// preferred, and then those already chosen, since each costs a control.
fn choose_run<'a>(
    analysis: &'a Analysis,
    source: &Source,
    limit: usize,
    runner: &'a TrialRunner<'a>,
    baselines: &mut Baselines<'a>,
) -> Result<(usize, Vec<Forcing>)> {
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
                    place.insert(Baseline::new(runner.approve(&analyzed.run.folder)?, analyzed, &analysis.symbols));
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
    args: &Args,
    analysis: &Analysis,
    all_trials: &mut [(usize, SourceTrials)],
    baselines: &mut Baselines<'_>,
    progress: &ProgressBar,
) -> Result<()> {
    while all_trials.iter().any(|(_, trials)| trials.remaining() > 0) {
        for (turn, source) in analysis.sources.iter().enumerate() {
            let remaining: usize = all_trials.iter().map(|(_, trials)| trials.remaining()).sum();
            let (run, trials) = &mut all_trials[turn];
            let Some(baseline) = baselines.get_mut(run).filter(|_| trials.remaining() > 0) else { continue };
            if args.budget.is_none() {
                progress.inc(u64::from(progress.length() != Some(0)));
                progress.set_length(progress.position() + remaining as u64);
            }
            progress.set_message(text::printable(&format!("{} at {}", source.call, source.place)));
            match baseline.control()? {
                Err(problem) if problem.is_fatal() => {
                    bail!(view::conclusion::problem(problem, &analysis.runs[*run].path))
                }
                _ => trials.try_next(baseline, source, &analysis.sources)?,
            }
        }
    }
    Ok(())
}
