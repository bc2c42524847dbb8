//! Gathers a run's defects, with the repeats of each folded into its first.

use super::defect::{Defect, DefectCall, DefectKind, Detail};
use crate::detect::hangs::Stop;
use crate::matching::{Process, Run};
use crate::symbols::Symbols;
use crate::{EventId, StackId};
use indexmap::IndexMap;
use itertools::Itertools;
use racetrace_trace::Rank;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeSet;

/// The most of one kind in a run.
const MOST: usize = 100;

pub(super) type ProcessCall<'a> = (&'a Process, EventId);

type Key = (DefectKind, Vec<StackId>);

pub(super) struct Collector<'a> {
    run: &'a Run,
    symbols: &'a Symbols,
    /// By kind and the stacks of the calls, with the ranks at each of those.
    found: IndexMap<Key, (Vec<BTreeSet<Rank>>, Detail), FxBuildHasher>,
}

impl<'a> Collector<'a> {
    pub fn new(run: &'a Run, symbols: &'a Symbols) -> Self {
        Self { run, symbols, found: IndexMap::default() }
    }

    /// The first of the `calls` is the one to blame.
    pub fn add<'c>(
        &mut self,
        calls: impl IntoIterator<Item = ProcessCall<'c>>,
        kind: DefectKind,
        detail: impl FnOnce(&Self) -> Detail,
    ) {
        let calls = Vec::from_iter(calls.into_iter().map(|(process, call)| (process.stack(call), process.rank())));
        let key = (kind, calls.iter().map(|it| it.0).unique().collect_vec());
        if !self.found.contains_key(&key) {
            if calls.is_empty() || self.found.keys().filter(|it| it.0 == kind).count() >= MOST {
                return;
            }
            self.found.insert(key.clone(), (vec![BTreeSet::new(); key.1.len()], detail(self)));
        }
        let (ranks, _) = &mut self.found[&key];
        for (stack, ranks) in key.1.iter().zip(ranks) {
            ranks.extend(calls.iter().filter(|it| it.0 == *stack).map(|it| it.1));
        }
    }

    pub fn stop(&self, (process, call): ProcessCall<'_>) -> Stop {
        Stop::at(self.run, process, call, self.symbols)
    }

    pub fn finish(self) -> Vec<Defect> {
        let call = |(stack, ranks): (StackId, _)| {
            let stack = self.run.stack(stack);
            DefectCall { call: stack.call.clone(), stack: self.symbols.path(stack), digest: stack.digest(), ranks }
        };
        let defect = |((kind, stacks), (ranks, detail)): ((_, Vec<_>), (Vec<_>, _))| Defect {
            kind,
            calls: stacks.into_iter().zip(ranks).map(call).collect(),
            detail,
        };
        self.found.into_iter().map(defect).sorted_by_key(|defect| defect.kind).collect()
    }
}
