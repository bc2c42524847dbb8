//! The cluster of `scripts/cluster-lab`, for one test.

use crate::support::{Mpi, PROGRAMS, RACETRACE, Ran, mpi_turn, run};
use serde_json::Value;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::MutexGuard;
use tempfile::TempDir;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/cluster-lab");
/// Ranks talk over TCP within the lab, and give way while they wait.
const SETTINGS: &str = "export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_osc=^ucx OMPI_MCA_mpi_yield_when_idle=1 \
    OMPI_MCA_hwloc_base_binding_policy=none PMIX_MCA_gds=hash UCX_TLS=self,sm,tcp\n";

pub struct Lab {
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Lab {
    pub fn start() -> Self {
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
        let binary = folder.path().join("bin/racetrace");
        fs::create_dir(folder.path().join("bin")).unwrap();
        fs::hard_link(*RACETRACE, &binary).or_else(|_| fs::copy(*RACETRACE, &binary).map(drop)).unwrap();
        fs::write(folder.path().join("settings"), SETTINGS).unwrap();
        let lab = Self { folder, _turn: mpi_turn() };
        run(&mut lab.script(&["up"])).success();
        lab
    }

    /// In the folder that all nodes share, and in which commands start.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join("work").join(relative)
    }

    /// Compiles a file of `tests/programs` into that folder, under its name without the extension.
    pub fn compile(&self, mpi: Mpi, file: &str) {
        let mend = format!("{PROGRAMS}/no_disconnect.c");
        let more: &[&str] = if matches!(mpi, Mpi::Mpich) { &[&mend] } else { &[] };
        mpi.compile(&Path::new(PROGRAMS).join(file), &self.path(file.split('.').next().unwrap()), more);
    }

    /// Runs a script as the user, on the login node.
    pub fn shell(&self, script: &str) -> Ran {
        run(&mut self.script(&["user", "head", "timeout", "300", "sh", "-ec", &format!(". ../settings; {script}")]))
    }

    #[track_caller]
    pub fn as_root(&self, node: &str, script: &str) {
        run(&mut self.script(&["root", node, "timeout", "120", "sh", "-ec", script])).success();
    }

    /// Runs a batch script to its end, which must be a good one.
    #[track_caller]
    pub fn batch(&self, options: &str, script: &str) {
        let start = format!("#!/bin/sh -e\nPATH={}/bin:/usr/bin\n{SETTINGS}", self.folder.path().display());
        fs::write(self.path("job.sh"), start + script).unwrap();
        self.shell(&format!("sbatch --wait --output job-%a.log {options} job.sh || {{ cat job-*.log; exit 1; }}"))
            .success();
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.shell(&format!("racetrace {arguments} --json")).json()
    }

    fn script(&self, words: &[&str]) -> Command {
        let mut command = Command::new(SCRIPT);
        command.arg(self.folder.path()).args(words).stdin(Stdio::null());
        command
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        run(&mut self.script(&["down"]));
    }
}
