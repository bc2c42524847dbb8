//! `racetrace confirm`: decides each race the other way, forces each predicted deadlock, and reports what comes of it.

mod defects;
mod races;

use crate::commands::folder_settings::FolderSettings;
use crate::commands::record::parse_seconds;
use crate::launch::trial_runner::{ApprovedLaunch, OutOfTime, TrialOptions, TrialRunner};
use crate::launch::{controls, protect};
use crate::view;
use anyhow::Result;
use racetrace_analyzer::compare::sources::{Caller, Source};
use racetrace_analyzer::detect::races::Kind;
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

/// Why the trials decided nothing for some callers and errors.
#[derive(Default)]
struct Undecided {
    /// By the kind of the source, and one digest of the caller.
    callers: BTreeMap<(Kind, u64), String>,
    defects: BTreeMap<Vec<u64>, String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (started, project) = (Instant::now(), args.project.read()?);
    let options = project.applied_to(Options::default());
    let mut settings = FolderSettings::find(&args.folder)?;
    let (numbers, mut undecided, mut any_was_replayed, mut last) =
        (settings.numbers(), Undecided::default(), false, None);
    // A race may be harmless with one input and not with another, so each setting is tried.
    for &number in &numbers {
        let analyze = || settings.analysis(&[number], &options);
        let share = |budget: Duration| budget.saturating_sub(started.elapsed()) / (numbers.len() - number) as u32;
        let budget = args.budget.map(|budget| started.elapsed() + share(budget));
        let tried = confirm_setting(&args, analyze, (started, budget), &mut undecided);
        if let Some((analysis, was_replayed)) = settings.unless_outdated(number, tried)? {
            (last, any_was_replayed) = (Some(analysis), any_was_replayed || was_replayed);
        }
    }
    let current = settings.current(any_was_replayed)?;
    let analysis = last.filter(|_| current.len() == 1).map_or_else(|| settings.analysis(&current, &options), Ok)?;
    project.warn_of(analysis.unused_helpers());
    let reason = |source: &Source, caller: &Caller| {
        let reason = caller.digests.iter().find_map(|&digest| undecided.callers.get(&(source.kind, digest)));
        // Another setting may have shown an effect.
        reason.filter(|_| current.len() == 1 || caller.confirmation.is_none()).map(String::as_str)
    };
    view::confirm::print(&analysis, reason, &undecided.defects, args.json)?;
    Ok(ExitCode::SUCCESS)
}

/// Gives the analysis of the setting with what was found, and whether its program was run. The `budget` counts from
/// when the command `started`.
fn confirm_setting(
    args: &Args,
    analyze: impl Fn() -> Result<Analysis>,
    (started, budget): (Instant, Option<Duration>),
    undecided: &mut Undecided,
) -> Result<(Analysis, bool)> {
    let mut analysis = analyze()?;
    if make_controls(args, &analysis)? {
        analysis = analyze()?;
    }
    let progress = match args.budget {
        Some(budget) => view::progress::bar("Confirming", budget.as_secs(), "s  {wide_msg}"),
        None => view::progress::bar("Confirming", 0, "alternatives  {wide_msg}"),
    };
    let Args { folder, result, check, protect, .. } = args;
    let options = TrialOptions {
        folder,
        budget,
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
    let was_replayed = !baselines.is_empty();
    drop(baselines);
    progress.finish_and_clear();

    // What was found is kept even if an error or Ctrl-C cut the work short.
    let reasons = races.conclude(&mut analysis);
    analysis.store_findings(&args.folder, defects.groups)?;
    ending.or_else(|error| error.downcast().map(|OutOfTime| ()))?;
    undecided.callers.extend(reasons);
    undecided.defects.extend(defects.reasons);
    Ok((analysis, was_replayed))
}

/// Tells whether the setting lacked one.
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
