//! The rules of the layout. Each function describes the breaches that it finds.

use crate::modules::{ModulePath, Modules};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Stands for the items that a folder's `mod.rs` defines itself.
const OWN_ITEMS: &str = "mod.rs";

/// For each file or folder of one folder: the siblings that it uses, each with an example.
type Siblings = BTreeMap<String, BTreeMap<String, String>>;

/// `layers` lists every top-level module, the lowest first.
pub fn layer_breaches(modules: &Modules, layers: &[&str]) -> Vec<String> {
    let present: BTreeSet<&str> = modules.0.keys().filter_map(|module| Some(module.first()?.as_str())).collect();
    let declared: BTreeSet<&str> = layers.iter().copied().collect();
    let undeclared = present.difference(&declared).map(|name| format!("{name} is in no layer"));
    let missing = declared.difference(&present).map(|name| format!("the layer {name} does not exist"));
    let level = |module: &ModulePath| layers.iter().position(|&layer| module.first().is_some_and(|it| it == layer));
    let upward =
        modules.uses().into_iter().filter(|(user, used, _)| level(user).is_some() && level(user) < level(used));
    let upward =
        upward.map(|(user, used, name)| format!("{} uses {name} of the higher layer {}", user.join("/"), used[0]));
    undeclared.chain(missing).chain(upward).collect()
}

/// With `counts_parents`, a `mod.rs` may not both use a file of its folder and define something that the file uses.
pub fn circles(modules: &Modules, counts_parents: bool) -> Vec<String> {
    let mut folders: BTreeMap<ModulePath, Siblings> = BTreeMap::new();
    for (user, used, name) in modules.uses() {
        let depth = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
        if counts_parents || user.len().min(used.len()) > depth {
            let [from, to] = [&user, &used].map(|module| module.get(depth).cloned().unwrap_or(OWN_ITEMS.to_owned()));
            let example = format!("{} uses {name} of {}", user.join("/"), used.join("/"));
            folders.entry(user[..depth].to_vec()).or_default().entry(from).or_default().insert(to, example);
        }
    }
    let all =
        folders.values().flat_map(|siblings| siblings.keys().filter_map(|start| shortest_circle(siblings, start)));
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

fn shortest_circle(siblings: &Siblings, start: &String) -> Option<String> {
    let (mut pending, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((last, way)) = pending.pop_front() {
        for (next, example) in siblings.get(last).into_iter().flatten() {
            let mut way = [&way[..], &[example.as_str()]].concat();
            if next == start {
                // So that the circle reads alike from each of its members.
                way.sort_unstable();
                return Some(way.join(", and "));
            }
            if seen.insert(next) {
                pending.push_back((next, way));
            }
        }
    }
    None
}
