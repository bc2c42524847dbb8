//! Names a setting in stored findings, which hold only for the setting in which they were made.

use crate::store::{Manifest, digest_of};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SettingKey {
    /// A digest of the parameters, the command, its preparation and standard input, the builds and the sizes of the jobs.
    launch: String,
    /// The digests of the files that it reads. Which named files those are depends on the runs that are at hand.
    inputs: BTreeMap<String, String>,
}

impl SettingKey {
    pub(super) fn of(
        manifest: Option<&Manifest>,
        inputs: &BTreeMap<&str, &str>,
        builds: &BTreeSet<(u64, u32)>,
    ) -> Self {
        let launch = manifest.map(|it| {
            let unlisted =
                if it.lists_inputs() { inputs.get(Manifest::STANDARD_INPUT).copied() } else { Some(&*it.scripts) };
            (&it.parameters, &it.command, &it.prepare, unlisted)
        });
        let digest = digest_of(&serde_json::to_vec(&(launch, builds)).unwrap_or_default());
        let inputs = inputs.iter().map(|(&name, &digest)| (name.to_owned(), digest.to_owned()));
        Self { launch: format!("{digest:016x}"), inputs: inputs.collect() }
    }

    pub fn matches(&self, other: &Self) -> bool {
        let agrees = |(name, digest)| other.inputs.get::<String>(name).is_none_or(|it| it == digest);
        self.launch == other.launch && self.inputs.iter().all(agrees)
    }
}
