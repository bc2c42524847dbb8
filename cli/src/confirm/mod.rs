//! `racetrace confirm`: decides each race the other way, and reports what comes of it.

mod bench;
mod failure;
mod inquiry;
mod lines;
mod output;
mod report;
mod subject;

use crate::analyze::{self, wording};
use crate::record::parse_seconds;
use crate::replay::rerun;
use crate::{controls, protect};
use anyhow::Result;
use bench::{Bench, OutOfTime};
use inquiry::Inquiry;
use racetrace_analyzer::races::Kind;
use racetrace_analyzer::replay::Forcing;
use racetrace_analyzer::{Analysis, Doubt, Exit, Options, RunFolder, Source, Study, effects};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use subject::Subject;

/// How many alternatives of each source are tried, without a budget and with one.
const TRIES: usize = 8;
const TRIES_WITH_BUDGET: usize = 1000;

#[derive(clap::Args)]
#[group(id = "confirm")]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(value_name = "DIR", default_value = crate::record::DEFAULT_FOLDER)]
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
    if analysis.runs.iter().all(|run| run.is_imported) {
        return Err(racetrace_analyzer::Error::OnlyAGraph { path: analysis.runs[0].path.clone() }.into());
    }
    if make_controls(&args, &analysis)? {
        analysis = analyze::analysis(&args.folder, &Options::default())?;
    }
    let bench = Bench::new(&args, &analysis.symbols)?;
    let (mut subjects, mut inquiries) = (BTreeMap::new(), Vec::new());
    for source in &analysis.sources {
        let (run, forcings) = choose_run(&analysis, source, &bench, &mut subjects)?;
        inquiries.push(Inquiry::new(source, run, forcings));
    }
    let ending = take_turns(&bench, &analysis.sources, &mut inquiries, &mut subjects);
    let results: Vec<_> = inquiries.into_iter().map(Inquiry::conclude).collect();
    drop(subjects);
    drop(bench);

    // What was found is kept even if an error or Ctrl-C cut the work short.
    let mut reasons = BTreeMap::new();
    let key = |source: &Source| (source.kind, source.digests.clone());
    for (source, result) in analysis.sources.iter_mut().zip(results) {
        match result {
            // A witness stays true, so an inquiry that was shorter and found less does not overrule it.
            Ok(finding) if source.finding.as_ref().is_some_and(|earlier| earlier.outweighs(&finding)) => {
                let found = wording::finding(&finding).join(" ");
                reasons.insert(key(source), format!("This shorter try gave {}. {found}", finding.effect.name()));
            }
            Ok(finding) => source.finding = Some(finding),
            Err(reason) => drop(reasons.insert(key(source), reason)),
        }
    }
    effects::sort(&mut analysis.sources);
    if reasons.len() < analysis.sources.len() {
        effects::store(&args.folder, &analysis.sources)?;
    }
    ending.or_else(|error| error.downcast().map(|OutOfTime| ()))?;
    report::print(&analysis, |source| reasons.get(&key(source)).map(String::as_str), args.json)?;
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
    bench: &'a Bench<'a>,
    subjects: &mut BTreeMap<usize, Subject<'a>>,
) -> Result<(usize, Vec<Forcing>)> {
    let limit = if bench.args.budget.is_some() { TRIES_WITH_BUDGET } else { TRIES };
    let mut runs = if source.kind == Kind::Program || source.races == 0 { Vec::new() } else { source.runs.clone() };
    let summaries = &analysis.runs;
    runs.sort_by_key(|run| {
        (summaries[*run].exit != Exit::Code(0), !summaries[*run].complete, !subjects.contains_key(run))
    });
    for run in runs {
        let forcings = match subjects.entry(run) {
            Entry::Occupied(subject) => Forcing::candidates(&subject.get().study, source, limit),
            Entry::Vacant(place) => {
                let study = Study::of(&RunFolder::open(&summaries[run].path)?)?;
                let forcings = Forcing::candidates(&study, source, limit);
                if !forcings.is_empty() {
                    bench.approve(&study.run.folder)?;
                    place.insert(Subject::new(bench, study)?);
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
    bench: &Bench<'_>,
    sources: &[Source],
    inquiries: &mut [Inquiry<'_>],
    subjects: &mut BTreeMap<usize, Subject<'_>>,
) -> Result<()> {
    while inquiries.iter().any(|inquiry| inquiry.remaining() > 0) {
        for (turn, source) in sources.iter().enumerate() {
            let remaining = inquiries.iter().map(Inquiry::remaining).sum();
            let inquiry = &mut inquiries[turn];
            if let Some(subject) = subjects.get_mut(&inquiry.run).filter(|_| inquiry.remaining() > 0) {
                bench.announce(source, remaining);
                inquiry.try_next(subject, sources)?;
            }
        }
    }
    Ok(())
}
