//! Tells whose a reading is: the program's, or that of a library whose readings must stay real.

use crate::RUN_VARIABLE;
use crate::host::modules;
use crate::state::LauncherClaim;
use std::env;

/// Library names up to their first dot. The language bindings of MPI, such as `libmpi_mpifh`, only pass calls on.
const MPI_LIBRARIES: [&str; 8] =
    ["libmpi", "libmpich", "libmpi_abi", "libmpi_mt", "libmpi_cray", "libmpi_gnu", "libmpi_intel", "libmpi_nvidia"];
/// The starts of the names of MPI's parts and transports, of drivers and allocators, which go by the real time,
/// and of cryptographic libraries, whose random numbers are secrets.
#[rustfmt::skip]
const OTHER_LIBRARIES: &[&str] = &[
    "mca_", "libmca_", "libopen-", "libpmi", "libprrte", "libmpi_gnu_", "libhwloc", "libucp", "libucs", "libuct", "libucm",
    "libucc", "libhcoll", "libfabric", "libpsm", "libinfinipath", "libibverbs", "librdmacm", "libslurm", "libmunge",
    "libcuda", "libnvidia", "libnccl", "libamdhip", "libhsa", "libze_", "libjemalloc", "libtcmalloc", "libmimalloc",
    "libtbbmalloc", "libasan", "libtsan", "libcrypto", "libssl", "libgnutls", "libgcrypt", "libsodium", "libkrb5", "libnss",
];
/// Programs of a job script whose readings reach its output.
const SCRIPT_TOOLS: [&str; 7] = ["sh", "dash", "bash", "zsh", "ksh", "date", "time"];
/// The starts of the names of interpreters. They may load MPI later.
const INTERPRETERS: [&str; 4] = ["python", "pypy", "julia", "perl"];

/// How much of a process is recorded.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Coverage {
    /// A launcher, `ssh`, or any other program that the command starts.
    Nothing,
    ClocksAndRandomness,
    Everything,
}

impl Coverage {
    pub fn of_this_process() -> Self {
        if env::var_os(RUN_VARIABLE).is_none() {
            return Self::Nothing;
        }
        let program = modules::executable();
        let name = file_name(&program);
        let has_mpi = modules::libraries().iter().any(|path| is_mpi(file_name(&path.to_string_lossy())));
        let is_interpreter = INTERPRETERS.iter().any(|start| name.starts_with(start));
        match () {
            () if has_mpi || is_interpreter && LauncherClaim::from_environment().ranks > 0 => Self::Everything,
            () if is_interpreter || SCRIPT_TOOLS.contains(&name) => Self::ClocksAndRandomness,
            () => Self::Nothing,
        }
    }
}

/// Whether a call with this module on its stack is none of the program's.
pub fn is_foreign(module: &str) -> bool {
    is_mpi(module) || module.contains(".so") && OTHER_LIBRARIES.iter().any(|start| module.starts_with(start))
}

pub fn is_python(module: &str) -> bool {
    module.starts_with("python") || module.starts_with("libpython")
}

fn is_mpi(module: &str) -> bool {
    // A Python package adds a hash to the name of a library that it bundles.
    module.split(['.', '-']).next().is_some_and(|stem| MPI_LIBRARIES.contains(&stem))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_library_is_foreign_and_its_bindings_are_not() {
        for module in ["libmpi.so.40", "libmpich.so.12", "libmpi-3fa1.so.12", "mca_pml_ob1.so", "libcrypto.so.3"] {
            assert!(is_foreign(module), "{module}");
        }
        for module in ["libmpi_mpifh.so.40", "libmpichfort.so.12", "libmpisolver.so", "libgfortran.so.5", "mca_test"] {
            assert!(!is_foreign(module), "{module}");
        }
    }
}
