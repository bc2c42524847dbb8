//! `racetrace diff`: what changed from one folder of runs to another.

mod settling;

use crate::commands::comparison::IgnoreArgs;
use crate::launch::protect::ProtectionArgs;
use crate::view::diff::gate::DiffGate;
use crate::view::diff::{json, page, summary};
use crate::view::{destination, progress, text};
use anyhow::{Context, Result, bail};
use racetrace_analyzer::pipeline::diff::{Diff, Exemptions, OutputDoubt};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "diff")]
pub struct Args {
    /// The earlier runs, or the baseline: a folder of runs, or one run
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later runs
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show every change, however long the text gets
    #[arg(long, conflicts_with = "json")]
    all: bool,
    /// Also write the changes into one HTML file that opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    ignore: IgnoreArgs,
    #[command(flatten)]
    gate: DiffGate,
    /// If the output differs, perhaps only in timings, replay B's last run a few times to tell
    #[arg(long)]
    settle: bool,
    #[command(flatten)]
    protect: ProtectionArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folders = [&*args.before, &*args.after];
    let exemptions = Exemptions { allowed: &args.gate.allow, ignored: &args.ignore.names };
    let compare = || progress::while_reading(|progress| Diff::of(folders, exemptions, progress));
    let mut diff = compare()?;
    let unsettled = diff.settings.iter().map(|it| &it.output).filter(|it| it.has_doubt(OutputDoubt::Timing));
    if args.settle && unsettled.clone().next().is_some() {
        unsettled
            .clone()
            .try_for_each(|output| settling::settle(output, &args.after, &args.ignore.names, &args.protect))?;
        diff = compare()?;
    }
    if diff.settings.is_empty() {
        bail!(summary::nothing_in_common(folders, &diff));
    }
    let is_vain = |name: &&String| !diff.settings.iter().any(|setting| setting.output.ignored.contains(*name));
    for name in args.ignore.names.iter().filter(is_vain) {
        text::warn(format_args!("--ignore {name} names nothing that the runs wrote"));
    }
    let objection = args.gate.objection(&diff);
    let warning = objection.clone().or_else(|| args.gate.reservation(&diff));
    let words = match args.json {
        true => json::of(folders, &diff).to_string() + "\n",
        false => text::printable(&summary::of(folders, &diff, args.all)),
    };
    let printed = io::stdout().write_all(words.as_bytes()).context("cannot write to standard output");
    if let Some(path) = &args.html {
        let page = page::render(folders, &mut diff)?;
        destination::write(path, |out| Ok(out.write_all(page.as_bytes())?))?;
    }
    warning.iter().for_each(text::warn);
    match printed {
        // A reader that leaves early must not turn a finding into a pass.
        Err(error) if !text::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(u8::from(objection.is_some()))),
    }
}
