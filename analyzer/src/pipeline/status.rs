//! Where the ranks of a job are, also while it runs.

use crate::Error;
use crate::store::{RunFolder, digest_of_end};
use crate::symbols::{CallPath, Stack, Symbols};
use itertools::Itertools;
use racetrace_trace::{
    Death, Ending, Mark, Operation, Outcome, Rank, SiteId, Switch, ThreadId, Trace, TraceName, TraceStream,
};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

/// A rank advances if its trace grows within this time.
const WATCH: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    InCall,
    /// Its polls fail.
    Polling,
    /// It is outside MPI, after the call.
    Computing,
    /// Its calls are left out of the recording.
    Unrecorded,
    Died,
    /// There is no trace of it, or none yet.
    Missing,
    Finished,
}

/// The threads that do the same.
#[derive(Clone, Debug)]
pub struct RankGroup {
    pub job: String,
    pub ranks: Vec<Rank>,
    pub activity: Activity,
    /// Whether they make new calls.
    pub advances: bool,
    /// The last call.
    pub call: String,
    pub stack: CallPath,
    /// The least and the greatest: of the time since the activity began, and of the step that the program has marked.
    pub seconds: [f64; 2],
    pub steps: Option<[u64; 2]>,
}

struct ThreadStatus {
    activity: Activity,
    stack: Stack,
    /// By the calendar, in nanoseconds.
    since: u64,
    step: Option<u64>,
}

/// The ranks that stand still come first. `end` is when the run ended, if it has.
pub fn status(run: &RunFolder, end: Option<SystemTime>, symbols: &Symbols) -> Result<Vec<RankGroup>, Error> {
    let digests = || Vec::from_iter(run.traces.iter().map(|name| digest_of_end(&run.trace_path(name))));
    let (start, before) = (Instant::now(), digests());
    std::thread::sleep(if end.is_none() { WATCH.saturating_sub(start.elapsed()) } else { Duration::ZERO });
    let advances = Vec::from_iter(before.iter().zip(digests()).map(|(&before, now)| before != now));
    let read = |name: &TraceName| {
        let (threads, size) = threads(run, name)?;
        Ok((
            threads,
            size,
            end.unwrap_or_else(SystemTime::now).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default(),
        ))
    };
    let ranks: Vec<_> = run.traces.par_iter().map(read).collect::<Result<_, Error>>()?;
    symbols.load_stored(&run.path);
    let mut groups: BTreeMap<_, RankGroup> = BTreeMap::new();
    let missing = missing(run.traces.iter().zip(ranks.iter().map(|it| it.1)), symbols);
    for ((name, advances), (threads, _, now)) in run.traces.iter().zip(advances).zip(ranks) {
        for ThreadStatus { activity, stack, since, step } in threads {
            let (seconds, path) = (now.saturating_sub(Duration::from_nanos(since)).as_secs_f64(), symbols.path(&stack));
            let group = groups
                .entry((name.job.clone(), advances, activity, stack.call.clone(), path.clone()))
                .or_insert_with(|| RankGroup {
                    job: name.job.clone(),
                    ranks: Vec::new(),
                    activity,
                    advances,
                    call: stack.call,
                    stack: path,
                    seconds: [seconds; 2],
                    steps: None,
                });
            group.ranks.extend(Some(name.rank).filter(|rank| group.ranks.last() != Some(rank)));
            group.seconds = [group.seconds[0].min(seconds), group.seconds[1].max(seconds)];
            group.steps = group.steps.into_iter().flatten().chain(step).minmax().into_option().map(<[u64; 2]>::from);
        }
    }
    Ok(groups
        .into_values()
        .chain(missing)
        .sorted_by_key(|it| {
            (it.job.clone(), it.activity == Activity::Finished, it.advances, it.ranks.len(), it.ranks[0])
        })
        .collect())
}

/// Takes each trace with the size of its job.
fn missing<'a>(traces: impl Iterator<Item = (&'a TraceName, u32)>, symbols: &Symbols) -> Vec<RankGroup> {
    let of_job = |traces: Vec<(&TraceName, u32)>| {
        let (present, size) =
            (BTreeSet::from_iter(traces.iter().map(|it| it.0.rank)), traces.iter().map(|it| it.1).max()?);
        let ranks = Vec::from_iter((0..size).map(Rank).filter(|rank| !present.contains(rank)));
        (!ranks.is_empty()).then(|| RankGroup {
            job: traces[0].0.job.clone(),
            ranks,
            activity: Activity::Missing,
            advances: false,
            call: String::new(),
            stack: symbols.path(&Stack::default()),
            seconds: [0.0; 2],
            steps: None,
        })
    };
    traces.into_group_map_by(|it| it.0.job_digest()).into_values().filter_map(of_job).collect()
}

/// The main thread and the others that are in a call, with the size of the job.
fn threads(run: &RunFolder, name: &TraceName) -> Result<(Vec<ThreadStatus>, u32), Error> {
    let (mut last, mut step) = (BTreeMap::<ThreadId, (Activity, SiteId, u64)>::new(), None);
    let trace = TraceStream::skim(&run.trace_path(name), |trace: &Trace| {
        for event in &trace.events {
            let polling_since = last.get(&event.thread).filter(|it| it.0 == Activity::Polling).map(|it| it.2);
            let (activity, since) = match trace.outcome(event) {
                None if polling_since.is_none() || !trace.call(event).operation.is_poll() => {
                    (Activity::InCall, event.entry.0)
                }
                None | Some(Outcome::NotYet) => (Activity::Polling, polling_since.unwrap_or(event.entry.0)),
                Some(_) if trace.call(event).operation == Operation::Finalize => (Activity::Finished, event.exit.0),
                Some(_) => (Activity::Computing, event.exit.0),
            };
            last.insert(event.thread, (activity, trace.call(event).site, since));
        }
        step = trace
            .marks
            .iter()
            .rev()
            .find_map(|it| if let Mark::Step(step) = it.mark { Some(step) } else { None })
            .or(step);
    })?;
    let pause = trace.switches.last().filter(|it| it.switch == Switch::Off).map(|it| it.time.0);
    let step = step.filter(|_| pause.is_none());
    let has_died = trace.ending != Ending::Closed && trace.death.is_some_and(|it| !matches!(it, Death::Killed(_)));
    let stacks = Stack::all_of(&trace);
    let describe = |(_, (activity, site, since)): (ThreadId, (Activity, SiteId, u64))| {
        let (activity, since) = match (activity, pause) {
            _ if has_died => (Activity::Died, since),
            (Activity::Computing | Activity::Polling, Some(pause)) => (Activity::Unrecorded, pause),
            _ => (activity, since),
        };
        ThreadStatus {
            activity,
            stack: stacks[site.index()].clone(),
            since: trace.header.realtime_origin.saturating_add(since),
            step,
        }
    };
    let shown = last.into_iter().filter(|(thread, it)| *thread == ThreadId(0) || it.0 == Activity::InCall);
    Ok((shown.map(describe).collect(), trace.header.world_size))
}
