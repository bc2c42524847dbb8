//! The findings about a setting's time, in words.

use super::names;
use crate::view::text::{bytes, counted, percent};
use racetrace_analyzer::timing::{
    Category, IoDiagnosis, IoTiming, RankTime, RunTiming, Scaling, SettingTiming, Share, Time, TimedBlock, Timing,
    TimingFinding, TimingNote, Topic,
};
use serde::Serialize;

#[derive(Serialize)]
pub struct FindingText {
    topic: &'static str,
    pub text: String,
    /// What to do instead.
    pub advice: Option<String>,
    seconds: Time,
}

pub fn of(timing: &Timing, setting: &SettingTiming) -> Vec<FindingText> {
    setting.findings.iter().map(|&finding| FindingText::of(finding, timing.typical(setting), setting)).collect()
}

impl FindingText {
    fn of(TimingFinding { topic, seconds }: TimingFinding, run: &RunTiming, setting: &SettingTiming) -> Self {
        let runs = setting.compared_runs.len();
        let (topic, text, advice) = match topic {
            Topic::Summary => ("summary", summary(run), None),
            Topic::Region { row, slowest } => {
                let (name, share) = (&run.regions[row].name, percent(seconds.share_of(run.mean().wall)));
                let mut text = format!(
                    "The slowest region is “{name}”: {seconds} on the mean rank without its waits, {share} of the run."
                );
                text.extend(slowest.map(|it| format!(" On rank {} it takes {}.", it.rank, it.seconds)));
                ("region", text, None)
            }
            Topic::Blame { row, is_one_rank, agreeing_runs, longest_wait } => {
                let text = blame(run, &run.blame[row], is_one_rank, [agreeing_runs, runs]);
                ("blame", text + &longest_wait.map(|wait| longest(run, wait)).unwrap_or_default(), None)
            }
            Topic::Transfer { site, has_slow_calls } => {
                let advice = "Unless these calls move megabytes, ranks may be waiting for a core: give each its own.";
                ("transfer", transfer(run, site), has_slow_calls.then(|| advice.to_owned()))
            }
            Topic::Io { row } => {
                let (text, advice) = io(run, &run.io[row]);
                ("io", text, advice)
            }
            Topic::Barrier { block } => ("barrier", barrier(&run.blocks[block]), None),
            Topic::Startup => {
                let text = format!("The ranks leave MPI_Init up to {} apart.", run.startup_skew);
                ("startup", text, Some("Put a barrier before the first timer.".to_owned()))
            }
            Topic::Noise => {
                ("noise", noise(run), Some("Check that each rank is bound to a core of its own.".to_owned()))
            }
            Topic::Spread => {
                let [min, max] = [setting.elapsed.min, setting.elapsed.max].map(Time::from_seconds);
                ("spread", format!("The {runs} runs take from {min} to {max}, so one timing says little."), None)
            }
        };
        Self { topic, text, advice, seconds }
    }
}

pub fn on_scaling(Scaling { parameter, points, .. }: &Scaling) -> String {
    let (first, last) = (&points[0], &points[points.len() - 1]);
    let mut text = format!(
        "From {parameter}={} to {parameter}={} the run goes from {} to {}, a speed-up of {:.2}",
        first.value, last.value, first.elapsed, last.elapsed, last.speedup
    );
    text += &last.efficiency.map_or(".".to_owned(), |efficiency| {
        format!(" and an efficiency of {} on {}.", percent(efficiency), counted(last.ranks as u64, "rank"))
    });
    if let Some(part) = last.grows {
        let (before, after) = (first.total[part], last.total[part]);
        text += &format!(" Summed over ranks, {} grows most: from {before} to {after}.", names::of_category(part));
    }
    text
}

fn summary(run: &RunTiming) -> String {
    if run.recorded_ranks() == 0 {
        return "No rank got past MPI_Init in the traces.".to_owned();
    }
    let share = |time: Time| percent(time.share_of(run.total.wall));
    let mut parts = vec![format!("{} compute", share(run.total.compute))];
    let others =
        [(run.total.waiting(), "waiting for other ranks"), (run.total.transfer, "transfer"), (run.total.io, "I/O")];
    parts.extend(
        others
            .into_iter()
            .filter(|(time, _)| time.share_of(run.total.wall) >= 0.001)
            .map(|(time, name)| format!("{} {name}", share(time))),
    );
    let ranks = counted(run.recorded_ranks() as u64, "rank");
    let lasts = match run.notes.iter().find_map(|it| if let TimingNote::Overran(time) = it { Some(time) } else { None })
    {
        Some(time) => {
            format!("went on after MPI_Finalize until it was ended, {time} after its start. Its MPI job took")
        }
        None if run.complete => "takes".to_owned(),
        None => "did not finish, and lasted".to_owned(),
    };
    let mut text = format!("The run {lasts} {} on {ranks}: {}.", run.elapsed, parts.join(", "));
    let overlap = run.total.overlap.share_of(run.total.compute);
    if overlap >= 0.005 {
        text += &format!(" Up to {} of the compute overlaps communication.", percent(overlap));
    }
    text
}

fn blame(run: &RunTiming, share: &Share, is_one_rank: bool, [agreeing, runs]: [usize; 2]) -> String {
    let (RankTime { rank, seconds }, code, all) = (share.ranks[0], names::of_code(&share.code), share.seconds);
    let who = if is_one_rank {
        format!("Rank {rank} makes the others wait {seconds} in all, because of {code}.")
    } else {
        let part = percent(seconds.share_of(all));
        format!("Several ranks make others wait, {all} in all, because of {code}; rank {rank} causes {part}.")
    };
    let agreement =
        (runs > 1).then(|| format!(", and stands out, with rank {rank} in the lead, in {agreeing} of {runs} runs"));
    let waiting = percent(all.share_of(run.total.waiting()));
    format!("{who} That code is behind {waiting} of the waiting{}.", agreement.unwrap_or_default())
}

fn longest(run: &RunTiming, (site, kind): (usize, Category)) -> String {
    let site = &run.sites[site];
    format!(
        " Ranks wait longest in {} ({}, {}).",
        names::of_site(site),
        names::of_category(kind),
        site.tally.times[kind]
    )
}

fn transfer(run: &RunTiming, site: usize) -> String {
    let site = &run.sites[site];
    let (time, calls) = (site.tally.times.transfer, site.tally.count);
    format!(
        "{} spends {} of the run on transfer, with no rank known to be late: {} of {} each.",
        names::of_site(site),
        percent(time.share_of(run.total.wall)),
        counted(calls, "call"),
        time.per(calls as usize)
    )
}

fn io(run: &RunTiming, site: &IoTiming) -> (String, Option<String>) {
    let has = |diagnosis| site.diagnoses.contains(&diagnosis);
    let (small, holes, waits) =
        (has(IoDiagnosis::SmallRequests), has(IoDiagnosis::NonContiguous), has(IoDiagnosis::CollectiveWaiting));
    let words = [(small, "small "), (holes, "non-contiguous "), (site.collective, "collective ")];
    let kind: String = words.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| word).collect();
    let verb = if site.writes { "write" } else { "read" };
    let mut text = format!(
        "{} makes {} per rank, of {} each. That line takes {} of the run.",
        site.site,
        counted(site.requests / site.ranks, &format!("{kind}{verb}")),
        bytes(site.bytes / site.requests),
        percent(site.line_seconds.share_of(run.total.wall))
    );
    if waits {
        text += &format!(
            " The ranks spend {} of that waiting for each other.",
            percent(site.waiting.share_of(site.line_seconds))
        );
    }
    let remedies = [
        (
            small,
            format!(
                "Each request has a fixed cost, which more ranks do not shrink: {verb} a rank's whole share in one call \
             (a larger count or hyperslab), or let PnetCDF merge them (ncmpi_{}_vara, then one ncmpi_wait_all).",
                if site.writes { "iput" } else { "iget" }
            ),
        ),
        (
            holes && !site.collective,
            format!(
                "Use the collective call (MPI_File_{verb}_all, PnetCDF's _all functions, H5FD_MPIO_COLLECTIVE), so that \
             MPI can join the ranks' pieces into long stretches."
            ),
        ),
        (
            holes && site.collective,
            "Split the array along its slowest dimension, so that each share is one stretch of the file.".to_owned(),
        ),
        (
            waits && !small,
            format!(
                "Every collective call waits for the slowest rank: make fewer of them, even out the work between them, \
             or {verb} contiguous shares independently."
            ),
        ),
    ];
    let advice: Vec<String> = remedies.into_iter().filter(|(applies, _)| *applies).map(|(_, remedy)| remedy).collect();
    (text, Some(advice.join(" ")))
}

fn barrier(block: &TimedBlock) -> String {
    format!(
        "A timer between the barriers at {} and {} reads {}, while the ranks' own times run from {} to {}. Without the \
         first barrier it would read from {} to {}, depending on the rank.",
        block.from.place,
        block.to.place,
        block.between_barriers,
        block.fastest_own,
        block.slowest_own,
        block.least_without_first_barrier,
        block.most_without_first_barrier
    )
}

fn noise(run: &RunTiming) -> String {
    let (worst, lost) = (&run.noise[0], run.noise_total.seconds);
    format!(
        "Noise may have cost {lost} in all, in {}. At worst rank {} took {} instead of {} for {}.",
        counted(run.noise_total.count, "hold-up"),
        worst.rank,
        worst.seconds,
        worst.usual,
        names::of_code(&worst.code)
    )
}
