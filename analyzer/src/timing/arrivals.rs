//! The last rank to enter each collective, found once so that no member has to search for it.

use super::grown;
use super::timeline::Timeline;
use crate::causality::Contributors;
use crate::matching::{Instance, Job, Process, Span};
use crate::{EventId, PartId};
use racetrace_trace::{CollectiveKind, Rank, ThreadId};
use rustc_hash::FxHashMap;

/// The entry to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub time: u64,
    pub rank: Rank,
    pub thread: ThreadId,
    pub event: EventId,
}

pub struct Arrivals<'a> {
    timeline: &'a Timeline,
    /// By series and ordinal, for each of the two groups.
    last: Vec<Vec<[Option<Entry>; 2]>>,
    /// For a scan, by group rank: the last among that group rank and those before it.
    scans: FxHashMap<(u32, u32), Vec<Option<Entry>>>,
    /// By rank and transfer, a position in `last_at_file`.
    file_calls: Vec<Vec<Option<u32>>>,
    last_at_file: Vec<Entry>,
}

impl<'a> Arrivals<'a> {
    pub fn of(job: &Job, timeline: &'a Timeline) -> Self {
        let (last, scans, file_calls, last_at_file) = Default::default();
        let mut arrivals = Self { timeline, last, scans, file_calls, last_at_file };
        for process in job.processes.iter() {
            for part in process.part_ids() {
                if let Some(instance) = job.instance(process, part) {
                    arrivals.add(process, part, &instance);
                }
            }
        }
        for entries in arrivals.scans.values_mut() {
            (1..entries.len())
                .for_each(|group_rank| entries[group_rank] = entries[group_rank].max(entries[group_rank - 1]));
        }
        arrivals.add_file_calls(job);
        arrivals
    }

    #[inline]
    pub fn entry(&self, process: &Process, event: EventId) -> Entry {
        Entry {
            time: self.timeline.entry(process, event).0,
            rank: process.rank(),
            thread: process[event].thread,
            event,
        }
    }

    /// `None` if that member's trace ends before the collective.
    pub fn of_member(&self, instance: &Instance, group_rank: u32) -> Option<Entry> {
        instance.part(group_rank).map(|(process, part)| self.entry(process, process[part].span.post))
    }

    pub fn last_among(&self, instance: &Instance, members: &Contributors) -> Option<Entry> {
        let sides = self.last[instance.series_number as usize][instance.ordinal as usize];
        let last = || sides.into_iter().max().flatten();
        match members {
            Contributors::Range(group_ranks) if is_scan(instance.collective.kind) => {
                self.scans[&(instance.series_number, instance.ordinal)][group_ranks.end as usize - 1]
            }
            Contributors::Range(group_ranks) => sides[usize::from(group_ranks.start > 0)],
            Contributors::Root(group_rank) => self.of_member(instance, *group_rank),
            // A long list nearly always holds the last of all, which saves going through it.
            Contributors::Listed(ranks) => last().filter(|last| ranks.position(last.rank).is_some()).or_else(|| {
                ranks.iter().filter_map(|rank| self.of_member(instance, instance.group().group_rank(rank)?)).max()
            }),
            Contributors::All => last(),
        }
    }

    /// `None` unless the transfer is collective.
    pub fn last_at_file(&self, process: &Process, transfer: u32) -> Option<Entry> {
        self.file_calls[process.rank().index()][transfer as usize].map(|call| self.last_at_file[call as usize])
    }

    fn add(&mut self, process: &Process, part: PartId, instance: &Instance) {
        let entry = Some(self.entry(process, process[part].span.post));
        let series = grown(&mut self.last, instance.series_number as usize);
        let side = usize::from(instance.group().side(instance.group_rank).start > 0);
        let last = &mut grown(series, instance.ordinal as usize)[side];
        *last = entry.max(*last);
        if is_scan(process.collective(part).kind) {
            let group_ranks = self.scans.entry((instance.series_number, instance.ordinal)).or_default();
            *grown(group_ranks, instance.group_rank as usize) = entry;
        }
    }

    /// All ranks that opened a file make its collective calls in one order.
    fn add_file_calls(&mut self, job: &Job) {
        let mut files: FxHashMap<_, Vec<u32>> = FxHashMap::default();
        for process in job.processes.iter() {
            let mut counts = FxHashMap::default();
            let join = |span: &Span| {
                let (io, entry) = (process.io(span), self.entry(process, span.post));
                let file = (io.collective?, process.trace.names[io.path.index()].as_str());
                let (calls, count) = (files.entry(file).or_default(), counts.entry(file).or_insert(0));
                if *count == calls.len() {
                    calls.push(self.last_at_file.len() as u32);
                    self.last_at_file.push(entry);
                }
                let call = calls[*count];
                *count += 1;
                self.last_at_file[call as usize] = entry.max(self.last_at_file[call as usize]);
                Some(call)
            };
            let calls = process.transfers.iter().map(join).collect();
            self.file_calls.push(calls);
        }
    }
}

fn is_scan(kind: CollectiveKind) -> bool {
    matches!(kind, CollectiveKind::Scan | CollectiveKind::Exscan)
}
