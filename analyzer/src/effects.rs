//! What `racetrace confirm` found for each source, as kept in `effects.json` beside the runs.

use crate::races::Kind;
use crate::{Error, Source};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "effects.json";

/// From the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Fails,
    ChangesOutput,
    ChangesData,
    NoneSeen,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub effect: Effect,
    /// How many other answers were forced and given.
    pub alternatives: u32,
    /// What was forced and what came of it, a sentence each.
    pub account: Vec<String>,
    /// The run that shows the effect. In the file, its path is relative to the folder of runs.
    pub witness: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    kind: Kind,
    /// The digests of the source's call stacks, which a rebuild changes.
    stacks: Vec<String>,
    #[serde(flatten)]
    finding: Finding,
}

impl Effect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fails => "fails",
            Self::ChangesOutput => "changes-output",
            Self::ChangesData => "changes-data",
            Self::NoneSeen => "none-seen",
        }
    }
}

/// Gives each source its stored finding, and puts the worst first.
pub(crate) fn attach(folder: &Path, sources: &mut [Source]) {
    let entries: Vec<Entry> =
        fs::read(folder.join(FILE_NAME)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    for source in sources.iter_mut() {
        // That no effect showed says nothing of a call stack that later runs added.
        let stacks = stacks(source);
        let fits = |entry: &&Entry| match entry.finding.effect {
            Effect::NoneSeen => stacks.iter().all(|stack| entry.stacks.contains(stack)),
            _ => stacks.iter().any(|stack| entry.stacks.contains(stack)),
        };
        source.finding = entries.iter().filter(|entry| entry.kind == source.kind).find(fits).map(|entry| Finding {
            witness: entry.finding.witness.as_ref().map(|witness| folder.join(witness)),
            ..entry.finding.clone()
        });
    }
    sort(sources);
}

/// A source that was never tried may be harmful, so it comes before those that showed no effect.
pub fn sort(sources: &mut [Source]) {
    sources.sort_by_key(|source| source.finding.as_ref().map_or((Effect::NoneSeen, false), |it| (it.effect, true)));
}

/// Replaces the folder's findings by those of `sources`.
pub fn store(folder: &Path, sources: &[Source]) -> Result<(), Error> {
    let entry = |source: &Source| {
        let mut finding = source.finding.clone()?;
        finding.witness = finding.witness.map(|path| path.strip_prefix(folder).unwrap_or(&path).to_owned());
        Some(Entry { kind: source.kind, stacks: stacks(source), finding })
    };
    let (entries, path): (Vec<Entry>, _) = (sources.iter().filter_map(entry).collect(), folder.join(FILE_NAME));
    let write = || -> io::Result<()> {
        let mut draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(&serde_json::to_vec_pretty(&entries)?)?;
        draft.persist(&path)?;
        Ok(())
    };
    write().map_err(|cause| Error::Unwritable { path: path.clone(), cause })
}

fn stacks(source: &Source) -> Vec<String> {
    source.digests.iter().map(|digest| format!("{digest:016x}")).collect()
}
