//! The tokens that keep locks, atomics, uses of file pointers and the calls of threads in their recorded order.

use crate::EventId;
use crate::matching::{EpochKind, Job, Op, Process, RankCall};
use racetrace_trace::plan::{JobPlan, Turn};
use rustc_hash::{FxHashMap, FxHashSet};

/// How surely a plan reaches a call.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Reach {
    Free,
    BySite,
    Script,
}

#[derive(Default)]
pub(super) struct Turns {
    /// By rank.
    calls: Vec<FxHashMap<EventId, Turn>>,
    pub job: JobPlan,
    /// The first token that is not in use.
    pub next_token: u32,
}

/// Each pair of calls whose order can be seen, the earlier first.
pub(super) fn successions(job: &Job) -> impl Iterator<Item = [RankCall; 2]> {
    let of_threads = job.processes.iter().filter(|process| process.knows_thread_order()).flat_map(|process| {
        process.shared_uses.iter().map(|ops| ops.map(|op| (process.rank(), process.span(op).post)))
    });
    job.windows.successions(&job.processes).chain(of_threads)
}

impl Turns {
    pub fn whole(job: &Job) -> Self {
        Self::of(job, |_, _| Reach::Script, None, 0)
    }

    /// The second call of `swap` goes before the first, and what came after the first goes free.
    pub fn of(
        job: &Job,
        reach: impl Fn(&Process, EventId) -> Reach,
        swap: Option<[RankCall; 2]>,
        first_token: u32,
    ) -> Self {
        let mut pairs = Vec::from_iter(successions(job));
        if let Some([first, second]) = swap {
            let later = following(&pairs, first);
            let shared = Vec::from_iter(pairs.iter().filter(|it| it[1] == first).map(|it| [it[0], second]));
            pairs.retain(|[from, to]| !later.contains(from) && (!later.contains(to) || [first, second].contains(to)));
            pairs.extend(shared.into_iter().chain([[second, first]]));
        }
        let calls = vec![FxHashMap::default(); job.processes.len()];
        let mut turns = Self { calls, job: JobPlan::default(), next_token: first_token };
        for pair @ [from, to] in pairs {
            let (own, theirs) = (&job[to.0], &job[from.0]);
            let is_one_thread = from.0 == to.0 && own.thread(from.1) == own.thread(to.1);
            if !is_one_thread && reach(own, to.1) != Reach::Free && reach(theirs, from.1) >= reach(own, to.1) {
                turns.add(pair);
                turns.job.passes_turns |= from.0 != to.0;
                turns.job.emulates_epochs |= is_unlocked_access(own, to.1) || is_unlocked_access(theirs, from.1);
            }
        }
        turns
    }

    pub fn of_call(&self, process: &Process, call: EventId) -> Option<&Turn> {
        self.calls.get(process.rank().index()).filter(|calls| !calls.is_empty())?.get(&call)
    }

    pub fn calls_of(&self, process: &Process) -> impl Iterator<Item = EventId> {
        self.calls.get(process.rank().index()).into_iter().flat_map(|calls| calls.keys().copied())
    }

    fn add(&mut self, [from, to]: [RankCall; 2]) {
        self.calls[from.0.index()].entry(from.1).or_default().passes.push((to.0, self.next_token));
        self.calls[to.0.index()].entry(to.1).or_default().awaits.push((from.0, self.next_token));
        self.next_token = self.next_token.wrapping_add(1);
    }
}

/// `first` and all that the pairs put after it.
fn following(pairs: &[[RankCall; 2]], first: RankCall) -> FxHashSet<RankCall> {
    let next = itertools::Itertools::into_group_map(pairs.iter().map(|&[from, to]| (from, to)));
    let (mut found, mut open) = (FxHashSet::from_iter([first]), vec![first]);
    while let Some(call) = open.pop() {
        open.extend(next.get(&call).into_iter().flatten().filter(|&&later| found.insert(later)));
    }
    found
}

/// Whether it is made after a fence or a start.
fn is_unlocked_access(process: &Process, call: EventId) -> bool {
    let Some(Op::Access(id)) = process.posted(call).next() else { return false };
    process.one_sided(id).is_some() && process[id].epoch.is_none_or(|epoch| process[epoch].kind == EpochKind::Start)
}
