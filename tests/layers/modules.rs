//! Which file of a crate uses which. A name counts for the file that defines it, whatever re-exports it.

use crate::source::{ItemPath, Source};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A file, by its path from the crate's root.
pub type ModulePath = Vec<String>;

/// Globs may import one another, so a search ends after this many imports.
const MOST_HOPS: usize = 8;

pub struct Modules(pub BTreeMap<ModulePath, Source>);

enum Resolved {
    Module(ModulePath),
    ItemIn(ModulePath),
}

impl Modules {
    /// Each file comes as its path below `src` and its text. Files of tests are left out.
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let module = |file: &str| -> Option<ModulePath> {
            let parts = file.strip_suffix(".rs")?.split('/').filter(|part| !["mod", "lib", "main"].contains(part));
            Some(parts.map(str::to_owned).collect())
        };
        let is_test = |module: &ModulePath| module.iter().any(|part| part == "tests" || part.ends_with("_tests"));
        let parse = |(file, text)| Some((module(file).filter(|module| !is_test(module))?, Source::parse(text)));
        Self(files.into_iter().filter_map(parse).collect())
    }

    pub fn read(src: &Path) -> Self {
        let (mut pending, mut files) = (vec![src.to_owned()], Vec::new());
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension() == Some("rs".as_ref()) {
                files.push((path.strip_prefix(src).unwrap().display().to_string(), fs::read_to_string(path).unwrap()));
            }
        }
        Self::of(files.iter().map(|(file, text)| (file.as_str(), text.as_str())))
    }

    /// The user, the file that it uses, and a name by which it does.
    pub fn uses(&self) -> BTreeSet<(ModulePath, ModulePath, String)> {
        let mut uses = BTreeSet::new();
        for (user, source) in &self.0 {
            let is_local = |path: &ItemPath| self.0.contains_key(&[&user[..], &path[..1]].concat());
            // A folder that only offers what its files define does not use them.
            let imports = source.imports.iter().filter(|import| !(import.is_reexport && is_local(&import.path)));
            for path in imports.map(|import| &import.path).chain(&source.mentioned) {
                match self.resolve(user, path, MOST_HOPS) {
                    Some(Resolved::ItemIn(used)) if used != *user => uses.insert((user.clone(), used, path.join("::"))),
                    _ => false,
                };
            }
        }
        uses
    }

    /// `None` for a path into another crate, and for a local name.
    fn resolve(&self, from: &ModulePath, path: &[String], hops: usize) -> Option<Resolved> {
        let mut module = from.clone();
        for (position, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ => match self.look_up(from, &module, name, hops.checked_sub(1)?) {
                    Some(Resolved::Module(inner)) => module = inner,
                    None if position > 0 => return Some(Resolved::ItemIn(module)),
                    found => return found,
                },
            }
        }
        Some(Resolved::Module(module))
    }

    fn look_up(&self, from: &ModulePath, module: &ModulePath, name: &String, hops: usize) -> Option<Resolved> {
        let (source, child) = (self.0.get(module)?, [&module[..], std::slice::from_ref(name)].concat());
        let visible = source.imports.iter().filter(|import| import.is_reexport || from.starts_with(module));
        // In `pub use compare::compare`, the function has the name of its file.
        let import = visible.clone().find(|import| import.name == *name && import.path.len() > 1);
        let is_child = self.0.contains_key(&child);
        let imported = import.and_then(|import| match import.path.split_first() {
            Some((first, rest)) if is_child && first == name => self.resolve(&child, rest, hops),
            _ => self.resolve(module, &import.path, hops),
        });
        if is_child && imported.is_none() {
            return Some(Resolved::Module(child));
        }
        if import.is_some() {
            return imported;
        }
        if source.defined.contains(name) {
            return Some(Resolved::ItemIn(module.clone()));
        }
        let mut globs = visible.filter(|import| import.name == "*" && import.path[0] != *name);
        globs.find_map(|glob| match self.resolve(module, &glob.path, hops)? {
            Resolved::Module(inner) => self.look_up(module, &inner, name, hops.checked_sub(1)?),
            Resolved::ItemIn(_) => None,
        })
    }
}
