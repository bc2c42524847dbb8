//! The places whose findings the user accepts.

use super::{causes, payloads};
use itertools::Itertools;
use racetrace_analyzer::compare::sources::{Caller, Source};
use racetrace_analyzer::pipeline::{Analysis, DefectGroup};
use racetrace_analyzer::symbols::{CallPath, PlaceName};

#[derive(Clone)]
pub struct Allowance {
    pub place: PlaceName,
    pub reason: Option<String>,
    /// The option, or the line of the file, that gave it.
    pub origin: String,
}

#[derive(Default)]
pub struct Allowances(pub Vec<Allowance>);

impl Allowances {
    /// Naming a caller is enough, if every stack that reaches the source passes through one that is named.
    pub fn source(&self, source: &Source) -> bool {
        source.callers.iter().all(|caller| self.caller(caller))
    }

    pub fn caller(&self, caller: &Caller) -> bool {
        caller.stacks.iter().all(|path| self.path(path))
    }

    /// Naming any of its calls is enough. A run that failed is never accepted.
    pub fn defect(&self, group: &DefectGroup) -> bool {
        let mut calls = group.variants.iter().map(|it| &it.defect.calls);
        !group.kind().is_failure() && calls.all(|calls| calls.iter().any(|call| self.path(&call.stack)))
    }

    pub fn path(&self, path: &CallPath) -> bool {
        self.0.iter().any(|it| it.place.is_on(path))
    }

    /// The worst that is not allowed, if there is one.
    pub fn leading_caller<'a>(&self, source: &'a Source) -> &'a Caller {
        source.callers.iter().find(|caller| !self.caller(caller)).unwrap_or(source.worst())
    }

    /// Why these are accepted, if the user has said.
    pub fn reasons<'a>(&self, paths: impl Iterator<Item = &'a CallPath> + Clone) -> Option<String> {
        let used = self.0.iter().filter(|it| paths.clone().any(|path| it.place.is_on(path)));
        Some(used.filter_map(|it| it.reason.as_deref()).unique().join("; ")).filter(|it| !it.is_empty())
    }

    /// A sentence for each that names nothing which was found.
    pub fn unused(&self, analysis: &Analysis) -> Vec<String> {
        let origins = analysis.settings.iter().flat_map(|it| payloads::SettingData::of(analysis, it).origins);
        let data = origins
            .filter(|it| it.origin.is_allowed)
            .map(|it| it.origin.first)
            .flat_map(|it| it.race.into_iter().chain([it.at]));
        let data = Vec::from_iter(data.map(|call| call.stack));
        let found = Vec::from_iter(found_paths(analysis).chain(&data));
        let unused = self.0.iter().filter(|it| !found.iter().any(|path| it.place.is_on(path)));
        unused.map(|it| format!("{} {} names no source, error, cause or differing data", it.origin, it.place)).collect()
    }
}

/// The call stacks of all sources, errors, warnings and causes.
pub fn found_paths(analysis: &Analysis) -> impl Iterator<Item = &CallPath> {
    let sources = analysis.sources.iter().flat_map(|it| &it.callers).flat_map(|it| &it.stacks);
    let defects = analysis.defects.iter().flat_map(|it| &it.variants).flat_map(|it| &it.defect.calls);
    let causes = causes::explained(analysis).flat_map(|(_, it)| &it.causes).flat_map(|it| &it.stack);
    sources.chain(defects.map(|it| &it.stack)).chain(causes)
}
