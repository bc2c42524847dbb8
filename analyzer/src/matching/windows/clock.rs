//! The times of all ranks' calls on one clock, roughly.

use crate::EventId;
use crate::matching::Process;
use racetrace_trace::Note;
use rustc_hash::FxHashMap;

/// How far the clocks of two hosts may still differ, in nanoseconds.
const HOST_SLACK: i64 = 200_000;

#[derive(Default)]
pub struct JobClock {
    /// By rank, what is added to its times.
    origins: Vec<i64>,
    pub slack: i64,
}

impl JobClock {
    /// Ranks on one host share its calendar. Hosts are aligned where they leave the making of a window together.
    pub fn of(processes: &[Process]) -> Self {
        let calendar = |process: &Process| process.trace.header.realtime_origin as i64;
        let (mut shifts, mut made) = (FxHashMap::default(), FxHashMap::default());
        let origin = |process: &Process| {
            let windows = process.trace.notes.iter().filter_map(|(call, note)| {
                let Note::Window(window) = note else { return None };
                Some((window.id, calendar(process).wrapping_add(process.trace.events[*call as usize].exit.0 as i64)))
            });
            let first_shared = || windows.clone().find_map(|(id, time)| Some(i64::wrapping_sub(*made.get(&id)?, time)));
            let shift = *shifts.entry(process.trace.header.host.clone()).or_insert_with(|| first_shared().unwrap_or(0));
            windows.for_each(|(id, time)| _ = made.entry(id).or_insert(time.wrapping_add(shift)));
            calendar(process).wrapping_add(shift)
        };
        Self { origins: processes.iter().map(origin).collect(), slack: if shifts.len() > 1 { HOST_SLACK } else { 0 } }
    }

    pub fn entry(&self, process: &Process, call: EventId) -> i64 {
        self.origins[process.rank().index()].wrapping_add(process[call].entry.0 as i64)
    }

    pub fn exit(&self, process: &Process, call: EventId) -> i64 {
        self.origins[process.rank().index()].wrapping_add(process[call].exit.0 as i64)
    }
}
