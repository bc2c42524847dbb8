//! A look at a run that is still going, to tell a hang from slow progress.

use crate::store::RunFolder;
use racetrace_trace::{Ending, Trace, TraceStream};
use rayon::prelude::*;
use std::path::Path;

#[derive(Clone, Copy, Debug, Default)]
pub struct Snapshot {
    /// In all traces. Polls that only repeat a failure do not count.
    calls: usize,
    trace_bytes: u64,
    /// Among the ranks that wait only in polls, the earliest last poll. It stands still if one has gone back to work.
    oldest_poll: Option<u64>,
    /// Whether some ranks have yet to finish, and each of those waits in MPI or polls in vain.
    pub all_wait: bool,
}

/// Equal if the job has got no further.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        (self.calls, self.trace_bytes, self.all_wait) == (other.calls, other.trace_bytes, other.all_wait)
    }
}

enum RankActivity {
    Working,
    InCall,
    /// With the calendar time of its last failed poll.
    Polling(u64),
}

impl Snapshot {
    /// Reading traces takes cores from the job, so it is left out while they have grown since `self`.
    #[must_use]
    pub fn next(self, run: &Path) -> Self {
        let Ok(folder) = RunFolder::open(run) else { return Self::default() };
        let trace_bytes = folder.trace_bytes;
        if trace_bytes != self.trace_bytes {
            return Self { trace_bytes, ..Self::default() };
        }
        let of_rank = |name| {
            let mut calls = 0;
            let end = TraceStream::skim(&folder.trace_path(name), |part| calls += part.events.len()).ok()?;
            Some((calls, (end.ending != Ending::Closed).then(|| state(&end))))
        };
        let ranks: Vec<(usize, Option<RankActivity>)> = folder.traces.par_iter().filter_map(of_rank).collect();
        let states = || ranks.iter().filter_map(|(_, state)| state.as_ref());
        let oldest_poll =
            states().filter_map(|it| if let &RankActivity::Polling(time) = it { Some(time) } else { None }).min();
        let all_wait = states().next().is_some()
            && !states().any(|state| matches!(state, RankActivity::Working))
            && (oldest_poll.is_none() || oldest_poll != self.oldest_poll);
        Self { calls: ranks.iter().map(|(calls, _)| calls).sum(), trace_bytes, oldest_poll, all_wait }
    }
}

fn state(trace: &Trace) -> RankActivity {
    let mut last_poll = None;
    for position in trace.blocked_calls() {
        let event = &trace.events[position];
        if trace.outcome(event).is_none() {
            return RankActivity::InCall;
        }
        last_poll = last_poll.max(Some(trace.repeats_after(position as u32).map_or(event.exit, |polls| polls.end)));
    }
    last_poll.map_or(RankActivity::Working, |time| {
        RankActivity::Polling(trace.header.realtime_origin.saturating_add(time.0))
    })
}
