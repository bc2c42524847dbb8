//! `symbols.json`: what was resolved while the program and its sources were at hand.

use super::{Excerpt, Place};
use crate::store::files::{self, Versioned};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

const FILE_NAME: &str = "symbols.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    format: u32,
    /// By module identity and address.
    pub places: BTreeMap<String, BTreeMap<u64, Vec<Place>>>,
    /// By file and line.
    pub excerpts: BTreeMap<String, BTreeMap<u32, Excerpt>>,
}

impl Versioned for Stored {
    const FORMAT: u32 = 1;
}

impl Stored {
    pub fn new() -> Self {
        Self { format: Self::FORMAT, places: BTreeMap::new(), excerpts: BTreeMap::new() }
    }

    /// `None` if the file is missing, damaged or of another format; the modules can then stand in.
    pub fn read(run_folder: &Path) -> Option<Self> {
        files::read_json(&run_folder.join(FILE_NAME)).ok()
    }

    pub fn write(&self, run_folder: &Path) -> io::Result<()> {
        files::replace(&run_folder.join(FILE_NAME), &serde_json::to_vec(self)?)
    }
}
