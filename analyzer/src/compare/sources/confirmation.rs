//! What `racetrace confirm` found out about a source.

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// From the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Effect {
    Fails,
    ChangesOutput,
    ChangesData,
    NoneSeen,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    pub effect: Effect,
    /// How many other answers were forced and given.
    pub alternatives: u32,
    /// What was forced and what came of it, a sentence each.
    pub account: Vec<String>,
    /// The run that shows the effect. In the file, its path is relative to the folder of runs.
    pub witness: Option<PathBuf>,
    /// The digest of the call stack at which the witness got its other answer.
    #[serde(default)]
    pub forced_stack: Option<u64>,
}

impl Confirmation {
    /// Whether it is worse than a later one, which rests on fewer alternatives.
    pub fn outweighs(&self, later: &Self) -> bool {
        self.effect < later.effect && later.alternatives < self.alternatives
    }
}
