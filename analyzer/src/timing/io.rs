//! The reads and writes of each call site, and what is wrong with them.

use super::causes::Causes;
use super::legend::{LineId, Lines};
use super::{IoDiagnosis, IoTiming, RunTiming, Time, Times};
use crate::matching::{Op, Phase};
use bincode::{Decode, Encode};
use racetrace_trace::{IoKind, Rank};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Below this mean size, the cost of a request exceeds that of its bytes on common file systems.
const SMALL_BYTES: u64 = 256 << 10;
/// Per rank. With fewer, there is little to merge.
const MANY_REQUESTS: u64 = 32;
/// A line that takes less of the run than this is not worth changing.
const LEAST_SHARE_OF_RUN: f64 = 0.01;
const MUCH_WAITING: f64 = 0.3;

#[derive(Default, Encode, Decode)]
pub struct IoSums {
    sites: BTreeMap<LineId, IoTiming>,
    files: FxHashMap<LineId, FxHashSet<String>>,
    users: FxHashMap<LineId, FxHashSet<Rank>>,
}

impl IoSums {
    pub fn add(&mut self, causes: &Causes, lines: &Lines) {
        let Self { sites, files, users } = self;
        for process in causes.job.processes.iter() {
            for event in process.events().filter(|_| !process.transfers.is_empty()) {
                let (entry, exit) = (causes.timeline.entry(process, event), causes.timeline.exit(process, event));
                let acts = process.acts(event);
                for act in acts {
                    let Op::Io(transfer) = act.op() else { continue };
                    let span = &process.transfers[transfer as usize];
                    let io = process.io(span);
                    if !matches!(io.kind, IoKind::Read | IoKind::Write) {
                        continue;
                    }
                    let (line, path) = (lines.of_call(process, span.post), &process.trace.names[io.path.index()]);
                    let site = sites.entry(line).or_insert_with(|| IoTiming {
                        site: lines.site(line),
                        writes: io.kind == IoKind::Write,
                        collective: io.collective.is_some(),
                        path: path.clone(),
                        ..IoTiming::default()
                    });
                    // A call that ends several requests is shared among them.
                    let sharers = if span.post == event { 1 } else { acts.len() };
                    if act.phase == Phase::Post {
                        let files = files.entry(line).or_default();
                        files.extend((!files.contains(path)).then(|| path.clone()));
                        users.entry(line).or_default().insert(process.rank());
                        site.requests += 1;
                        site.non_contiguous += u64::from(!io.contiguous);
                        site.bytes = site.bytes.saturating_add(io.bytes);
                    } else if let Some(last) = causes.arrivals.last_at_file(process, transfer)
                        && last.time <= exit.0
                    {
                        site.waiting += Time(last.time.saturating_sub(entry.0)).per(sharers);
                    }
                    if act.phase == Phase::Post || span.post != event {
                        site.seconds += Time(exit.since(entry).0).per(sharers);
                    }
                }
            }
        }
    }

    pub fn append(&mut self, later: Self) {
        for (line, more) in later.sites {
            let Some(site) = self.sites.get_mut(&line) else {
                self.sites.insert(line, more);
                continue;
            };
            site.requests += more.requests;
            site.non_contiguous += more.non_contiguous;
            site.bytes = site.bytes.saturating_add(more.bytes);
            site.waiting += more.waiting;
            site.seconds += more.seconds;
        }
        later.files.into_iter().for_each(|(line, files)| self.files.entry(line).or_default().extend(files));
        later.users.into_iter().for_each(|(line, ranks)| self.users.entry(line).or_default().extend(ranks));
    }

    /// `run` must have its total and its sites.
    pub fn rows(self, run: &RunTiming) -> Vec<IoTiming> {
        let mut at_place: FxHashMap<_, Times> = FxHashMap::default();
        run.sites.iter().for_each(|it| *at_place.entry(&it.site.place).or_default() += &it.tally.times);
        let counted = |(line, site)| IoTiming {
            files: self.files.get(&line).map_or(0, |it| it.len() as u64),
            ranks: self.users.get(&line).map_or(0, |it| it.len() as u64),
            ..site
        };
        let mut sites: Vec<IoTiming> = self.sites.into_iter().map(counted).collect();
        for site in &mut sites {
            // A library's own collectives before each request take the wait out of the request itself.
            let line = at_place.get(&site.site.place).copied().unwrap_or_default();
            site.line_seconds = site.seconds.max(line.in_mpi());
            site.waiting = site.waiting.max(if site.collective { line.collective_wait } else { Time(0) });
            site.diagnoses = diagnose(site, run.total.wall);
        }
        sites.sort_by_key(|site| Reverse(site.line_seconds));
        sites
    }
}

fn diagnose(site: &IoTiming, wall: Time) -> Vec<IoDiagnosis> {
    let are_many = site.requests >= MANY_REQUESTS * site.ranks;
    let symptoms = [
        (IoDiagnosis::SmallRequests, are_many && site.bytes / site.requests < SMALL_BYTES),
        // A collective request with holes is how ranks should read their shares of an array.
        (IoDiagnosis::NonContiguous, 2 * site.non_contiguous > site.requests && (are_many || !site.collective)),
        // Waiting at a single call is the fault of the code before it.
        (
            IoDiagnosis::CollectiveWaiting,
            site.requests > site.ranks && site.waiting.share_of(site.line_seconds) >= MUCH_WAITING,
        ),
    ];
    let matters = site.line_seconds.share_of(wall) >= LEAST_SHARE_OF_RUN;
    symptoms.into_iter().filter(|&(_, shows)| shows && matters).map(|(diagnosis, _)| diagnosis).collect()
}
