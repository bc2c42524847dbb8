//! All that a job's ranks did to each other through windows and shared file pointers.

use super::clock::JobClock;
use super::clusters::Clusters;
use super::epochs::{Epochs, Partner};
use super::order::{Order, RankAccess};
use super::touches::{Touch, TouchFinder};
use super::{atomics, files};
use crate::matching::series::Series;
use crate::matching::{Process, RankCall};
use crate::{AccessId, EpochId, EventId};
use racetrace_trace::{CommId, Note, Rank, Window};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Windows {
    /// By window and rank, with the call that made it.
    pub memories: FxHashMap<(CommId, Rank), (Window, EventId)>,
    pub touches: Vec<Touch>,
    /// By the rank whose memory it is.
    pub clusters: Vec<Clusters>,
    pub clock: JobClock,
    /// Each use of a shared file pointer with the next.
    pub file_uses: Vec<[RankAccess; 2]>,
    epochs: Epochs,
    /// By rank and sorted: pairs of an access and one that took effect before it, and the same for locks.
    earlier: Vec<(Vec<AccessId>, Vec<RankAccess>)>,
    handovers: Vec<(Vec<EpochId>, Vec<Partner>)>,
}

impl Windows {
    pub(in crate::matching) fn of(processes: &mut [Process], series: &[Series]) -> Self {
        let mut memories = FxHashMap::default();
        for process in processes.iter() {
            for (call, note) in &process.trace.notes {
                if let Note::Window(window) = note {
                    memories.insert((window.id, process.rank()), (*window, EventId::new(*call as usize)));
                }
            }
        }
        if processes.iter().all(|process| process.accesses.is_empty() && process.epochs.is_empty()) {
            return Self { memories, ..Self::default() };
        }
        let clock = JobClock::of(processes);
        let (epochs, file_uses) = (Epochs::of(processes, &clock), files::successions(processes, &clock));
        let finder = TouchFinder { processes, series, epochs: &epochs, clock: &clock, windows: &memories };
        let mut touches: Vec<Touch> = processes.par_iter().flat_map_iter(|process| finder.of_rank(process)).collect();
        atomics::order(&mut touches, processes, &clock);
        let clusters = Clusters::of(&touches, processes, series);
        let orders = clusters.par_iter().map(|clusters| Order::of(clusters, &touches, processes));
        let mut order = orders.reduce(Order::default, Order::append);
        order.mark(processes, &touches, &epochs);
        for &(rank, id) in file_uses.iter().flatten() {
            let access = &mut processes[rank.index()].accesses[id.index()];
            access.seen = access.value.unwrap_or(0);
        }
        processes.par_iter_mut().for_each(Process::mark_vertices);
        let pairs = order.atomics.into_iter().chain(file_uses.iter().map(|&[first, second]| [second, first]));
        let earlier = by_rank(pairs.map(|[later, earlier]| (later, earlier)).collect(), processes.len());
        let handovers = by_rank(order.handovers, processes.len());
        Self { memories, touches, clusters, clock, file_uses, epochs, earlier, handovers }
    }

    /// The posts of a start, the completes of an exposure, or those who last held a lock.
    pub fn partners(&self, rank: Rank, epoch: EpochId) -> &[Partner] {
        &self.epochs.partners[rank.index()][epoch.index()]
    }

    /// The earlier holders of a lock whose accesses conflict with those made under it.
    pub fn handovers(&self, rank: Rank, lock: EpochId) -> &[Partner] {
        values(&self.handovers[rank.index()], lock)
    }

    /// The atomics, or the use of the file pointer, that took effect directly before this one.
    pub fn before(&self, rank: Rank, access: AccessId) -> &[RankAccess] {
        values(&self.earlier[rank.index()], access)
    }

    /// The Win_post that an access waits for.
    pub fn post_of(&self, process: &Process, access: AccessId) -> Option<RankCall> {
        let start = process[access].epoch.filter(|&it| process[it].kind == crate::matching::EpochKind::Start)?;
        let (target, partners) = (process.one_sided(access)?.target?, self.partners(process.rank(), start));
        Some((target, partners[partners.binary_search_by_key(&target, |it| it.rank).ok()?].call?))
    }

    /// Each pair of locks or accesses whose order can be seen, the earlier call first.
    pub fn successions<'a>(&'a self, processes: &'a [Process]) -> impl Iterator<Item = [RankCall; 2]> + 'a {
        let access = |(rank, id): RankAccess| (rank, processes[rank.index()][id].span.post);
        let lock = |rank: Rank, id: EpochId| (rank, processes[rank.index()][id].span.post);
        Rank::all().zip(self.earlier.iter().zip(&self.handovers)).flat_map(move |(rank, (accesses, locks))| {
            let accesses =
                accesses.0.iter().zip(&accesses.1).map(move |(&id, &earlier)| [earlier, (rank, id)].map(access));
            let locks = locks
                .0
                .iter()
                .zip(&locks.1)
                .filter_map(move |(&id, it)| Some([lock(it.rank, it.epoch?), lock(rank, id)]));
            accesses.chain(locks)
        })
    }
}

fn by_rank<K: Ord + Send, V: Ord + Send>(mut pairs: Vec<((Rank, K), V)>, ranks: usize) -> Vec<(Vec<K>, Vec<V>)> {
    let mut tables = Vec::from_iter((0..ranks).map(|_| (Vec::new(), Vec::new())));
    pairs.par_sort_unstable();
    pairs.dedup();
    pairs.into_iter().for_each(|((rank, key), value)| tables[rank.index()].extend([(key, value)]));
    tables
}

fn values<K: Ord + Copy, V>((keys, values): &(Vec<K>, Vec<V>), key: K) -> &[V] {
    &values[keys.partition_point(|&other| other < key)..keys.partition_point(|&other| other <= key)]
}
