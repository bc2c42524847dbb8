//! Judges the conflicts between accesses: ordered, legal in either order, or an error. `docs/one-sided.md` gives the rules.

use super::unseen_signals::Signals;
use super::{Alternative, Kind, Race};
use crate::causality::{HappensBefore, Node, Search};
use crate::matching::windows::{Clusters, Conflict, Guard, Side, Touch, sweep};
use crate::matching::{Job, Op, Phase, Process, RankCall};
use crate::{AccessId, EventId, StackId};
use racetrace_trace::{Operation, Rank, Synchronisation};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// The first for each pair of call stacks and ranks.
#[derive(Default)]
pub struct WindowFindings {
    pub races: Vec<WindowRace>,
    /// Those that the program may have ordered in a way that no trace shows.
    pub doubtful: Vec<WindowRace>,
}

pub struct WindowRace {
    pub touches: [Touch; 2],
    /// Addresses.
    pub bytes: Range<u64>,
}

struct Judge<'a> {
    search: Search<'a>,
    job: &'a Job,
    /// By rank, the calls that wait for something.
    arrivals: &'a [Vec<EventId>],
    signals: &'a Signals<'a>,
    findings: WindowFindings,
    reported: FxHashSet<[(Rank, StackId); 2]>,
    races: Vec<(Rank, Race)>,
    /// The last call that was found to race with an earlier one, and the stacks that have been blamed.
    last_raced: Option<RankCall>,
    blamed: FxHashSet<StackId>,
}

/// Adds the races of the order of accesses to `races`, which are by rank.
pub(super) fn find(job: &Job, order: &HappensBefore, races: &mut [Vec<Race>]) -> WindowFindings {
    if job.windows.clusters.is_empty() {
        return WindowFindings::default();
    }
    let arrivals: Vec<_> = job.processes.par_iter().map(|process| arrivals(job, order, process)).collect();
    let signals = Signals::of(job);
    let judge = |clusters: Option<&Clusters>| {
        let (findings, reported, races, last_raced, blamed) = Default::default();
        let (search, arrivals, signals) = (Search::new(job, order), &arrivals[..], &signals);
        let mut judge = Judge { search, job, arrivals, signals, findings, reported, races, last_raced, blamed };
        match clusters {
            Some(all) => {
                all.iter().for_each(|it| sweep(it, &job.windows.touches, &job.processes, |it| judge.conflict(&it)))
            }
            None => job.windows.file_uses.iter().for_each(|&pair| judge.file_uses(pair)),
        }
        (judge.findings, judge.races)
    };
    let mut all = WindowFindings::default();
    for (findings, found) in job.windows.clusters.par_iter().map(Some).chain([None]).map(judge).collect::<Vec<_>>() {
        all.races.extend(findings.races);
        all.doubtful.extend(findings.doubtful);
        found.into_iter().for_each(|(rank, race)| races[rank.index()].push(race));
    }
    super::lock_cycles::find(job, order, races);
    for races in races {
        races.sort_by_key(|race| (race.call, race.kind));
        races.dedup_by(|a, b| a.call == b.call && [a.kind, b.kind] == [Kind::AccessOrder; 2]);
    }
    all
}

/// The calls of a rank with one thread whose return follows something on another rank.
fn arrivals(job: &Job, order: &HappensBefore, process: &Process) -> Vec<EventId> {
    let mut needs = Vec::new();
    let mut waits = |op: Op| {
        needs.clear();
        let is_alone = matches!(op, Op::Access(id) if job.windows.before(process.rank(), id).is_empty() && job.windows.post_of(process, id).is_none());
        !is_alone && (!order.edges.needs(job, process, op, &mut needs) || !needs.is_empty())
    };
    process
        .events()
        .filter(|&call| process.acts(call).iter().any(|act| act.phase != Phase::Post && waits(act.op())))
        .collect()
}

impl Judge<'_> {
    fn conflict(&mut self, conflict: &Conflict<'_>) {
        let (processes, [earlier, later]) = (&self.job.processes, conflict.touches);
        let posts = conflict.touches.map(|touch| (touch.rank, touch.post(processes)));
        match earlier.guard(later, conflict.starts, processes) {
            Some(_) if earlier.commutes_with(later, processes) => {}
            Some(Guard::Locks([first, second])) => {
                let (own, theirs) = (&self.job[earlier.rank][first], &self.job[later.rank][second]);
                let locks = [(earlier.rank, own.span.post), (later.rank, theirs.span.post)];
                // Of a read and a write, the read shows the order.
                let is_blamed = [!later.is_read() && !own.is_retried, !earlier.is_read() && !theirs.is_retried];
                let held = own.held_from.or(own.span.end).map(|call| (earlier.rank, call));
                self.order(locks, is_blamed, |it| it.comes_after(locks[1], held));
            }
            Some(Guard::Atomicity) => {
                let fetches = conflict.touches.map(|touch| touch.atomic(processes).is_some_and(|it| it.fetches));
                let is_blamed = [0, 1].map(|side| {
                    let (own, other) = (conflict.touches[side], conflict.touches[1 - side]);
                    let is_retried = own.access().is_some_and(|id| self.job[own.rank][id].is_retried);
                    (fetches[side] || !fetches[1 - side]) && !other.is_read() && !is_retried
                });
                self.order(posts, is_blamed, |it| {
                    it.is_one_thread(posts) && it.keeps_order(later)
                        || it.is_ordered(earlier, later)
                        || it.has_seen(later, earlier)
                });
            }
            None => self.race(conflict, posts),
        }
    }

    fn file_uses(&mut self, uses: [(Rank, AccessId); 2]) {
        let posts = uses.map(|(rank, id)| (rank, self.job[rank][id].span.post));
        self.order(posts, [true; 2], |it| it.comes_after(posts[1], Some(posts[0])));
    }

    /// Two calls whose order can be seen. One race of a call is enough, unless it shows a new line.
    fn order(&mut self, calls: [RankCall; 2], is_blamed: [bool; 2], is_ordered: impl FnOnce(&mut Self) -> bool) {
        let job = self.job;
        let blamed = || {
            calls
                .into_iter()
                .zip(is_blamed)
                .filter(|it| it.1)
                .map(|((rank, call), _)| (rank, call, job[rank].stack(call)))
        };
        let is_news = blamed().any(|(.., stack)| self.last_raced != Some(calls[1]) || !self.blamed.contains(&stack));
        if is_news && !is_ordered(self) {
            self.last_raced = Some(calls[1]);
            self.blamed.extend(blamed().map(|it| it.2));
            self.races.extend(
                blamed().map(|(rank, call, _)| (rank, Race::plain(Kind::AccessOrder, call, Alternative::Swap(calls)))),
            );
        }
    }

    fn race(&mut self, conflict: &Conflict<'_>, posts: [RankCall; 2]) {
        let [earlier, later] = conflict.touches;
        let mut key = posts.map(|(rank, call)| (rank, self.job[rank].stack(call)));
        key.sort_unstable();
        // Nothing tells when a collective is done with a buffer, nor which bytes a rank uses under its own lock.
        let is_vague = |touch: &Touch| {
            touch.side == Side::OwnWindow || matches!(touch.op, Op::Part(_)) && earlier.rank != later.rank
        };
        if conflict.touches.iter().any(|touch| is_vague(touch))
            || conflict.touches.iter().all(|touch| touch.access().is_none())
            || self.reported.contains(&key)
            || self.is_ordered(earlier, later)
            || self.is_ordered(later, earlier)
        {
            return;
        }
        let race = WindowRace { touches: [*earlier, *later], bytes: conflict.bytes.clone() };
        if !self.signals.may_order(earlier, later) {
            self.reported.insert(key);
            self.findings.races.push(race);
        } else if self.findings.doubtful.is_empty() {
            self.findings.doubtful.push(race);
        }
    }

    /// Whether `first` is complete before `second` can begin.
    fn is_ordered(&mut self, first: &Touch, second: &Touch) -> bool {
        let job = self.job;
        // The other side may know that it is over before its own rank does.
        let read_by = match first.op {
            Op::Send(send) => {
                job.matched_receive(&job[first.rank], send).and_then(|(to, it)| Some((to.rank(), to[it].span.end?)))
            }
            Op::Access(_) => first.exposure.and_then(|post| {
                let exposure = job[first.owner].posted(post).find(|op| matches!(op, Op::Epoch(_)))?;
                Some((first.owner, job[first.owner].span(exposure).end?))
            }),
            Op::Receive(_) | Op::Part(_) | Op::Io(_) | Op::Epoch(_) => None,
        };
        let enabled_by = match second.op {
            Op::Receive(it) => {
                job.matched_send(&job[second.rank], it).map(|(from, it)| (from.rank(), from[it].span.post))
            }
            Op::Send(_) | Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => {
                second.exposure.map(|call| (second.owner, call))
            }
        };
        let starts = [Some((second.rank, second.post(&job.processes))), enabled_by];
        starts.into_iter().flatten().any(|start| self.comes_after(start, first.end) || self.comes_after(start, read_by))
    }

    /// Whether a third access has fetched what `first` did, and `second` begins after that.
    fn has_seen(&mut self, second: &Touch, first: &Touch) -> bool {
        let (start, Some(access)) = ((second.rank, second.post(&self.job.processes)), first.access()) else {
            return false;
        };
        let start = if first.rank == second.rank {
            Node::enter(&self.job[start.0], start.1)
        } else {
            self.since_last_arrival(start)
        };
        self.search.follows(start, Node::effect(&self.job[first.rank], access), None).is_some()
    }

    /// Whether a thread's atomics on the touch's window take effect in the order of their calls.
    fn keeps_order(&self, touch: &Touch) -> bool {
        let process = &self.job[touch.rank];
        let window = touch.access().and_then(|id| process.one_sided(id)).map(|access| access.window);
        window.is_none_or(|window| !process.unordered_windows.contains(&window))
    }

    fn is_one_thread(&self, [first, second]: [RankCall; 2]) -> bool {
        first.0 == second.0 && self.job[first.0].thread(first.1) == self.job[second.0].thread(second.1)
    }

    /// Whether the entry to `start` follows what the call `end` completes.
    fn comes_after(&mut self, start: RankCall, end: Option<RankCall>) -> bool {
        let Some(end @ (rank, call)) = end else { return false };
        let process = &self.job[rank];
        if self.is_one_thread([start, end]) {
            return call < start.1;
        }
        // Others go on as soon as a fence or an unlock has been entered, and it holds them until its accesses are complete.
        let releases = match process.operation(call) {
            Operation::Collective { collective, .. } => collective.kind.is_on_window(),
            operation => matches!(operation, Operation::Synchronise { how: Synchronisation::Unlock(_), .. }),
        };
        let before = (0..call.index())
            .rev()
            .map(EventId::new)
            .take_while(|_| releases)
            .find(|&it| process.thread(it) == process.thread(call));
        let (end, start) = (
            before.unwrap_or(call),
            if start.0 == rank { Node::enter(process, start.1) } else { self.since_last_arrival(start) },
        );
        self.search.follows(start, Node::exit(process, end), Some(end)).is_some()
    }

    /// The earliest entry that follows all on other ranks that this one does. It spares the search a long epoch.
    fn since_last_arrival(&self, (rank, call): RankCall) -> Node {
        let (process, arrivals) = (&self.job[rank], &self.arrivals[rank.index()]);
        let last = arrivals[..arrivals.partition_point(|&it| it < call)].last();
        Node::enter(
            process,
            if process.threads > 1 { call } else { EventId::new(last.map_or(0, |last| last.index() + 1)) },
        )
    }
}
