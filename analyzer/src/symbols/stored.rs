//! `symbols.json`: what was resolved while the program and its sources were at hand.

use super::{Excerpt, Place};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const FILE_NAME: &str = "symbols.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    format: u32,
    /// By module identity and address.
    pub places: BTreeMap<String, BTreeMap<u64, Vec<Place>>>,
    /// By file and line.
    pub excerpts: BTreeMap<String, BTreeMap<u32, Excerpt>>,
}

impl Stored {
    pub fn new() -> Self {
        Self { format: FORMAT, places: BTreeMap::new(), excerpts: BTreeMap::new() }
    }

    /// `None` if the file is missing, damaged or of another format; the modules can then stand in.
    pub fn read(run_folder: &Path) -> Option<Self> {
        let stored: Self = serde_json::from_slice(&fs::read(run_folder.join(FILE_NAME)).ok()?).ok()?;
        (stored.format == FORMAT).then_some(stored)
    }

    pub fn write(&self, run_folder: &Path) -> io::Result<()> {
        // The umask narrows this, as for any other file of the run.
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(run_folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.persist(run_folder.join(FILE_NAME))?;
        Ok(())
    }
}
