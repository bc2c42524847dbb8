//! Which accesses and locks came after which, where that makes a difference, and what the program saw of it.

use super::clusters::Clusters;
use super::epochs::{Epochs, Partner};
use super::shadow::{Conflict, sweep};
use super::touches::{Guard, Side, Touch};
use crate::digest::Digest;
use crate::matching::Process;
use crate::{AccessId, EpochId};
use itertools::Itertools;
use racetrace_trace::{AccessKind, Rank};
use rustc_hash::FxHashMap;

pub type RankAccess = (Rank, AccessId);

#[derive(Default)]
pub struct Order {
    /// Pairs of an atomic and one that took effect before it.
    pub atomics: Vec<[RankAccess; 2]>,
    /// Each lock with an earlier one under which a conflicting access was made.
    pub handovers: Vec<((Rank, EpochId), Partner)>,
    /// Each access with a write by another rank that a lock put before it.
    overwritten: Vec<(RankAccess, EpochId, (Rank, Option<AccessId>))>,
    /// The atomics on a number that several ranks use.
    shared: Vec<RankAccess>,
}

impl Order {
    pub fn of(clusters: &Clusters, touches: &[Touch], processes: &[Process]) -> Self {
        let mut order = Self::default();
        for cluster in clusters.iter() {
            let own =
                || cluster.iter().map(|piece| &touches[piece.touch as usize]).filter(|it| it.side != Side::Buffer);
            let atomics = own().filter(|touch| touch.atomic(processes).is_some());
            if !own().map(|touch| (touch.rank, processes[touch.rank.index()][touch.post(processes)].thread)).all_equal()
            {
                order.shared.extend(atomics.filter_map(|touch| Some((touch.rank, touch.access()?))));
                sweep(cluster, touches, processes, |conflict| order.add(&conflict, processes));
            }
        }
        order
    }

    pub fn append(mut self, mut other: Self) -> Self {
        self.atomics.append(&mut other.atomics);
        self.handovers.append(&mut other.handovers);
        self.overwritten.append(&mut other.overwritten);
        self.shared.append(&mut other.shared);
        self
    }

    fn add(&mut self, &Conflict { touches: [earlier, later], starts, .. }: &Conflict<'_>, processes: &[Process]) {
        let name = |touch: &Touch| Some((touch.rank, touch.access()?));
        match earlier.guard(later, starts, processes) {
            Some(Guard::Atomicity) => self.atomics.extend(name(later).zip(name(earlier)).map(<[_; 2]>::from)),
            Some(Guard::Locks([first, second])) if !earlier.commutes_with(later, processes) => {
                let call = processes[earlier.rank.index()][first].closed_by;
                self.handovers.push(((later.rank, second), Partner { rank: earlier.rank, epoch: Some(first), call }));
                let seen =
                    name(later).filter(|_| !earlier.is_read()).map(|it| (it, second, (earlier.rank, earlier.access())));
                self.overwritten.extend(seen);
            }
            Some(Guard::Locks(_)) | None => {}
        }
    }

    /// Tells each access and lock what it saw, and whether it was only one pass of a loop that waits.
    pub fn mark(&mut self, processes: &mut [Process], touches: &[Touch], epochs: &Epochs) {
        let is_read = |touch: &&Touch| touch.side == Side::Target && touch.is_read();
        for (touch, id) in touches.iter().filter(is_read).filter_map(|touch| Some((touch, touch.access()?))) {
            let process = &processes[touch.rank.index()];
            // Without a lock that could keep it out, nothing may change what a get reads.
            let may_wait = process
                .one_sided(id)
                .is_some_and(|it| it.kind != AccessKind::Get || epochs.exclusive.contains(&it.window));
            let next = process.next_on_thread(id).filter(|&next| process[next].is_repeat);
            let own_epoch =
                process[id].epoch.filter(|&epoch| next.is_some_and(|next| process[next].epoch != Some(epoch)));
            let process = &mut processes[touch.rank.index()];
            process.accesses[id.index()].is_retried = may_wait && next.is_some();
            own_epoch.into_iter().for_each(|epoch| process.epochs[epoch.index()].is_retried = may_wait);
        }
        // A write is known by its rank and its count there, which no loop that waits can change.
        let count = |process: &Process| {
            Vec::from_iter(
                process
                    .accesses
                    .iter()
                    .scan(0_u32, |count, it| Some(std::mem::replace(count, *count + u32::from(!it.is_retried)))),
            )
        };
        let mut counts = FxHashMap::default();
        self.overwritten.sort_unstable();
        for ((rank, access), lock, (writer, write)) in self.overwritten.drain(..).dedup() {
            let counts = counts.entry(writer).or_insert_with(|| count(&processes[writer.index()]));
            let seen = Digest::default().with(writer.0).with(write.map_or(u32::MAX, |write| counts[write.index()])).0;
            let process = &mut processes[rank.index()];
            process.epochs[lock.index()].seen = seen.wrapping_add(process[lock].seen);
            process.accesses[access.index()].seen = seen.wrapping_add(process[access].seen);
        }
        for (rank, id) in self.shared.drain(..) {
            let process = &mut processes[rank.index()];
            // An address is another in every run.
            let is_address = matches!(process.one_sided(id).map(|it| it.kind), Some(AccessKind::Atomic(it)) if process.trace.names[it.element.index()] == "MPI_AINT");
            if let Some(value) = process[id].value.filter(|_| !is_address) {
                process.accesses[id.index()].seen = Digest::default().with(value).0;
            }
        }
    }
}

impl Process {
    /// The next access of the same thread, unless many of other threads come first.
    pub fn next_on_thread(&self, access: AccessId) -> Option<AccessId> {
        const SEARCHED: usize = 256;
        let thread = |id: AccessId| self.thread(self[id].span.post);
        (access.index() + 1..self.accesses.len())
            .take(SEARCHED)
            .map(AccessId::new)
            .find(|&next| thread(next) == thread(access))
    }
}
