//! `racetrace exec`: becomes one rank's program, with the recorder preloaded.

use crate::record::{Environment, Launch, RunFolder, cannot_start};
use anyhow::Result;
use racetrace_analyzer::Exit;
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
    /// The folder of this one run: the same for all its ranks, and another for each run
    #[arg(short, long, value_name = "RUN")]
    out: PathBuf,
    /// The MPI program, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = RunFolder::share(&args.out)?;
    let launch = Launch::here(args.program)?;
    // Ranks may run different programs, and the manifest must name the same one in every run.
    if RANK_VARIABLES.iter().find_map(env::var_os).is_none_or(|rank| rank == "0") {
        folder.write_manifest_unless_present(&launch.manifest(&folder, Exit::Unobserved))?;
    }
    // Under `record`, the manifest holds the settings that the launcher may have scrubbed.
    let settings = folder.read_manifest().map(|manifest| manifest.recorder_settings).unwrap_or_default();
    let mut command = Command::new(&launch.command[0]);
    Environment::new(&folder, &settings)?.apply(&mut command);
    Err(cannot_start(&launch.command[0], command.args(&launch.command[1..]).exec()))
}
