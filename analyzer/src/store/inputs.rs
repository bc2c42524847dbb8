//! What the processes of a run asked of the world, as kept in its `inputs` folder.

use crate::Error;
use racetrace_trace::{INPUTS_FOLDER, InputKind, InputSite, Inputs, PREAMBLE_BYTES, read_inputs};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// By the name of each process's file.
#[derive(Clone, Debug, Default)]
pub struct RunInputs(pub BTreeMap<String, Inputs>);

impl RunInputs {
    pub fn read(run: &Path) -> Result<Self, Error> {
        let read = |path: PathBuf| {
            Ok((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), read_inputs(&path)?))
        };
        paths(run).into_par_iter().map(read).collect::<Result<_, Error>>().map(Self)
    }

    /// As [`Self::has_clocks`], but reads only as far as it must. A damaged file may have had some.
    pub fn has_clocks_in(run: &Path) -> bool {
        paths(run).iter().any(|path| read_inputs(path).ok().is_none_or(|inputs| inputs.sites.iter().any(is_clock)))
    }

    pub fn has_clocks(&self) -> bool {
        self.0.values().flat_map(|inputs| &inputs.sites).any(is_clock)
    }

    /// Whether every reading of a clock is there, and none was only counted.
    pub fn is_exact(&self) -> bool {
        self.0.values().flat_map(|inputs| &inputs.sites).all(|site| site.readings.skips.is_empty())
    }

    /// Each site, with the inputs of its process.
    pub fn sites(&self) -> impl Iterator<Item = (&Inputs, &InputSite)> {
        self.0.values().flat_map(|inputs| inputs.sites.iter().map(move |site| (inputs, site)))
    }
}

fn is_clock(site: &InputSite) -> bool {
    matches!(site.kind, InputKind::Clock(_))
}

/// A process that was killed as it made its file leaves no more than the preamble.
fn paths(run: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(run.join(INPUTS_FOLDER)).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.metadata().is_ok_and(|it| it.len() > PREAMBLE_BYTES as u64))
        .map(|entry| entry.path())
        .collect()
}
