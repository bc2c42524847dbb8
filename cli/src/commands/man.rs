//! `racetrace man`: a manual page for each command.

use crate::view::destination;
use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "man")]
pub struct Args {
    /// The folder that receives the pages
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    fs::create_dir_all(&args.folder).with_context(|| format!("cannot make {}", args.folder.display()))?;
    let mut all = super::Command::command().disable_help_subcommand(true);
    all.build();
    for command in all.get_subcommands().chain([&all]) {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let page =
            Man::new(command.clone().after_help(None::<&str>)).source(concat!("racetrace ", env!("CARGO_PKG_VERSION")));
        destination::write(&args.folder.join(page.get_filename()), |out| {
            page.render(out)?;
            write_examples(&examples, out)
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Their lines must not be filled, as other text is.
fn write_examples(examples: &str, out: &mut dyn Write) -> Result<()> {
    let mut roff = Roff::new();
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    examples.lines().skip(1).for_each(|line| _ = roff.text([roman(line.trim_start())]));
    Ok(roff.control("fi", []).to_writer(out)?)
}
