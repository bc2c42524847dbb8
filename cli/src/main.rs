//! The `racetrace` command. Each subcommand is a module with an `Args` struct and a `run` function.

mod analyze;
mod completions;
mod confirm;
mod controls;
mod destination;
mod exec;
mod export;
mod help;
mod memory;
mod plot;
mod progress;
mod protect;
mod record;
mod replay;
mod report;
mod run;
mod text;
mod timing;

use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, io};

/// Finds, measures and explains non-determinism in MPI programs.
#[derive(Parser)]
#[command(name = "racetrace", version, after_help = help::OVERVIEW)]
enum Command {
    /// Record an MPI command several times, analyse the runs, and write the report
    #[command(after_help = help::RUN)]
    Run(run::Args),
    /// Run an MPI command several times and record each run
    #[command(after_help = help::RECORD)]
    Record(record::Args),
    /// Record one rank from inside a launcher, as in `srun racetrace exec --out RUN -- ./app`
    #[command(after_help = help::EXEC)]
    Exec(exec::Args),
    /// Tell whether recorded runs differ, by how much, and at which lines
    #[command(after_help = help::ANALYZE)]
    Analyze(analyze::Args),
    /// Tell where the time goes, and who made whom wait
    #[command(after_help = help::TIMING)]
    Timing(timing::Args),
    /// Draw distances or times, as SVG or PNG
    #[command(after_help = help::PLOT)]
    Plot(plot::Args),
    /// Write one HTML file with all the findings, which opens offline
    #[command(after_help = help::REPORT)]
    Report(report::Args),
    /// Write one run's messages, events or event graph for other tools
    #[command(after_help = help::EXPORT)]
    Export(export::Args),
    /// Run a recorded command again, with every choice answered as it was
    #[command(after_help = help::REPLAY)]
    Replay(replay::Args),
    /// Force the other side of each race, and tell whether it matters
    #[command(after_help = help::CONFIRM)]
    Confirm(confirm::Args),
    /// Print a completion script for a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions(completions::Args),
}

fn main() -> ExitCode {
    memory::keep_freed_pages();
    let command = Command::parse();
    let result = recover_files(&command).and_then(|()| match command {
        Command::Run(args) => run::run(args),
        Command::Record(args) => record::run(args),
        Command::Exec(args) => exec::run(args),
        Command::Analyze(args) => analyze::run(args),
        Command::Timing(args) => timing::run(args),
        Command::Report(args) => report::run(args),
        Command::Plot(args) => plot::run(args),
        Command::Export(args) => export::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Confirm(args) => confirm::run(args),
        Command::Completions(args) => completions::run(args),
    });
    match result {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            text::warn(format_args!("{error:#}"));
            ExitCode::from(error.downcast_ref().map_or(2, record::Interrupted::exit_status))
        }
    }
}

/// Puts back the files of any replay that was killed, before this command reads or changes them.
fn recover_files(command: &Command) -> anyhow::Result<()> {
    if matches!(command, Command::Exec(_) | Command::Completions(_)) {
        return Ok(());
    }
    let named = env::args_os().skip(2).map(PathBuf::from).filter(|argument| argument.is_dir());
    let mut recovery =
        protect::recover(named.chain([record::DEFAULT_FOLDER, replay::DEFAULT_FOLDER].map(PathBuf::from)));
    recovery.notes.iter().for_each(text::warn);
    match (command, env::current_dir()) {
        (Command::Run(_) | Command::Record(_), Ok(directory)) => recovery.require_idle(&directory)?,
        // Each of their runs sees to its own directory.
        (Command::Replay(_) | Command::Confirm(_), _) => return Ok(()),
        _ => {}
    }
    recovery.warnings().for_each(text::warn);
    Ok(())
}

/// A reader such as `head` may leave before the output ends.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = if let Some(error) = cause.downcast_ref::<serde_json::Error>() {
            error.io_error_kind()
        } else if let Some(csv::ErrorKind::Io(error)) = cause.downcast_ref().map(csv::Error::kind) {
            Some(error.kind())
        } else {
            cause.downcast_ref().map(io::Error::kind)
        };
        kind == Some(io::ErrorKind::BrokenPipe)
    })
}
