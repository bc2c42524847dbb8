//! What `racetrace confirm` found for each source, as kept in `effects.json` beside the runs.

use crate::Error;
use crate::compare::sources::{Confirmation, Effect, Source};
use crate::detect::races::Kind;
use crate::store::files::{self, Versioned};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "effects.json";

#[derive(Serialize, Deserialize)]
struct File {
    format: u32,
    sources: Vec<StoredConfirmation>,
}

#[derive(Serialize, Deserialize)]
struct StoredConfirmation {
    kind: Kind,
    /// The digests of the source's call stacks, which a rebuild changes.
    stacks: Vec<String>,
    #[serde(flatten)]
    confirmation: Confirmation,
}

/// The stored findings of some folders.
#[derive(Default)]
pub(crate) struct Effects(Vec<StoredConfirmation>);

impl Versioned for File {
    const FORMAT: u32 = 1;
}

impl Effects {
    pub fn read(folders: &[PathBuf]) -> Result<Self, Error> {
        let mut entries = Vec::new();
        for folder in folders {
            let Some(File { sources: mut own, .. }) = files::read_findings(&folder.join(FILE_NAME))? else { continue };
            own.iter_mut().flat_map(|entry| &mut entry.confirmation.witness).for_each(|it| *it = folder.join(&it));
            entries.append(&mut own);
        }
        entries.sort_by_key(|entry| entry.confirmation.effect);
        Ok(Self(entries))
    }

    /// Gives each source its worst finding, and puts the worst source first.
    pub fn attach(&self, sources: &mut [Source]) {
        for source in sources.iter_mut() {
            // That no effect showed says nothing of a call stack that later runs added.
            let stacks = stacks(source);
            let fits = |entry: &&StoredConfirmation| match entry.confirmation.effect {
                Effect::NoneSeen => stacks.iter().all(|stack| entry.stacks.contains(stack)),
                _ => stacks.iter().any(|stack| entry.stacks.contains(stack)),
            };
            source.confirmation =
                self.0.iter().filter(|it| it.kind == source.kind).find(fits).map(|it| it.confirmation.clone());
        }
        sort(sources);
    }
}

/// A source that was never tried may be harmful, so it comes before those that showed no effect.
pub fn sort(sources: &mut [Source]) {
    sources
        .sort_by_key(|source| source.confirmation.as_ref().map_or((Effect::NoneSeen, false), |it| (it.effect, true)));
}

/// Replaces the folder's findings by those of `sources`.
pub fn store(folder: &Path, sources: &[Source]) -> Result<(), Error> {
    let entry = |source: &Source| {
        let mut confirmation = source.confirmation.clone()?;
        confirmation.witness = confirmation.witness.map(|path| path.strip_prefix(folder).unwrap_or(&path).to_owned());
        Some(StoredConfirmation { kind: source.kind, stacks: stacks(source), confirmation })
    };
    let file = File { format: File::FORMAT, sources: sources.iter().filter_map(entry).collect() };
    files::write_json(&folder.join(FILE_NAME), &file)
}

fn stacks(source: &Source) -> Vec<String> {
    source.digests.iter().map(|digest| format!("{digest:016x}")).collect()
}
