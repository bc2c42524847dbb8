//! What control runs showed of a setting's output, as kept in each run's `outputs.json`.

use super::comparer::Comparer;
use super::difference::{DifferenceKind, OutputDifference};
use super::rules::Rules;
use super::streams::RunOutput;
use crate::Error;
use crate::compare::payloads::Datum;
use crate::store::files::{self, Versioned};
use crate::store::{RunFolder, RunInputs};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const FILE_NAME: &str = "outputs.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutputFindings {
    pub(crate) format: u32,
    /// How many control runs were made.
    pub controls: u32,
    /// The runs that share this number were settled together: any difference that is left between them counts.
    pub series: Option<u64>,
    /// What `--ignore` kept out of the controls.
    pub ignored: Vec<String>,
    pub rules: Rules,
    /// The digests of this run's streams that differ from another's only by timings or mixing, each with the other's.
    pub equivalents: BTreeMap<u64, u64>,
    /// With `--payloads`, the messages and collectives whose data are timings.
    pub timing_data: BTreeSet<Datum>,
    /// How a replay of this run differed from it, although it had the same clocks, random numbers and choices.
    pub unsteady: Vec<OutputDifference>,
}

/// One run's output, with what is known about it.
pub struct JudgedOutput {
    pub output: RunOutput,
    pub findings: OutputFindings,
}

impl Versioned for OutputFindings {
    const FORMAT: u32 = 2;
}

impl OutputFindings {
    pub fn read(run: &Path) -> Result<Self, Error> {
        Ok(files::read_findings(&run.join(FILE_NAME))?.unwrap_or_default())
    }

    pub fn write(self, run: &Path) -> Result<(), Error> {
        files::write_json(&run.join(FILE_NAME), &Self { format: Self::FORMAT, ..self })
    }
}

impl JudgedOutput {
    pub fn of(folder: &RunFolder) -> Result<Self, Error> {
        Self::ignoring(folder, &[])
    }

    pub fn ignoring(folder: &RunFolder, ignored: &[String]) -> Result<Self, Error> {
        let (mut output, mut findings) = (RunOutput::ignoring(folder, ignored)?, OutputFindings::read(&folder.path)?);
        findings.series.take_if(|_| findings.ignored.iter().any(|name| !ignored.contains(name)));
        findings.unsteady.retain(|it| !ignored.iter().any(|name| it.stream.is_named(name)));
        output.adopt(&findings.equivalents);
        Ok(Self { output, findings })
    }

    /// Leaves out what the controls of either run have shown to be timings.
    pub fn comparer(&self, other: &Self) -> Comparer {
        let mut rules = self.findings.rules.clone();
        rules.merge(&other.findings.rules);
        Comparer::new(&rules)
    }

    /// Whether a difference of this kind from `other` is known to be no timing and no mixing.
    pub fn is_sure_of(&self, kind: DifferenceKind, other: &Self) -> bool {
        let reads_no_clock = |it: &Self| {
            let folder = it.output.folder();
            folder.manifest.as_ref().is_ok_and(|it| it.records_inputs()) && !RunInputs::has_clocks_in(&folder.path)
        };
        self.findings.series.is_some() && self.findings.series == other.findings.series
            || !kind.may_be_mixing() && reads_no_clock(self) && reads_no_clock(other)
    }
}
