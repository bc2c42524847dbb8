//! `results.json`: the files that a run wrote.

use crate::Error;
use crate::store::files::{self, Versioned};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    format: u32,
    /// By path, which is relative if the file is beneath the command's directory.
    pub files: BTreeMap<String, ResultFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResultFile {
    /// Of what the run wrote: the whole file, or only what it appended.
    pub digest: u64,
    /// Where the run's folder has that text. A large or binary file is not copied.
    pub copy: Option<PathBuf>,
    /// Whether the file did not exist before the run.
    pub is_new: bool,
    pub is_appended: bool,
    /// Whether several processes appended to it.
    pub is_shared: bool,
}

impl Versioned for Results {
    const FORMAT: u32 = 2;
}

impl Results {
    pub const FILE_NAME: &str = "results.json";

    /// A run that wrote no file has no list.
    pub fn read(run: &Path) -> Result<Self, Error> {
        Ok(files::read_findings(&run.join(Self::FILE_NAME))?.unwrap_or_default())
    }

    pub fn write(run: &Path, files: BTreeMap<String, ResultFile>) -> Result<(), Error> {
        files::write_json(&run.join(Self::FILE_NAME), &Self { format: Self::FORMAT, files })
    }
}

/// XXH3, which is part of the format.
pub fn digest_of(contents: &[u8]) -> u64 {
    xxh3_64(contents)
}
