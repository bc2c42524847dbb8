//! Which setting of one folder is held against which of the other.

use crate::store::RunFolder;
use crate::store::settings::{self, Group};
use std::collections::{BTreeMap, BTreeSet};

/// The conditions of one setting's runs.
#[derive(Clone, Debug)]
pub struct Conditions {
    pub group: Group,
    /// The ranks of each job.
    pub sizes: Vec<u32>,
    pub builds: BTreeSet<u64>,
    pub hosts: BTreeSet<String>,
    pub library: Option<String>,
    /// By name, the digests of the files that it only reads.
    pub inputs: BTreeMap<String, String>,
    /// The options of the recorder, each of which costs time.
    pub(super) options: BTreeSet<String>,
}

impl Conditions {
    pub(super) fn of_all(folders: &[RunFolder]) -> Vec<Self> {
        settings::group(folders, false).into_iter().map(|group| Self::of(group, folders)).collect()
    }

    fn of(group: Group, folders: &[RunFolder]) -> Self {
        let runs = || group.runs.iter().map(|&run| &folders[run]);
        let manifests = || runs().flat_map(|run| &run.manifest);
        // A run that was cut short or is damaged may lack some.
        let (most, mut headers) = (runs().map(|run| run.traces.len()).max().unwrap_or(0), Vec::new());
        for run in runs().rev() {
            if headers.len() < most {
                headers = std::cmp::max_by_key(run.headers(), headers, Vec::len);
            }
        }
        let mut inputs = manifests().next().map(|manifest| manifest.inputs.clone()).unwrap_or_default();
        inputs.retain(|name, _| !manifests().any(|manifest| manifest.written.contains(name)));
        Self {
            sizes: headers.iter().filter(|header| header.rank.0 == 0).map(|header| header.world_size).collect(),
            builds: headers.iter().map(|header| header.build).collect(),
            hosts: headers.iter().map(|header| header.host.clone()).collect(),
            library: headers.first().map(|header| header.library.clone()),
            inputs,
            options: manifests().flat_map(|manifest| manifest.recorder_settings.keys().cloned()).collect(),
            group,
        }
    }
}

/// The pairs in the later folder's order, and what is left of each side.
pub(super) fn pair(mut left: [Vec<Conditions>; 2]) -> (Vec<[Conditions; 2]>, [Vec<Conditions>; 2]) {
    let lone = left.each_ref().map(|settings| settings.len() == 1);
    // Which of the parameters, the command, the ranks and the inputs must agree.
    let steps = [
        Some([true, true, true, true]),
        Some([true, true, true, false]),
        Some([true, false, true, true]),
        Some([true, false, true, false]),
        Some([false, true, true, false]),
        Some([true, false, false, false]),
        lone.contains(&true)
            .then_some([false, false, true, false])
            .filter(|_| left.iter().any(|it| lacks_parameters(it))),
        (lone == [true; 2]).then_some([false; 4]),
    ];
    let mut pairs = Vec::new();
    for needed in steps.into_iter().flatten() {
        let fit = |a: &Conditions, b: &Conditions| {
            let (ours, theirs) = (&a.group, &b.group);
            let equal = [
                ours.parameters == theirs.parameters,
                ours.command == theirs.command,
                a.sizes == b.sizes,
                a.inputs == b.inputs,
            ];
            // A parameter with another value is another case, even if the command does not show it.
            let clash =
                ours.parameters.iter().any(|(name, value)| theirs.parameters.get(name).is_some_and(|it| it != value));
            needed.iter().zip(equal).all(|(needed, equal)| equal || !needed) && (!clash || lone == [true; 2])
        };
        // From the end: of several builds in one folder, the latest counts.
        for later in (0..left[1].len()).rev() {
            if let Some(earlier) = left[0].iter().rposition(|earlier| fit(earlier, &left[1][later])) {
                pairs.push([left[0].remove(earlier), left[1].remove(later)]);
            }
        }
    }
    pairs.sort_by_key(|[_, later]| later.group.runs[0]);
    (pairs, left)
}

fn lacks_parameters(settings: &[Conditions]) -> bool {
    settings.iter().all(|setting| setting.group.parameters.is_empty())
}
