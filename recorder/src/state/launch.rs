//! What the launcher says that it started, which the MPI library may fail to learn.

use std::env;

/// Slurm numbers its batch, interactive and external steps from here.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LauncherClaim {
    /// Zero if no launcher says.
    pub ranks: u32,
    pub rank: u32,
}

impl LauncherClaim {
    /// Call it before `MPI_Init`, in which a rank that finds itself alone sets such variables.
    pub fn from_environment() -> Self {
        Self::from_variables(|name| env::var(name).ok()?.parse().ok())
    }

    /// Variables are inherited, so those of a launcher that may run inside another come first.
    fn from_variables(number: impl Fn(&str) -> Option<u32>) -> Self {
        let launch = |ranks, rank| Some(Self { ranks: number(ranks)?, rank: number(rank)? });
        let mpiexec = [
            launch("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
            launch("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"),
            number("MPI_LOCALNRANKS").and(launch("PMI_SIZE", "PMI_RANK")),
        ];
        // A shell that Slurm started has a step's variables, but what is typed there runs once.
        let is_shell = number("SLURM_PTY_PORT").is_some() || number("SLURM_STEP_ID") >= Some(FIRST_SPECIAL_STEP);
        let scheduler = launch("FLUX_JOB_SIZE", "FLUX_TASK_RANK")
            .or(launch("PMI_SIZE", "PMI_RANK"))
            .or(number("SLURM_STEP_ID").and(launch("SLURM_STEP_NUM_TASKS", "SLURM_PROCID")))
            .filter(|_| !is_shell);
        // Nothing tells which of two `mpiexec` is the inner one, and the smaller claim raises no false alarm.
        mpiexec.into_iter().flatten().min_by_key(|launch| launch.ranks).or(scheduler).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALLOCATION: &str = "SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0";
    const STEP: &str = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5";

    fn launch(variables: &[&str]) -> (u32, u32) {
        let variables = variables.join(" ");
        let value = |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        let launch = LauncherClaim::from_variables(|name| value(name)?.parse().ok());
        (launch.ranks, launch.rank)
    }

    #[test]
    fn the_innermost_launcher_counts() {
        assert_eq!(launch(&[STEP]), (8, 5));
        assert_eq!(launch(&["OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0", STEP, "PMI_SIZE=8 PMI_RANK=5"]), (1, 0));
        assert_eq!(launch(&["MPI_LOCALNRANKS=2 PMI_SIZE=16 PMI_RANK=3", STEP]), (16, 3));
    }

    #[test]
    fn a_program_run_bare_in_an_allocation_has_no_launcher() {
        assert_eq!(launch(&[ALLOCATION]), (0, 0));
        assert_eq!(launch(&[STEP, "SLURM_PTY_PORT=4000 PMI_SIZE=8 PMI_RANK=0"]), (0, 0));
        assert_eq!(launch(&["SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=8", ALLOCATION]), (0, 0));
    }
}
