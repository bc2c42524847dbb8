//! The environment that brings the recorder into every rank, on this node and on others.

use super::RunFolder;
use super::unpack::{LIBRARY, place, unpack};
use anyhow::Result;
use racetrace_recorder::RUN_VARIABLE;
use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The variables to add to this process's own.
pub fn recorder_environment(
    run: &RunFolder,
    settings: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, OsString>> {
    let place = place(run)?;
    let library = unpack(&place, "librecorder", "so", LIBRARY)?;
    let mut variables: BTreeMap<_, _> = settings.iter().map(|(name, value)| (name.clone(), value.into())).collect();
    variables.extend([
        (RUN_VARIABLE.to_owned(), run.path().into()),
        // First in the list, or another tool's MPI functions would hide the calls.
        prepend("LD_PRELOAD", library, ":"),
        // AddressSanitizer otherwise refuses to start behind any preloaded library.
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0", ":"),
    ]);
    let names: Vec<_> = variables.keys().map(String::as_str).collect();
    let forwarding = open_mpi_forwarding(&place, &names)?;
    variables.extend(forwarding);
    Ok(variables)
}

/// MPICH and Slurm pass the whole environment to other nodes; Open MPI passes only what it is
/// told to. `mca_base_env_list` would tell it, but makes Open MPI 4 refuse a command that has `-x`.
fn open_mpi_forwarding(place: &Path, names: &[&str]) -> Result<[(String, OsString); 1]> {
    let options: String = names.iter().map(|name| format!("-x {name}\n")).collect();
    let file = unpack(place, "forward", "conf", options.as_bytes())?;
    Ok([prepend("OMPI_MCA_mca_base_envar_file_prefix", file, ",")])
}

/// Puts `item` at the front of the list that the variable holds, unless it is already there.
fn prepend(name: &str, item: impl AsRef<OsStr>, separator: &str) -> (String, OsString) {
    let (item, list) = (item.as_ref(), env::var_os(name).unwrap_or_default());
    let value = if list.is_empty() {
        item.to_owned()
    } else if list.as_bytes().starts_with(item.as_bytes()) {
        list
    } else {
        [item, &list].join(OsStr::new(separator))
    };
    (name.to_owned(), value)
}
