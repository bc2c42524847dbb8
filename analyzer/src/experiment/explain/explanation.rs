//! What `racetrace explain` found for a setting, as kept in the `causes.json` of the run that it replayed.

use crate::Error;
use crate::compare::outputs::OutputDifference;
use crate::store::files::{self, Versioned};
use crate::symbols::{CallPath, Place, Stack, Symbols};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

const FILE_NAME: &str = "causes.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub(super) format: u32,
    pub causes: Vec<Cause>,
    /// What was changed, or is not in the program, and made no difference.
    pub ruled_out: BTreeSet<CauseKind>,
    /// What the program uses and could not be held fixed, or was not reached.
    pub suspects: Vec<Cause>,
    /// How two runs differed although all that can be was held fixed.
    pub unsteadiness: Option<Change>,
    pub runs: u32,
    /// If not, the budget ran out or the command was interrupted.
    pub is_finished: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CauseKind {
    Race,
    Clock,
    Random,
    Threads,
    Addresses,
    Uninitialised,
    Files,
    Process,
    Reduction,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// The function that was called, and its call stack, if a line applies.
    pub call: String,
    pub stack: Option<CallPath>,
    pub file: Option<String>,
    /// The recorded run whose answers or readings were given.
    pub lender: Option<String>,
    /// What came of changing it alone.
    pub change: Option<Change>,
    /// Whether that came only of changing it together with other causes of its kind.
    pub is_joint: bool,
}

/// How a trial differs from the one in which everything was held fixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Output(OutputDifference),
    Ending { has_failed: bool },
    Data,
    Calls,
}

impl Versioned for Explanation {
    const FORMAT: u32 = 2;
}

impl Explanation {
    /// Whether its causes account for all that differs.
    pub fn is_conclusive(&self) -> bool {
        self.is_finished && self.causes.iter().all(|cause| cause.kind != CauseKind::Unknown)
    }

    pub fn read(run: &Path) -> Result<Option<Self>, Error> {
        files::read_findings(&run.join(FILE_NAME))
    }

    pub fn write(&self, run: &Path) -> Result<(), Error> {
        files::write_json(&run.join(FILE_NAME), &Self { format: Self::FORMAT, ..self.clone() })
    }
}

impl Cause {
    pub(super) fn new(kind: CauseKind) -> Self {
        Self { kind, call: String::new(), stack: None, file: None, lender: None, change: None, is_joint: false }
    }

    pub(super) fn at(kind: CauseKind, stack: &Stack, symbols: &Symbols) -> Self {
        Self { call: stack.call.clone(), stack: Some(symbols.path(stack)), ..Self::new(kind) }
    }

    pub fn place(&self) -> Option<&Place> {
        self.stack.as_ref().map(CallPath::own)
    }
}
