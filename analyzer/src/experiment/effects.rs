//! What `racetrace confirm` found for each source and error, as kept in `effects.json` beside the runs.

use crate::Error;
use crate::compare::sources::{Confirmation, Effect, Source};
use crate::detect::defects::{Defect, DefectKind};
use crate::detect::races::Kind;
use crate::store::files::{self, Versioned};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "effects.json";

#[derive(Serialize, Deserialize)]
struct File {
    format: u32,
    sources: Vec<StoredConfirmation>,
    #[serde(default)]
    errors: Vec<StoredDefect>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredDefect {
    kind: DefectKind,
    stacks: Vec<String>,
    #[serde(flatten)]
    confirmation: Confirmation,
    /// If only a replay shows it: the name of the run that was replayed, and the defect.
    replayed: Option<(String, Defect)>,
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
pub(crate) struct Effects {
    sources: Vec<StoredConfirmation>,
    errors: Vec<StoredDefect>,
}

impl Versioned for File {
    const FORMAT: u32 = 2;
}

impl StoredDefect {
    pub fn new(defect: &Defect, confirmation: Confirmation, replayed: Option<String>) -> Self {
        let replayed = replayed.map(|run| (run, defect.clone()));
        Self { kind: defect.kind, stacks: hexadecimal(defect.digests()), confirmation, replayed }
    }
}

impl Effects {
    pub fn read(folders: &[PathBuf]) -> Result<Self, Error> {
        let mut all = Self::default();
        for folder in folders {
            let Some(mut file) = files::read_findings::<File>(&folder.join(FILE_NAME))? else { continue };
            file.witnesses().for_each(|path| *path = folder.join(&path));
            all.sources.append(&mut file.sources);
            all.errors.append(&mut file.errors);
        }
        all.sources.sort_by_key(|entry| entry.confirmation.effect);
        all.errors.sort_by_key(|entry| entry.confirmation.effect);
        Ok(all)
    }

    pub fn of_defect(&self, defect: &Defect) -> Option<Confirmation> {
        let stacks = hexadecimal(defect.digests());
        self.errors.iter().find(|it| it.kind == defect.kind && it.stacks == stacks).map(|it| it.confirmation.clone())
    }

    /// The defects that only replays show, each with the name of the run that was replayed.
    pub fn of_replays(&self) -> impl Iterator<Item = (&str, &Defect)> {
        self.errors.iter().flat_map(|it| &it.replayed).map(|(run, defect)| (run.as_str(), defect))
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
                self.sources.iter().filter(|it| it.kind == source.kind).find(fits).map(|it| it.confirmation.clone());
        }
        sort(sources);
    }
}

/// A source that was never tried may be harmful, so it comes before those that showed no effect.
pub fn sort(sources: &mut [Source]) {
    sources
        .sort_by_key(|source| source.confirmation.as_ref().map_or((Effect::NoneSeen, false), |it| (it.effect, true)));
}

/// Replaces the folder's findings. A folder without any gets no file.
pub(crate) fn store(folder: &Path, sources: &[Source], errors: Vec<StoredDefect>) -> Result<(), Error> {
    let entry = |source: &Source| {
        Some(StoredConfirmation {
            kind: source.kind,
            stacks: stacks(source),
            confirmation: source.confirmation.clone()?,
        })
    };
    let mut file = File { format: File::FORMAT, sources: sources.iter().filter_map(entry).collect(), errors };
    file.witnesses().for_each(|path| *path = path.strip_prefix(folder).unwrap_or(path).to_owned());
    if file.sources.is_empty() && file.errors.is_empty() {
        Ok(())
    } else {
        files::write_json(&folder.join(FILE_NAME), &file)
    }
}

impl File {
    fn witnesses(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let sources = self.sources.iter_mut().map(|it| &mut it.confirmation);
        sources.chain(self.errors.iter_mut().map(|it| &mut it.confirmation)).flat_map(|it| &mut it.witness)
    }
}

fn stacks(source: &Source) -> Vec<String> {
    hexadecimal(source.digests.iter().copied())
}

fn hexadecimal(digests: impl IntoIterator<Item = u64>) -> Vec<String> {
    digests.into_iter().map(|digest| format!("{digest:016x}")).collect()
}
