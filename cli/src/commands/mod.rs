//! Each subcommand is a module with an `Args` struct and a `run` function.

mod analyze;
#[cfg(feature = "cluster")]
mod cluster;
mod comparison;
mod completions;
mod confirm;
mod diff;
mod exec;
mod explain;
mod export;
mod folder_settings;
mod gather;
mod help;
mod man;
mod plot;
mod project;
pub mod record;
pub mod replay;
mod report;
mod run;
mod selection;
mod sharing;
mod status;
mod timing;

use std::process::ExitCode;

/// Finds, measures and explains non-determinism in MPI programs.
#[derive(clap::Parser)]
#[command(name = "racetrace", version, after_help = help::OVERVIEW)]
pub enum Command {
    /// Record an MPI command several times, analyse the runs, and write the report
    #[command(after_help = help::RUN)]
    Run(run::Args),
    /// Run an MPI command several times and record each run
    #[command(after_help = help::RECORD)]
    Record(record::Args),
    /// Record one rank from inside a launcher, as in `srun racetrace exec --out RUN -- ./app`
    #[command(after_help = help::EXEC)]
    Exec(exec::Args),
    /// Copy the runs that `exec` has recorded on this node's own disk into a shared folder
    #[command(after_help = help::GATHER)]
    Gather(gather::Args),
    /// Show where each rank of a running job is, and whether it advances
    #[command(after_help = help::STATUS)]
    Status(status::Args),
    /// Tell whether recorded runs differ, by how much, and at which lines
    #[command(after_help = help::ANALYZE)]
    Analyze(analyze::Args),
    /// Find by experiment why the results of recorded runs differ
    #[command(after_help = help::EXPLAIN)]
    Explain(explain::Args),
    /// Tell what changed between two builds, libraries, inputs or machines
    #[command(after_help = help::DIFF)]
    Diff(diff::Args),
    /// Tell where the time goes, and who made whom wait
    #[command(after_help = help::TIMING)]
    Timing(timing::Args),
    /// Draw distances or times, as SVG or PNG
    #[command(after_help = help::PLOT)]
    Plot(plot::Args),
    /// Write all the findings into one HTML file that opens offline
    #[command(after_help = help::REPORT)]
    Report(report::Args),
    /// Write one run's messages, events or event graph for other tools
    #[command(after_help = help::EXPORT)]
    Export(export::Args),
    /// Run a recorded command again, and force its races to go as they did
    #[command(after_help = help::REPLAY)]
    Replay(replay::Args),
    /// Force each race the other way and each predicted deadlock, and tell whether they matter
    #[command(after_help = help::CONFIRM)]
    Confirm(confirm::Args),
    /// Print a completion script for a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions(completions::Args),
    /// Write the manual pages into a folder
    #[command(after_help = help::MAN)]
    Man(man::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Record(args) => record::run(args),
            Self::Exec(args) => exec::run(args),
            Self::Gather(args) => gather::run(args),
            Self::Status(args) => status::run(args),
            Self::Analyze(args) => analyze::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Timing(args) => timing::run(args),
            Self::Report(args) => report::run(args),
            Self::Plot(args) => plot::run(args),
            Self::Export(args) => export::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Confirm(args) => confirm::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }
}
