//! Tells when a trial is not of the job that was recorded, and so says nothing about it.

use crate::launch::rerun;
use crate::view::text;
use anyhow::{Result, ensure};
use racetrace_analyzer::store::{Exit, RunFolder};
use racetrace_trace::Header;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
#[error("the program has been rebuilt, or its input edited, since {} was recorded; record it again", .0.display())]
pub struct Outdated(PathBuf);

pub struct RecordedJobs {
    run: RunFolder,
    builds: BTreeSet<u64>,
    sizes: Vec<u32>,
}

impl RecordedJobs {
    pub fn of(run: &RunFolder) -> Self {
        let headers = run.headers();
        let builds = headers.iter().map(|header| header.build).collect();
        Self { run: run.clone(), builds, sizes: run.job_headers().map(|header| header.world_size).collect() }
    }

    pub fn has_other_build(&self, header: &Header) -> bool {
        !self.builds.is_empty() && !self.builds.contains(&header.build)
    }

    pub fn require_like(&self, trial: &RunFolder, inputs: &BTreeMap<String, String>) -> Result<()> {
        // A trial may get further than a run that failed.
        let mut traces = trial.jobs().take(self.sizes.len()).flatten();
        let is_rebuilt = traces.any(|name| trial.header(name).is_some_and(|it| self.has_other_build(&it)));
        // Such a run may also have left alone a file that others write.
        let mut manifest = self.run.manifest.iter().filter(|it| it.exit == Exit::Code(0));
        let is_edited = manifest.any(|it| {
            let mut read = it.inputs.iter().filter(|(name, _)| !it.written.contains(*name));
            read.any(|(name, digest)| inputs.get(name).is_some_and(|now| now != digest))
        });
        ensure!(!is_rebuilt && !is_edited, Outdated(self.run.path.clone()));

        let Some((first, recorded)) = trial.job_headers().next().zip(self.sizes.first()) else { return Ok(()) };
        ensure!(
            self.sizes.contains(&first.world_size),
            "cannot replay {} here: the job has {} where the recording has {recorded}{}",
            self.run.path.display(),
            text::counted(first.world_size, "rank"),
            rerun::allocation_advice(&self.run).map(|advice| format!("; {advice}")).unwrap_or_default()
        );
        Ok(())
    }
}
