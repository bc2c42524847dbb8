//! `racetrace confirm`: decides each race the other way, forces each predicted deadlock, and reports what comes of it.

mod defects;
mod races;

use crate::commands::record::parse_seconds;
use crate::commands::replayable::ReplayableRuns;
use crate::launch::trial_runner::{ApprovedLaunch, OutOfTime, TrialOptions, TrialRunner};
use crate::launch::{controls, protect};
use crate::view;
use anyhow::Result;
use racetrace_analyzer::compare::sources::{Caller, Source};
use racetrace_analyzer::experiment::confirm::Baseline;
use racetrace_analyzer::pipeline::{Analysis, Doubt, Options};
use racetrace_analyzer::store::RunFolder;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// By the position of its run in the analysis.
type Baselines<'a> = BTreeMap<usize, Baseline<'a, ApprovedLaunch<'a>>>;

#[derive(clap::Args)]
#[group(id = "confirm")]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// Try alternatives for this long in all [default: up to 8 for each caller of a source, however long they take]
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
    #[command(flatten)]
    project: super::project::ProjectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (started, project) = (Instant::now(), args.project.read()?);
    let analysis_options = project.applied_to(Options::default());
    let replayable = ReplayableRuns::find(&args.folder)?;
    let mut analysis = replayable.analysis(&analysis_options)?;
    project.warn_of(analysis.unused_helpers());
    if make_controls(&args, &analysis)? {
        analysis = replayable.analysis(&analysis_options)?;
    }
    let progress = match args.budget {
        Some(budget) => view::progress::bar("Confirming", budget.as_secs(), "s  {wide_msg}"),
        None => view::progress::bar("Confirming", 0, "alternatives  {wide_msg}"),
    };
    let Args { folder, budget, result, check, protect, .. } = &args;
    let options = TrialOptions {
        folder,
        budget: *budget,
        started,
        result_files: result,
        ignored: &args.ignore.names,
        check: check.as_deref(),
        protect,
        progress: &progress,
    };
    let runner = TrialRunner::new(options, &analysis.symbols);
    let mut baselines = BTreeMap::new();
    let mut races = races::RaceTrials::new(&analysis, budget.is_some(), &runner, &mut baselines)?;
    let mut defects = defects::DefectTrials { groups: analysis.defects.clone(), reasons: BTreeMap::new() };
    progress.set_message("errors");
    // Races take all of a budget, so deadlocks then come first.
    let force_deadlocks = |is_turn: bool, defects: &mut defects::DefectTrials, baselines: &mut _| match is_turn {
        true => defects.force_deadlocks(&analysis, &runner, baselines),
        false => Ok(()),
    };
    let ending = force_deadlocks(budget.is_some(), &mut defects, &mut baselines)
        .and_then(|()| races.take_turns(&analysis, &mut baselines, &progress))
        .and_then(|()| force_deadlocks(budget.is_none(), &mut defects, &mut baselines))
        .and_then(|()| defects.vary_completions(&analysis, &runner, &mut baselines))
        .and_then(|()| defects.check_buffers(&analysis, &runner, &mut baselines));
    drop(baselines);
    progress.finish_and_clear();

    // What was found is kept even if an error or Ctrl-C cut the work short.
    let reasons = races.conclude(&mut analysis);
    analysis.store_findings(&args.folder, defects.groups, &replayable.superseded)?;
    ending.or_else(|error| error.downcast().map(|OutOfTime| ()))?;
    let reason = |source: &Source, caller: &Caller| reasons.get(&(source.kind, caller.digests[0])).map(String::as_str);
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
