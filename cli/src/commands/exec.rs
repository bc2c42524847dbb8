//! `racetrace exec`: becomes one rank's program, with the recorder preloaded.

use crate::launch::record::{Environment, Launch, NewRun, cannot_start};
use anyhow::Result;
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_recorder::FAULT_PREFIX;
use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// Where launchers put a process's rank. Slurm's comes last, since an `mpirun` inside an
/// allocation passes on its own.
const RANK_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

#[derive(clap::Args)]
#[group(id = "exec")]
pub struct Args {
    /// Where to store this run; give all its ranks the same folder, and each run a new one
    #[arg(short, long, value_name = "RUN")]
    out: PathBuf,
    #[command(flatten)]
    part: super::selection::PartArgs,
    /// The MPI program, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let speaks_for_job = RANK_VARIABLES.iter().find_map(env::var_os).is_none_or(|rank| rank == "0");
    let mut command = Command::new(&args.program[0]);
    // A job that may have queued for hours is worth more than its recording.
    match join_run(&args, speaks_for_job) {
        Ok(environment) => environment.apply(&mut command),
        Err(error) if speaks_for_job => eprintln!("{FAULT_PREFIX}{error:#}; the program runs unrecorded"),
        // Thousands of ranks would say the same. If it is this one alone, the analysis names its missing trace.
        Err(_) => {}
    }
    Err(cannot_start(&args.program[0], command.args(&args.program[1..]).exec()))
}

fn join_run(args: &Args, speaks_for_job: bool) -> Result<Environment> {
    let folder = NewRun::share(&args.out)?;
    // Ranks may run different programs, and the manifest must name the same one in every run.
    if speaks_for_job {
        let launch = Launch { recorder_settings: args.part.recorder_settings(), ..Launch::here(args.program.clone())? };
        folder.write_manifest_unless_present(&launch.manifest(Exit::Unobserved))?;
    }
    // Under `record`, the manifest holds the settings that the launcher may have scrubbed.
    let mut settings = Manifest::read(folder.path()).map(|manifest| manifest.recorder_settings).unwrap_or_default();
    settings.extend(args.part.recorder_settings());
    Environment::new(&folder, &settings)
}
