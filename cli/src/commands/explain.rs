//! `racetrace explain`: finds by experiment why results differ.

use crate::commands::folder_settings::FolderSettings;
use crate::commands::record::parse_seconds;
use crate::launch::trial_runner::{OutOfTime, TrialOptions, TrialRunner};
use crate::launch::{conditions, controls, protect};
use crate::view;
use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use racetrace_analyzer::Error;
use racetrace_analyzer::experiment::explain::{Abilities, Explainer};
use racetrace_analyzer::experiment::settling::UnsettledOutputs;
use racetrace_analyzer::matching::Coverage;
use racetrace_analyzer::pipeline::{Analysis, Aspect, Doubt, ExplainedRuns, Options, Setting};
use racetrace_analyzer::store::RunFolder;
use racetrace_analyzer::symbols::Symbols;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// Without `--budget`, each setting gets the time of so many runs, and this much more.
const RUNS_IN_BUDGET: u32 = 60;
const SPARE_TIME: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[group(id = "explain")]
pub struct Args {
    /// A folder of runs
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// Stop after this long [default: for each setting, the time of 60 runs and two minutes]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    budget: Option<Duration>,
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
    let ignored = &args.ignore.names[..];
    let (started, project) = (Instant::now(), args.project.read()?);
    let options = project.applied_to(Options { ignored: ignored.to_vec(), ..Options::default() });
    let mut settings = FolderSettings::find(&args.folder)?;
    let mut analysis = settings.analysis(&settings.numbers(), &options)?;
    project.warn_of(analysis.unused_helpers());
    let is_unsettled = |setting: &&Setting| setting.doubts.contains(&Doubt::UnsettledOutput);
    let open = analysis.settings.iter().filter(|setting| is_unsettled(setting) || analysis.needs_explaining(setting));
    if let Some(part) = open.clone().map(|it| &analysis.runs[it.runs[0]]).find(|run| run.coverage != Coverage::Whole) {
        return Err(Error::Partial { path: part.path.clone() }.into());
    }
    let usual = |setting: &Setting| RunFolder::open(&analysis.runs[setting.runs[0]].path).map(|run| run.duration());
    let default: Result<Duration, _> =
        open.map(usual).map_ok(|it| it.saturating_mul(RUNS_IN_BUDGET).saturating_add(SPARE_TIME)).sum();
    let budget = args.budget.map_or(default, Ok)?;
    let progress = view::progress::bar("Explaining", budget.as_secs(), "s of the budget  {wide_msg}");
    // The analysis may be made anew, and these stay.
    let symbols = std::mem::take(&mut analysis.symbols);
    let trial_options = TrialOptions {
        budget: Some(budget),
        started,
        ignored,
        ..TrialOptions::new(&args.folder, &args.protect, &progress)
    };
    let runner = TrialRunner::new(trial_options, &symbols);

    let mut any_was_replayed = false;
    let mut search = || -> Result<()> {
        let unsettled = Vec::from_iter(analysis.settings.iter().positions(|setting| is_unsettled(&setting)));
        let settled = unsettled.iter().try_for_each(|&number| {
            let settled = settle(&analysis, &analysis.settings[number], ignored, &runner);
            settings.unless_outdated(number, settled).map(|done| any_was_replayed |= done.is_some())
        });
        if !unsettled.is_empty() {
            analysis = progress.suspend(|| settings.analysis(&settings.numbers(), &options))?;
        }
        settled?;
        for number in settings.numbers() {
            if !settings.is_outdated(number) && analysis.needs_explaining(&analysis.settings[number]) {
                let explained = explain(&mut analysis, number, ignored, &runner, &symbols, &progress);
                any_was_replayed |= settings.unless_outdated(number, explained)?.is_some();
            }
        }
        Ok(())
    };
    let ending = search();
    progress.finish_and_clear();
    ending.or_else(|error| error.downcast().map(|OutOfTime| any_was_replayed = true))?;
    let current = settings.current(any_was_replayed)?;
    if current.len() < analysis.settings.len() {
        analysis = settings.analysis(&current, &options)?;
    }
    view::explain::print(&analysis, &current, args.json)?;
    Ok(ExitCode::SUCCESS)
}

/// Gives the setting with this `number` its explanation.
fn explain<'a>(
    analysis: &mut Analysis,
    number: usize,
    ignored: &[String],
    runner: &'a TrialRunner<'a>,
    symbols: &Symbols,
    progress: &ProgressBar,
) -> Result<()> {
    let setting = &analysis.settings[number];
    let ExplainedRuns { first, model, others } = analysis.runs_to_explain(setting, ignored)?;
    let launch = progress.suspend(|| runner.approve(&model))?;
    let abilities = Abilities {
        addresses: conditions::can_fix_addresses(),
        process_ids: model.headers().iter().map(|header| &header.host).all_equal()
            && conditions::can_have_own_process_ids(),
        files: runner.protects_files(),
    };
    progress.set_message(view::text::printable(&model.path.display().to_string()));
    let counts_data = setting.differs_in.contains(&Aspect::Data);
    let mut explainer = Explainer::new(launch, [&first, &model], others, counts_data, abilities, symbols)?;
    let ending = explainer.search();
    // What was found is kept even if an error or Ctrl-C cut the work short, unless an earlier search got further.
    let explanation = explainer.conclude();
    if explanation.is_finished || explanation.runs > 0 && !setting.explanation.as_ref().is_some_and(|it| it.is_finished)
    {
        explanation.write(&model.path)?;
    }
    analysis.settings[number].explanation = Some(explanation);
    ending
}

fn settle<'a>(analysis: &Analysis, setting: &Setting, ignored: &[String], runner: &'a TrialRunner<'a>) -> Result<()> {
    let runs: Vec<RunFolder> =
        setting.runs.iter().map(|&run| RunFolder::open(&analysis.runs[run].path)).try_collect()?;
    let Some(unsettled) = UnsettledOutputs::of(&Vec::from_iter(&runs), ignored)? else { return Ok(()) };
    controls::for_outputs(&unsettled, runner.approve(unsettled.model())?, runner, u32::MAX)
}
