//! The environment that brings the recorder into every rank, on this node and on others.

use super::NewRun;
use super::unpack::unpack;
use crate::launch::slurm;
use anyhow::{Context, Result};
use racetrace_recorder::RUN_VARIABLE;
use racetrace_recorder::files::JOURNAL_VARIABLE;
use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::{NamedTempFile, TempPath};

/// The setting that holds the command of Open MPI's daemon, and its default, in versions 4 and 5.
const DAEMONS: [(&str, &str); 2] = [("OMPI_MCA_orte_launch_agent", "orted"), ("PRTE_MCA_prte_launch_agent", "prted")];

pub struct Environment {
    /// Where the recorder was unpacked.
    place: PathBuf,
    variables: BTreeMap<String, OsString>,
}

impl Environment {
    pub fn new(run: &NewRun, settings: &BTreeMap<String, String>) -> Result<Self> {
        let mut variables: BTreeMap<_, _> = settings.iter().map(|(name, value)| (name.clone(), value.into())).collect();
        variables.insert(RUN_VARIABLE.to_owned(), run.path().into());
        Self::preloading(&run.private_folder(), variables)
    }

    /// For a command that is not recorded, but whose changes to files go into `journal`.
    pub fn unrecorded(journal: &Path) -> Result<Self> {
        Self::preloading(&journal.with_file_name(""), [(JOURNAL_VARIABLE.to_owned(), journal.into())].into())
    }

    fn preloading(beside_runs: &Path, mut variables: BTreeMap<String, OsString>) -> Result<Self> {
        let library = unpack(beside_runs)?;
        let place = library.with_file_name("");
        variables.extend([
            // First in the list, or another tool's MPI functions would hide the calls.
            prepend("LD_PRELOAD", library),
            // AddressSanitizer otherwise refuses to start behind any preloaded library.
            prepend("ASAN_OPTIONS", "verify_asan_link_order=0"),
        ]);
        Ok(Self { place, variables })
    }

    /// The folder of the recorder and of the forwarding script, which every node must see.
    pub fn place(&self) -> &Path {
        &self.place
    }

    pub fn apply(&self, command: &mut Command) {
        command.envs(&self.variables);
    }

    /// MPICH passes the environment on to other nodes, and Slurm unless it was told otherwise. Open MPI does not. Its two ways
    /// of naming variables, `-x` and `mca_base_env_list`, exclude each other, and the user may need
    /// either. So its daemons start through a script that sets them, and their ranks inherit.
    ///
    /// The script lasts as long as the returned path.
    pub fn forward(&self, command: &mut Command) -> Result<TempPath> {
        slurm::export(command, self.variables.keys().map(String::as_str).chain(DAEMONS.map(|it| it.0)));
        let text = self.script()?;
        let write = || {
            let mut script = NamedTempFile::with_prefix_in("forward-", &self.place)?;
            script.write_all(&text).map(|()| script.into_temp_path())
        };
        let script = write().with_context(|| format!("cannot write in {}", self.place.display()))?;
        for (setting, default) in DAEMONS {
            let daemon = env::var_os(setting).unwrap_or(default.into());
            command.env(setting, ["/bin/sh".as_ref(), script.as_os_str(), &daemon].join(OsStr::new(" ")));
        }
        Ok(script)
    }

    fn script(&self) -> Result<Vec<u8>> {
        let mut script = Vec::new();
        for (name, value) in &self.variables {
            let quoted = shlex::bytes::try_quote(value.as_bytes())?;
            script.extend([b"export ", name.as_bytes(), b"=", &quoted].concat());
            if name == "LD_PRELOAD" {
                // The other node may preload libraries of its own.
                script.extend(br#""${LD_PRELOAD:+:$LD_PRELOAD}""#);
            }
            script.push(b'\n');
        }
        script.extend(b"exec \"$@\"\n");
        Ok(script)
    }
}

/// Puts `item` at the front of the colon-separated list in the variable, unless it is already there.
fn prepend(name: &str, item: impl AsRef<OsStr>) -> (String, OsString) {
    let (item, list) = (item.as_ref(), env::var_os(name).unwrap_or_default());
    let value = if list.is_empty() {
        item.to_owned()
    } else if list.as_bytes().starts_with(item.as_bytes()) {
        list
    } else {
        [item, &list].join(OsStr::new(":"))
    };
    (name.to_owned(), value)
}
