//! Cuts several runs at the same meetings of their ranks, and hands the segments out to the workers.

use super::counts::{Counts, Uses};
use super::rank_reader::{RankReader, Standing};
use crate::Error;
use crate::matching::process::Earlier;
use crate::matching::run::check_memory;
use crate::matching::{Job, Process, Run};
use crate::store::{Exit, RunFolder};
use crate::workers::Workers;
use bincode::{Decode, Encode};
use racetrace_trace::{Nanos, Trace};
use rayon::prelude::*;

/// The calls in the segments of all runs that are read together, and in that of one rank at least.
const CALLS_IN_HAND: usize = 200_000;
const CALLS_PER_RANK: usize = 2_000;

/// Runs that are read side by side must not need more memory than two whole ones. So each rank needs this much trace
/// for each run, and a segment may have about as many calls as this many bytes hold.
const BYTES_PER_STREAM: u64 = 50 << 10;
const BYTES_PER_CALL: u64 = 4;

/// Why the next segment cannot be had.
pub enum Halt {
    /// The run has to be read whole after all.
    Unfit,
    Failed(Error),
}

/// All workers make the same calls on it.
pub struct Segments<'a> {
    workers: &'a dyn Workers,
    runs: Vec<RunReader<'a>>,
    /// How many calls of a rank make a segment.
    calls: usize,
    /// How many it may have.
    most_calls: usize,
}

struct RunReader<'a> {
    folder: &'a RunFolder,
    /// By the ranks that this worker reads.
    ranks: Vec<RankReader>,
    counts: Vec<Counts>,
    goes_on: bool,
    longest_silence: Nanos,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl<'a> Segments<'a> {
    pub fn open(workers: &'a dyn Workers, folders: &[&'a RunFolder]) -> Result<Self, Halt> {
        let (ranks, calls) = (folders.iter().map(|it| it.traces.len()).sum::<usize>(), folders[0].segment_calls);
        let longest = folders.iter().map(|it| it.trace_bytes / it.traces.len().max(1) as u64).max().unwrap_or(0);
        let (share, is_free) = (longest / folders.len() as u64, calls.is_some() || folders.len() <= 2);
        let open =
            |&folder: &&'a RunFolder| RunReader::open(folder, workers.part(workers.member(), folder.traces.len()));
        let runs: Option<Vec<_>> =
            (is_free || share >= BYTES_PER_STREAM).then(|| folders.iter().map(open).collect()).flatten();
        agreed(workers, runs.as_ref().map(drop))?;
        let calls = calls.unwrap_or(CALLS_PER_RANK.max(CALLS_IN_HAND / ranks.max(1)));
        let most_calls = if is_free { usize::MAX } else { (2 * calls).max((2 * share / BYTES_PER_CALL) as usize) };
        Ok(Self { workers, runs: runs.ok_or(Halt::Unfit)?, calls, most_calls })
    }

    /// By run, this worker's next segment, unless the run is over before it. Member 0 gets the earliest.
    /// `None` once all runs are over.
    pub fn next_segments(&mut self) -> Result<Option<Vec<Option<Run>>>, Halt> {
        let workers = self.workers;
        if self.runs.iter().all(|run| !run.goes_on) {
            return Ok(None);
        }
        let (mut pieces, mut goes_on) = (Vec::new(), Vec::new());
        for member in 0..workers.size() {
            pieces.push(self.cut()?);
            goes_on.extend(self.runs.iter().map(|run| run.goes_on).filter(|_| member == workers.member()));
        }
        let follow = |traces: Vec<Trace>| traces.into_par_iter().map(Process::new).collect();
        let mut processes: Vec<Vec<Process>> = workers.join_rows(pieces).into_par_iter().map(follow).collect();
        self.count_on(&mut processes);
        let assemble = |((run, processes), goes_on): ((&RunReader<'_>, _), _)| assemble(run.folder, processes, goes_on);
        let mut segments: Vec<_> =
            self.runs.par_iter().zip(processes).zip(goes_on).map(assemble).collect::<Result<_, _>>()?;
        self.carry_silences(&mut segments);
        Ok(Some(segments))
    }

    /// Gives member 0 a copy of the segments that `owner` has, which is another member. Each passes its own.
    pub(crate) fn copy_to_first(&self, owner: usize, own: &[Option<&Run>]) -> Result<Vec<Option<Run>>, Error> {
        type Parcel = (Vec<(Trace, Option<Earlier>)>, bool, Nanos);
        let pack = |run: &Run| -> Parcel {
            (
                run.processes().map(|it| (it.trace.clone(), it.earlier.clone())).collect(),
                run.goes_on,
                run.earlier_silence,
            )
        };
        let parcels =
            own.iter().filter(|_| self.workers.member() == owner).map(|run| run.map(pack).unwrap_or_default());
        let unpack = |((ranks, goes_on, earlier_silence), reader): (Parcel, &RunReader<'_>)| {
            let processes = ranks.into_par_iter().map(|(trace, earlier)| Process { earlier, ..Process::new(trace) });
            Ok(assemble(reader.folder, processes.collect(), goes_on)?.map(|run| Run { earlier_silence, ..run }))
        };
        self.workers.collect(parcels.collect()).into_iter().zip(&self.runs).map(unpack).collect()
    }

    /// By run, the next piece of each rank that this worker reads.
    fn cut(&mut self) -> Result<Vec<Vec<Trace>>, Halt> {
        let Self { workers, calls, most_calls, .. } = *self;
        // The busiest rank says how far to go, so that no other has much more.
        let reach: Option<Vec<u64>> = self.ranks().map(|rank| rank.meetings_within(calls)).collect();
        let reach = agreed(workers, reach.map(|all| all.into_iter().fold(u64::MAX, u64::min)))?;
        let mut meeting = reach.into_iter().fold(u64::MAX, u64::min);
        let standings = loop {
            let passed = self.ranks().try_for_each(|rank| rank.pass(meeting, most_calls));
            let of_run = |run: &RunReader<'_>| {
                run.ranks.iter().map(RankReader::standing).fold(Standing::default(), Standing::plus)
            };
            let all = agreed(workers, passed.map(|()| Vec::from_iter(self.runs.iter().map(of_run))))?;
            let join =
                |sums: Vec<Standing>, more: Vec<_>| sums.into_iter().zip(more).map(|(sum, it)| sum.plus(it)).collect();
            let standings = all.into_iter().reduce(join).unwrap_or_default();
            check_memory(self.runs[0].folder, standings.iter().map(|it| it.calls).sum())?;
            if standings.iter().all(Standing::allows_cut) {
                break standings;
            }
            meeting += 1;
        };
        let take = |(run, standing): (&mut RunReader<'_>, Standing)| {
            let pieces = run.ranks.par_iter_mut().map(RankReader::take).collect();
            run.goes_on = standing.goes_on;
            run.ranks.retain(|_| standing.goes_on);
            pieces
        };
        Ok(self.runs.par_iter_mut().zip(standings).map(take).collect())
    }

    fn ranks(&mut self) -> impl ParallelIterator<Item = &mut RankReader> {
        Vec::from_iter(self.runs.iter_mut().flat_map(|run| &mut run.ranks)).into_par_iter()
    }

    /// Tells the processes of each run how many operations came before.
    fn count_on(&mut self, processes: &mut [Vec<Process>]) {
        let uses = processes.iter().map(|run| run.par_iter().map(Uses::of).collect()).collect();
        let of_run = |(run, uses): (&mut RunReader<'_>, Vec<Uses>)| -> Vec<_> {
            run.counts.par_iter_mut().zip(uses).map(|(counts, uses)| counts.add(uses)).collect()
        };
        let segments = self.workers.split_rows(uses).into_iter();
        let earlier = segments.map(|runs| self.runs.iter_mut().zip(runs).map(of_run).collect()).collect();
        let earlier = self.workers.join_rows(earlier).into_iter().flatten();
        processes.iter_mut().flatten().zip(earlier).for_each(|(process, earlier)| process.earlier = earlier);
    }

    fn carry_silences(&mut self, segments: &mut [Option<Run>]) {
        let silence = |(segment, run): (&Option<Run>, &RunReader<'_>)| {
            let exit = run.folder.manifest.as_ref().map(|it| it.exit);
            let was_ended = !matches!(exit, Ok(Exit::Code(0) | Exit::Unobserved | Exit::Unfinished));
            segment.as_ref().filter(|_| was_ended).map_or(Nanos(0), |it| it.silences().0)
        };
        let own: Vec<Nanos> = segments.par_iter().zip(&self.runs).map(silence).collect();
        for (member, silences) in self.workers.share(vec![own]).into_iter().enumerate() {
            for ((run, segment), silence) in self.runs.iter_mut().zip(&mut *segments).zip(silences) {
                if let Some(segment) = segment.as_mut().filter(|_| member == self.workers.member()) {
                    segment.earlier_silence = run.longest_silence;
                }
                run.longest_silence = run.longest_silence.max(silence);
            }
        }
    }
}

impl<'a> RunReader<'a> {
    fn open(folder: &'a RunFolder, ranks: std::ops::Range<usize>) -> Option<Self> {
        let first = folder.traces.first()?;
        let is_one_job = folder
            .traces
            .iter()
            .zip(0..)
            .all(|(name, rank)| name.job_digest() == first.job_digest() && name.rank.0 == rank);
        folder
            .manifest
            .as_ref()
            .ok()
            .filter(|it| it.recorder_faults.is_empty() && is_one_job && !folder.is_contested())?;
        let counts = ranks.clone().map(|_| Counts::default()).collect();
        let ranks =
            folder.traces[ranks].par_iter().map(|name| RankReader::open(folder, name)).collect::<Option<_>>()?;
        Some(Self { folder, ranks, counts, goes_on: true, longest_silence: Nanos(0) })
    }
}

/// `None` if there are no processes.
fn assemble(folder: &RunFolder, processes: Vec<Process>, goes_on: bool) -> Result<Option<Run>, Error> {
    if processes.is_empty() {
        return Ok(None);
    }
    let mut run = Run::of_jobs(folder, vec![Job::new(folder.traces[0].job.clone(), processes)], Vec::new())?;
    if let Some(manifest) = run.folder.manifest.as_mut().ok().filter(|_| goes_on) {
        (manifest.exit, manifest.standstill) = (Exit::Code(0), None);
    }
    Ok(Some(Run { goes_on, ..run }))
}

/// The values of all workers, if each has one.
fn agreed<T: Encode + Decode<()> + Clone>(workers: &dyn Workers, own: Option<T>) -> Result<Vec<T>, Halt> {
    workers.share(vec![own]).into_iter().collect::<Option<_>>().ok_or(Halt::Unfit)
}
