//! What controls showed of a run's polls, as kept in its `polls.json`.

use crate::Error;
use crate::store::files::{self, Versioned};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const FILE_NAME: &str = "polls.json";

/// What the program did when a poll failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reaction {
    /// It tried again, and nothing else came of it.
    Retries,
    /// It gave up at some failure, or took another path after the success.
    GoesOn,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PollFindings {
    format: u32,
    /// By the digest of the poll's call stack, in hexadecimal.
    polls: BTreeMap<String, Reaction>,
    /// Those that were tried again with no other call between.
    #[serde(default)]
    lone_loops: BTreeSet<String>,
}

impl Versioned for PollFindings {
    const FORMAT: u32 = 2;
}

impl PollFindings {
    pub fn read(run: &Path) -> Result<Self, Error> {
        Ok(files::read_findings(&run.join(FILE_NAME))?.unwrap_or_default())
    }

    pub fn reaction(&self, stack_digest: u64) -> Option<Reaction> {
        self.polls.get(&key(stack_digest)).copied()
    }

    pub fn is_lone_loop(&self, stack_digest: u64) -> bool {
        self.reaction(stack_digest) == Some(Reaction::Retries) && self.lone_loops.contains(&key(stack_digest))
    }

    pub fn add_to(run: &Path, reactions: &BTreeMap<u64, Reaction>, lone_loops: &[u64]) -> Result<(), Error> {
        let mut findings = Self { format: Self::FORMAT, ..Self::read(run)? };
        findings.polls.extend(reactions.iter().map(|(&digest, &reaction)| (key(digest), reaction)));
        findings.lone_loops.extend(lone_loops.iter().map(|&digest| key(digest)));
        files::write_json(&run.join(FILE_NAME), &findings)
    }
}

fn key(digest: u64) -> String {
    format!("{digest:016x}")
}
