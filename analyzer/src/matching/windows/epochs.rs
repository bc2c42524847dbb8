//! Pairs each start with its posts, and puts the locks of each target in order.

use super::clock::JobClock;
use crate::matching::{EpochKind, Process};
use crate::{EpochId, EventId};
use racetrace_trace::{CommId, Operation, Rank, Synchronisation};
use rustc_hash::{FxHashMap, FxHashSet};

/// Another rank's epoch that one waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partner {
    pub rank: Rank,
    /// `None` if it never began.
    pub epoch: Option<EpochId>,
    /// The call that is waited for. `None` if it was never made.
    pub call: Option<EventId>,
}

#[derive(Default)]
pub struct Epochs {
    /// By rank and epoch, sorted: the posts of a start, the completes of an exposure, or the last holders of a lock.
    pub partners: Vec<Vec<Vec<Partner>>>,
    /// The windows on which Win_lock was seen to return while another rank held the lock.
    pub lazy: FxHashSet<CommId>,
    /// Those on which anyone takes an exclusive lock.
    pub exclusive: FxHashSet<CommId>,
}

type Lock<'a> = (&'a Process, EpochId, bool);

impl Epochs {
    pub fn of(processes: &[Process], clock: &JobClock) -> Self {
        let partners = processes.iter().map(|process| vec![Vec::new(); process.epochs.len()]).collect();
        let mut epochs = Self { partners, ..Self::default() };
        epochs.pair_starts(processes);
        let mut locks: FxHashMap<(CommId, Option<Rank>), Vec<Lock<'_>>> = FxHashMap::default();
        for (process, id) in all(processes) {
            if let EpochKind::Lock { target, is_exclusive } = process[id].kind {
                locks.entry((process[id].window, target)).or_default().push((process, id, is_exclusive));
            }
        }
        let with_all = |(&(window, _), own): (&(CommId, _), &Vec<_>)| {
            (window, [own.as_slice(), locks.get(&(window, None)).map_or(&[], Vec::as_slice)].concat())
        };
        let mut queues = Vec::from_iter(locks.iter().filter(|(_, own)| own.iter().any(|lock| lock.2)).map(with_all));
        for (window, queue) in &mut queues {
            queue.sort_by_key(|&(process, id, _)| granted(process, process[id].span.post, clock));
            epochs.lazy.extend(overlaps(queue, clock).then_some(*window));
            epochs.exclusive.insert(*window);
        }
        queues.into_iter().for_each(|(window, queue)| epochs.line_up(queue, epochs.lazy.contains(&window), clock));
        epochs.partners.iter_mut().flatten().for_each(|partners| partners.sort_unstable());
        epochs
    }

    /// The k-th start of an origin that names a target meets the k-th post of that target that names the origin.
    fn pair_starts(&mut self, processes: &[Process]) {
        let mut sides: FxHashMap<(CommId, Rank, Rank), [Vec<EpochId>; 2]> = FxHashMap::default();
        for (process, id) in all(processes) {
            let (window, own) = (process[id].window, process.rank());
            if let Operation::Synchronise { how: Synchronisation::Start(targets), .. } =
                process.operation(process[id].span.post)
            {
                targets.iter().for_each(|target| sides.entry((window, own, target)).or_default()[0].push(id));
            } else if let Operation::Synchronise { how: Synchronisation::Post(origins), .. } =
                process.operation(process[id].span.post)
            {
                origins.iter().for_each(|origin| sides.entry((window, origin, own)).or_default()[1].push(id));
            }
        }
        for ((_, origin, target), [starts, posts]) in sides {
            for (place, start) in starts.iter().enumerate() {
                let epoch = posts.get(place).copied();
                let call = epoch.map(|post| processes[target.index()][post].span.post);
                self.partners[origin.index()][start.index()].push(Partner { rank: target, epoch, call });
            }
            for (place, post) in posts.iter().enumerate() {
                let epoch = starts.get(place).copied();
                let call = epoch.and_then(|start| processes[origin.index()][start].closed_by);
                self.partners[target.index()][post.index()].push(Partner { rank: origin, epoch, call });
            }
        }
    }

    fn line_up(&mut self, mut queue: Vec<Lock<'_>>, is_lazy: bool, clock: &JobClock) {
        let held = |process: &Process, id: EpochId| {
            let call =
                if is_lazy { process[id].held_from.or(process[id].span.end) } else { Some(process[id].span.post) };
            call.map_or(i64::MAX, |call| granted(process, call, clock))
        };
        queue.sort_by_key(|&(process, id, _)| held(process, id));
        let (mut writer, mut readers) = (None, Vec::new());
        for (process, id, is_exclusive) in queue {
            let before = readers.iter().filter(|_| is_exclusive).chain(&writer);
            let others = before.filter(|other: &&Partner| other.rank != process.rank());
            self.partners[process.rank().index()][id.index()].extend(others);
            let own = Partner { rank: process.rank(), epoch: Some(id), call: process[id].closed_by };
            match is_exclusive {
                _ if held(process, id) == i64::MAX => {}
                true => (writer, readers) = (Some(own), Vec::new()),
                false => readers.push(own),
            }
        }
    }
}

fn all(processes: &[Process]) -> impl Iterator<Item = (&Process, EpochId)> {
    processes.iter().flat_map(|process| (0..process.epochs.len()).map(move |index| (process, EpochId::new(index))))
}

fn granted(process: &Process, call: EventId, clock: &JobClock) -> i64 {
    process.outcome(call).map_or(i64::MAX, |_| clock.exit(process, call))
}

/// Whether some lock of the sorted `queue` returned before one that excludes it began to be released.
fn overlaps(queue: &[Lock<'_>], clock: &JobClock) -> bool {
    // The last release of any lock, and of an exclusive one.
    let mut released = [i64::MIN; 2];
    queue.iter().any(|&(process, id, is_exclusive)| {
        let start = granted(process, process[id].span.post, clock);
        let is_early = start.saturating_add(clock.slack) < released[usize::from(!is_exclusive)];
        let end = process[id].closed_by.map_or(i64::MAX, |unlock| clock.entry(process, unlock));
        released[..=usize::from(is_exclusive)].iter_mut().for_each(|time| *time = end.max(*time));
        is_early
    })
}
