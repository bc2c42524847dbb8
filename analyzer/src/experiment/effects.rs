//! What `racetrace confirm` found for each source and error, as kept in `effects.json` beside the runs.

use crate::Error;
use crate::compare::sources::{Caller, Confirmation, Effect, Source};
use crate::detect::defects::{Defect, DefectKind};
use crate::detect::races::Kind;
use crate::store::files::{self, Versioned};
use crate::store::settings::{Group, SettingKey};
use itertools::Itertools;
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
    setting: Option<SettingKey>,
    stacks: Vec<String>,
    #[serde(flatten)]
    confirmation: Confirmation,
    /// If only a replay shows it: the name of the run that was replayed, and the defect.
    replayed: Option<(String, Defect)>,
}

#[derive(Serialize, Deserialize)]
struct StoredConfirmation {
    kind: Kind,
    /// Format 1 has none, and its findings hold for any.
    setting: Option<SettingKey>,
    /// The digests of the call stacks that it is about, which a rebuild changes.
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
        Self { kind: defect.kind, setting: None, stacks: hexadecimal(defect.digests()), confirmation, replayed }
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

    pub fn of_defect(&self, defect: &Defect, setting: &SettingKey) -> Option<Confirmation> {
        let stacks = hexadecimal(defect.digests());
        let is_its =
            |it: &&StoredDefect| it.kind == defect.kind && it.stacks == stacks && holds_for(&it.setting, setting);
        self.errors.iter().find(is_its).map(|it| it.confirmation.clone())
    }

    /// The defects that only replays show, each with the name of the run that was replayed.
    pub fn of_replays(&self) -> impl Iterator<Item = (&str, &Defect)> {
        self.errors.iter().flat_map(|it| &it.replayed).map(|(run, defect)| (run.as_str(), defect))
    }

    /// Gives each caller its worst finding. `settings` are by run.
    pub fn attach(&self, sources: &mut [Source], settings: &[&Group]) {
        let settings_of = |callers: &[Caller]| {
            let all = callers.iter().flat_map(|caller| &caller.runs).map(|&run| settings[run]);
            Vec::from_iter(all.unique_by(|setting| setting.runs[0]))
        };
        for source in sources {
            let callers = Vec::from_iter(source.callers.iter().map(|caller| stacks([caller])));
            let entries = self.sources.iter().filter(|it| it.kind == source.kind);
            let is_joint = |entry: &&StoredConfirmation| callers.iter().filter(|it| entry.touches(it)).count() > 1;
            let (joint, own): (Vec<_>, Vec<_>) = entries.partition(is_joint);
            source.joint_confirmation = finding(&joint, &callers.concat(), &settings_of(&source.callers));
            for (caller, stacks) in source.callers.iter_mut().zip(&callers) {
                caller.confirmation = finding(&own, stacks, &settings_of(std::slice::from_ref(caller)));
            }
        }
    }
}

fn holds_for(stored: &Option<SettingKey>, setting: &SettingKey) -> bool {
    stored.as_ref().is_none_or(|it| it.matches(setting))
}

impl StoredConfirmation {
    /// Other helpers split a source into other callers, and an effect then belongs to the one that was forced.
    fn touches(&self, stacks: &[String]) -> bool {
        let forced = self.confirmation.forced_stack.map(|digest| hexadecimal([digest]));
        stacks.iter().any(|stack| forced.as_ref().unwrap_or(&self.stacks).contains(stack))
    }
}

/// `entries` have the worst first. That no effect showed says nothing of a setting or a call stack that later runs added.
fn finding(entries: &[&StoredConfirmation], stacks: &[String], settings: &[&Group]) -> Option<Confirmation> {
    let is_about =
        |entry: &StoredConfirmation, setting: &Group| holds_for(&entry.setting, &setting.key) && entry.touches(stacks);
    let worst = &entries.iter().find(|entry| settings.iter().any(|it| is_about(entry, it)))?.confirmation;
    // An earlier build has stacks of its own, which can no longer be tried.
    let has_all_stacks = settings.iter().any(|it| it.is_superseded)
        || stacks.iter().all(|stack| entries.iter().any(|entry| entry.stacks.contains(stack)));
    let has_all_settings =
        settings.iter().all(|it| it.is_superseded || entries.iter().any(|entry| is_about(entry, it)));
    (worst.effect != Effect::NoneSeen || has_all_stacks && has_all_settings).then(|| worst.clone())
}

/// Replaces the findings for one setting of the folder. A folder without any gets no file.
pub(crate) fn store(
    folder: &Path,
    setting: &SettingKey,
    sources: &[Source],
    mut errors: Vec<StoredDefect>,
) -> Result<(), Error> {
    let (mut kept, known) = (Effects::read(&[folder.to_owned()])?, stacks(sources.iter().flat_map(|it| &it.callers)));
    kept.sources.retain(|entry| entry.setting.as_ref().map_or(!entry.touches(&known), |it| !it.matches(setting)));
    kept.errors.retain(|entry| !holds_for(&entry.setting, setting));
    errors.iter_mut().for_each(|error| error.setting = Some(setting.clone()));
    errors.append(&mut kept.errors);
    let mut file = File { format: File::FORMAT, sources: kept.sources, errors };
    for source in sources {
        let own = source.callers.iter().filter_map(|caller| Some((stacks([caller]), caller.confirmation.clone()?)));
        let joint = source.joint_confirmation.clone().map(|found| (stacks(&source.callers), found));
        let entry = |(stacks, confirmation)| StoredConfirmation {
            kind: source.kind,
            setting: Some(setting.clone()),
            stacks,
            confirmation,
        };
        file.sources.extend(own.chain(joint).map(entry));
    }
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

fn stacks<'a>(callers: impl IntoIterator<Item = &'a Caller>) -> Vec<String> {
    hexadecimal(callers.into_iter().flat_map(|caller| &caller.digests).copied())
}

fn hexadecimal(digests: impl IntoIterator<Item = u64>) -> Vec<String> {
    digests.into_iter().map(|digest| format!("{digest:016x}")).collect()
}
