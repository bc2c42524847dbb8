//! The runs of a folder that an experiment can make again.

use crate::commands::analyze;
use crate::view::text;
use anyhow::Result;
use racetrace_analyzer::Error;
use racetrace_analyzer::pipeline::{Analysis, Options};
use racetrace_analyzer::store::{RunFolder, find_runs, settings};
use std::path::{Path, PathBuf};

pub struct ReplayableRuns {
    folder: PathBuf,
    /// The names of those that were made before the program or a file that it names was changed.
    pub superseded: Vec<String>,
    /// For each setting of the other runs, its position among all of the folder.
    pub setting_numbers: Vec<usize>,
}

impl ReplayableRuns {
    pub fn find(folder: &Path) -> Result<Self> {
        let runs = find_runs(folder)?;
        if runs.iter().all(|run| !run.provenance.has_calls()) {
            return Err(Error::OnlyAGraph { path: runs[0].path.clone() }.into());
        }
        let mut own = Self { folder: folder.to_owned(), superseded: Vec::new(), setting_numbers: Vec::new() };
        for (number, group) in settings::group(&runs, false).into_iter().enumerate() {
            if group.is_superseded {
                own.superseded.extend(group.runs.iter().map(|&run| runs[run].name.clone()));
            } else {
                own.setting_numbers.push(number);
            }
        }
        if let Some(first) = own.superseded.first() {
            text::warn(format_args!(
                "leaving out {} from before the program or its input was changed, such as {first}",
                text::counted(own.superseded.len(), "run")
            ));
        }
        Ok(own)
    }

    /// With all that experiments have stored so far.
    pub fn analysis(&self, options: &Options) -> Result<Analysis> {
        let mut runs: Vec<RunFolder> = find_runs(&self.folder)?;
        runs.retain(|run| !self.superseded.contains(&run.name));
        analyze::staged(&self.folder, &runs, options, &mut [])
    }
}
