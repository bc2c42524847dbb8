//! Ranks that each hold a lock while they ask for the next one's. Who comes first decides whether they deadlock.

use super::{Alternative, Kind, Race};
use crate::EpochId;
use crate::causality::{HappensBefore, Node, Search};
use crate::matching::{EpochKind, Job, Process};
use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use racetrace_trace::{CommId, Rank};
use rustc_hash::FxHashMap;

type LockName = (CommId, Rank);

/// A lock that is asked for while another is held.
#[derive(Clone, Copy)]
struct Nesting<'a> {
    process: &'a Process,
    outer: Held,
    inner: Held,
}

#[derive(Clone, Copy)]
struct Held {
    epoch: EpochId,
    name: LockName,
    is_exclusive: bool,
}

pub(super) fn find(job: &Job, order: &HappensBefore, races: &mut [Vec<Race>]) {
    let all = Vec::from_iter(job.processes.iter().flat_map(nestings));
    let graph = DiGraphMap::<_, ()>::from_edges(all.iter().map(|it| (it.outer.name, it.inner.name)));
    let cycles = tarjan_scc(&graph).into_iter().enumerate();
    let cycle: FxHashMap<_, _> =
        cycles.flat_map(|(cycle, locks)| locks.into_iter().map(move |it| (it, cycle))).collect();
    let on_cycles = || all.iter().filter(|it| cycle[&it.outer.name] == cycle[&it.inner.name]);
    let (holders, mut search) = (on_cycles().into_group_map_by(|it| it.outer.name), Search::new(job, order));
    for asker in on_cycles() {
        let mut follows = |later: &Nesting<'_>, earlier: &Nesting<'_>| {
            let (post, end) =
                (later.process[later.inner.epoch].span.post, earlier.process[earlier.outer.epoch].span.end);
            let start = Node::enter(later.process, later.process[later.outer.epoch].span.post.min(post));
            end.is_some_and(|end| search.follows(start, Node::exit(earlier.process, end), Some(end)).is_some())
        };
        let holder = holders.get(&asker.inner.name).into_iter().flatten().find(|holder| {
            holder.process.rank() != asker.process.rank()
                && (holder.outer.is_exclusive || asker.inner.is_exclusive)
                && !follows(asker, holder)
                && !follows(holder, asker)
        });
        let Some(holder) = holder else { continue };
        let mut calls = [(asker.process, asker.inner), (holder.process, holder.outer)]
            .map(|(process, lock)| (process.rank(), process[lock.epoch].span.post));
        let (rank, call) = calls[0];
        calls.sort_by_key(|&(rank, call)| job.windows.clock.exit(&job[rank], call));
        races[rank.index()].push(Race::plain(Kind::AccessOrder, call, Alternative::Swap(calls)));
    }
}

/// The first for each pair of locks and call stack. A lock is held against the latest that is still open.
fn nestings(process: &Process) -> Vec<Nesting<'_>> {
    let (mut open, mut all) = (Vec::<Held>::new(), Vec::new());
    for epoch in (0..process.epochs.len()).map(EpochId::new) {
        let EpochKind::Lock { target: Some(target), is_exclusive } = process[epoch].kind else { continue };
        let inner = Held { epoch, name: (process[epoch].window, target), is_exclusive };
        while open.pop_if(|it| process[it.epoch].closed_by.is_some_and(|end| end < process[epoch].span.post)).is_some()
        {
        }
        all.extend(open.last().map(|&outer| Nesting { process, outer, inner }));
        open.push(inner);
    }
    all.into_iter()
        .unique_by(|it| (it.outer.name, it.inner.name, process.stack(process[it.inner.epoch].span.post)))
        .collect()
}
