//! How the conditions of a trial are brought about: by variables that reach every rank, or by a command in front.

use crate::launch::record::Launch;
use racetrace_analyzer::experiment::trial::Conditions;
use racetrace_recorder::{FIXED_ADDRESSES_VARIABLE, PAYLOADS_VARIABLE, SERIAL_THREADS_VARIABLE};
use std::env;
use std::process::{Command, Stdio};

/// The limit holds where a script or a `num_threads` clause sets another number.
const THREAD_COUNTS: [&str; 5] =
    ["OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"];
/// It needs no privileges. The ids are the processes' true ones, so signals still reach the right process.
const OWN_PROCESS_IDS: [&str; 6] = ["unshare", "--map-current-user", "--pid", "--kill-child", "--mount-proc", "--"];

pub fn apply(conditions: &Conditions, launch: &Launch) -> Launch {
    let mut variables = Vec::new();
    let flags = [
        (conditions.payloads, PAYLOADS_VARIABLE),
        (conditions.has_fixed_addresses, FIXED_ADDRESSES_VARIABLE),
        (conditions.has_serial_threads, SERIAL_THREADS_VARIABLE),
    ];
    let counts = THREAD_COUNTS.map(|name| (conditions.has_serial_threads, name));
    variables.extend(flags.into_iter().chain(counts).filter(|it| it.0).map(|(_, name)| (name, "1".to_owned())));
    if let Some(byte) = conditions.heap_byte {
        // glibc fills new memory with the complement, except for blocks from its cache of each thread.
        let tunables = env::var("GLIBC_TUNABLES").map_or(String::new(), |earlier| earlier + ":");
        variables.extend([
            ("MALLOC_PERTURB_", (!byte).to_string()),
            ("GLIBC_TUNABLES", tunables + "glibc.malloc.tcache_count=0"),
        ]);
    }
    let mut launch =
        Launch { timeout: conditions.timeout, earlier_files: conditions.earlier_files.clone(), ..launch.clone() };
    launch.recorder_settings.extend(variables.into_iter().map(|(name, value)| (name.to_owned(), value)));
    if conditions.has_own_process_ids {
        launch.command.splice(..0, OWN_PROCESS_IDS.map(String::from));
    }
    launch
}

/// A container may forbid it.
pub fn can_fix_addresses() -> bool {
    succeeds(&["setarch", "--addr-no-randomize"])
}

pub fn can_have_own_process_ids() -> bool {
    succeeds(&OWN_PROCESS_IDS)
}

fn succeeds(prefix: &[&str]) -> bool {
    let mut command = Command::new(prefix[0]);
    command
        .args(&prefix[1..])
        .arg("true")
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .is_ok_and(|it| it.success())
}
