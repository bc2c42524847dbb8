//! Takes one run through all stages of the timing analysis.

use super::activity::{compute_time, wall_of};
use super::last_steps::LastSteps;
use super::legend::{Legend, Lines};
use super::regions::Regions;
use super::sums::JobSums;
use super::timeline::Timeline;
use super::{RunTiming, Time, clocks, notes, unfinished};
use crate::matching::segments::{Halt, Segments};
use crate::matching::{Coverage, Job, Run};
use crate::store::RunFolder;
use crate::symbols::Symbols;
use crate::workers::Workers;
use racetrace_trace::{JobId, Mark, Nanos};
use rayon::prelude::*;

/// One result for each job with all its parts, and an empty one for a run that has none.
pub fn measure(run: &Run, timelines: &[Timeline], symbols: &Symbols) -> Vec<RunTiming> {
    let lines = Lines::of(run, symbols, Lines::default());
    if run.jobs.is_empty() {
        return vec![blank(run)];
    }
    let of_parts = |(parts, job): (&[(&Job, &Timeline)], JobId)| {
        let (mut sums, mut legend) = (JobSums::default(), Legend { lines: &lines, regions: Regions::default() });
        for (part, timeline) in parts {
            legend.regions = Regions::of(&part.processes, &legend.regions, None);
            sums.append(JobSums::of(part, timeline, &legend));
        }
        let timing = sums.finish(parts[parts.len() - 1].0, &legend, RunTiming { job, ..blank(run) });
        // Ranks that enter a part at different times have not left MPI_Init so.
        RunTiming {
            startup_skew: if run.coverage == Coverage::Whole { timing.startup_skew } else { Time(0) },
            ..timing
        }
    };
    let all = Vec::from_iter(run.jobs.iter().zip(timelines));
    all.chunk_by(|a, b| a.0.name == b.0.name).zip(JobId::all()).map(of_parts).collect()
}

/// The same for a run that is read in segments, which the workers share. Member 0 gets it, with the last segment.
pub(super) fn measure_in_segments(
    workers: &dyn Workers,
    folder: &RunFolder,
    symbols: &Symbols,
) -> Result<Option<(RunTiming, Run)>, Halt> {
    let mut segments = Segments::open(workers, &[folder])?;
    let (mut sums, mut lines, mut regions, mut last) = (JobSums::default(), Lines::default(), Regions::default(), None);
    let mut last_steps: Option<Vec<LastSteps>> = None;
    while let Some(mut runs) = segments.next_segments()? {
        let own = runs.pop().flatten();
        // All workers number lines and regions alike, in the order in which the segments have them.
        let names = own.iter().map(|run| {
            let (sites, tree) = (
                Lines::of(run, symbols, Lines::default()),
                Regions::of(&run.jobs[0].processes, &Regions::default(), None).tree,
            );
            let has_steps = run.processes().flat_map(|it| &it.trace.marks).any(|it| matches!(it.mark, Mark::Step(_)));
            (sites.into_sites(), tree, run.goes_on, has_steps)
        });
        let mut ender = None;
        for (member, (sites, tree, goes_on, has_steps)) in workers.share(names.collect()).into_iter().enumerate() {
            lines.adopt(sites);
            regions.adopt(tree);
            if has_steps && last_steps.is_none() {
                last_steps = Some(LastSteps::of_long_run(workers, folder)?);
            }
            ender = (!goes_on).then_some(member);
        }
        let measured = own.iter().map(|run| {
            let (job, lines) = (&run.jobs[0], &Lines::of(run, symbols, lines.clone()));
            let regions = Regions::of(&job.processes, &regions, last_steps.as_deref());
            JobSums::of(job, &timelines(run)[0], &Legend { lines, regions })
        });
        workers.collect(measured.collect()).into_iter().for_each(|next| sums.append(next));
        last = match ender {
            None => None,
            Some(0) => own.filter(|_| workers.member() == 0),
            Some(member) => segments.copy_to_first(member, &[own.as_ref()])?.pop().flatten(),
        };
    }
    Ok(last.map(|run| {
        let legend = Legend { lines: &Lines::of(&run, symbols, lines), regions };
        (sums.finish(&run.jobs[0], &legend, blank(&run)), run)
    }))
}

fn blank(run: &Run) -> RunTiming {
    RunTiming {
        name: run.folder.name.clone(),
        complete: run.is_complete(),
        notes: notes::on_run(run),
        ..RunTiming::default()
    }
}

/// The timeline of each job.
pub fn timelines(run: &Run) -> Vec<Timeline> {
    let of_job = |job| {
        let mut timeline = clocks::align(&run[job]);
        unfinished::extend(&mut timeline, run, job);
        timeline
    };
    JobId::all().take(run.jobs.len()).map(of_job).collect()
}

/// The sums of the ranks' compute times and of their times in MPI. Lengths of time need no aligned clocks.
pub fn compute_and_mpi(run: &Run) -> [Nanos; 2] {
    let mut ranks: Vec<[u64; 2]> = Vec::new();
    for (job, number) in run.jobs.iter().zip(JobId::all()) {
        let mut timeline = clocks::first_guess(job).0;
        unfinished::extend(&mut timeline, run, number);
        ranks.par_extend(job.processes.par_iter().filter_map(|process| {
            let wall = wall_of(process, &timeline)?;
            let compute = compute_time(process, &timeline, &wall);
            Some([compute, wall.end - wall.start - compute])
        }));
    }
    [0, 1].map(|part| Nanos(ranks.iter().map(|rank| Time(rank[part])).sum::<Time>().0))
}
