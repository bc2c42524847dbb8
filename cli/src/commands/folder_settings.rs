//! The settings of the folder of an experiment, of which those from before a rebuild or an edit cannot be replayed.

use crate::commands::analyze;
use crate::launch::recorded_jobs::Outdated;
use crate::view::text;
use anyhow::Result;
use racetrace_analyzer::Error;
use racetrace_analyzer::pipeline::{Analysis, Options};
use racetrace_analyzer::store::settings::{self, Group};
use racetrace_analyzer::store::{RunFolder, find_runs};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct FolderSettings {
    folder: PathBuf,
    runs: Vec<RunFolder>,
    groups: Vec<Group>,
    outdated: BTreeMap<usize, Outdated>,
}

impl FolderSettings {
    pub fn find(folder: &Path) -> Result<Self> {
        let runs = find_runs(folder)?;
        if runs.iter().all(|run| !run.provenance.has_calls()) {
            return Err(Error::OnlyAGraph { path: runs[0].path.clone() }.into());
        }
        Ok(Self { folder: folder.to_owned(), groups: settings::group(&runs, false), runs, outdated: BTreeMap::new() })
    }

    /// Their positions in an analysis of the whole folder.
    pub fn numbers(&self) -> Vec<usize> {
        (0..self.groups.len()).collect()
    }

    /// Of these settings, with all that experiments have stored so far.
    pub fn analysis(&self, numbers: &[usize], options: &Options) -> Result<Analysis> {
        let mut positions = Vec::from_iter(numbers.iter().flat_map(|&number| &self.groups[number].runs));
        positions.sort_unstable();
        let runs = Vec::from_iter(positions.into_iter().map(|&run| self.runs[run].clone()));
        analyze::staged(&self.folder, &runs, options, &mut [])
    }

    /// Takes the result of the work on a setting, which is `None` if the setting is outdated.
    pub fn unless_outdated<T>(&mut self, number: usize, result: Result<T>) -> Result<Option<T>> {
        result.map(Some).or_else(|error| {
            self.outdated.insert(number, error.downcast()?);
            Ok(None)
        })
    }

    pub fn is_outdated(&self, number: usize) -> bool {
        self.outdated.contains_key(&number)
    }

    /// The numbers of the others. It is an error if nothing shows that any run is of the program as it is now.
    pub fn current(&mut self, any_was_replayed: bool) -> Result<Vec<usize>> {
        let current = Vec::from_iter(self.numbers().into_iter().filter(|&number| !self.is_outdated(number)));
        let mut left_out: Vec<usize> = Vec::new();
        for (number, outdated) in std::mem::take(&mut self.outdated) {
            if current.is_empty() || !any_was_replayed && !self.groups[number].is_superseded {
                return Err(outdated.into());
            }
            left_out.extend(&self.groups[number].runs);
        }
        if let Some(&first) = left_out.first() {
            let (count, first) = (text::counted(left_out.len(), "run"), &self.runs[first]);
            text::warn(format_args!("leaving out {count} of another build or input, such as {}", first.name));
        }
        Ok(current)
    }
}
