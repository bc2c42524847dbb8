//! Turns the strands of threads into pairs of calls that are ordered.

use crate::ThreadId;
use std::collections::BTreeMap;

/// The latest call of each thread, as a position in the trace's events.
type Calls = BTreeMap<ThreadId, u32>;

#[derive(Default)]
pub(super) struct Strands {
    /// By thread.
    threads: Vec<ThreadStrands>,
    pub handovers: Vec<(u32, u32)>,
    pub lineages: Vec<u64>,
}

#[derive(Clone, Default)]
struct ThreadStrands {
    /// For each strand, the calls that stand for all that came before its end, or before now.
    ends: Vec<Calls>,
    /// What the thread's next call follows.
    awaited: Calls,
}

impl Strands {
    /// `None` if it follows a strand that does not exist. `last_call` gives that of any thread.
    pub fn begin(
        &mut self,
        thread: ThreadId,
        lineage: Option<u64>,
        follows: &[(ThreadId, u32)],
        last_call: impl Fn(ThreadId) -> Option<u32>,
    ) -> Option<()> {
        let count = self.threads.len().max(thread.index() + 1);
        self.threads.resize(count, ThreadStrands::default());
        self.lineages.resize(count, 0);
        self.lineages[thread.index()] = lineage.unwrap_or(self.lineages[thread.index()]);
        let end_so_far = |own: &ThreadStrands, id| {
            Calls::from_iter(own.awaited.clone().into_iter().chain(last_call(id).map(|call| (id, call))))
        };
        let own = &mut self.threads[thread.index()];
        let end = end_so_far(own, thread);
        own.ends.last_mut().into_iter().for_each(|last| last.clone_from(&end));
        own.ends.push(Calls::new());
        for &(other, strand) in follows {
            let theirs = self.threads.get(other.index())?;
            let end = theirs.ends.get(strand as usize)?;
            let end = if strand as usize + 1 == theirs.ends.len() { end_so_far(theirs, other) } else { end.clone() };
            for (id, call) in end.into_iter().filter(|&(id, _)| id != thread) {
                let latest = self.threads[thread.index()].awaited.entry(id).or_insert(call);
                *latest = call.max(*latest);
            }
        }
        Some(())
    }

    /// `call` is the first since the thread began a strand.
    pub fn enter(&mut self, thread: usize, call: u32) {
        let awaited = std::mem::take(&mut self.threads[thread].awaited);
        self.handovers.extend(awaited.into_values().map(|earlier| (call, earlier)));
    }
}
