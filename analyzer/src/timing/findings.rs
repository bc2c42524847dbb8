//! The few things about a setting's time that matter, in words.

use super::{Category, IoDiagnosis, IoTiming, RunTiming, Share, Spread, Time, TimedBlock};
use crate::words::{bytes, counted, percent};
use serde::Serialize;
use std::cmp::Reverse;

/// What costs less of the run than this is no finding.
const NOTABLE: f64 = 0.05;
/// Timers and runs that disagree by this much mislead.
const DISAGREEMENT: f64 = 0.1;
/// A network moves megabytes in this time, and a scheduler takes it to change between two ranks.
const SLOW_CALL: Time = Time(1_000_000);
const MOST_BLAMED: usize = 2;
const MOST_IO_SITES: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub topic: Topic,
    pub text: String,
    /// What to do instead.
    pub advice: Option<String>,
    /// How much of the mean rank's time it concerns.
    pub seconds: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Summary,
    Region,
    Blame,
    Transfer,
    Io,
    Barrier,
    Startup,
    Noise,
    Spread,
}

impl Finding {
    fn new(topic: Topic, seconds: Time, text: String) -> Self {
        Self { topic, text, advice: None, seconds }
    }

    fn advising(self, advice: &str) -> Self {
        Self { advice: Some(advice.to_owned()), ..self }
    }
}

pub fn of(run: &RunTiming, all: &[&RunTiming], elapsed: Spread) -> Vec<Finding> {
    if run.recorded_ranks() == 0 {
        return vec![Finding::new(Topic::Summary, Time(0), "No rank got past MPI_Init in the traces.".to_owned())];
    }
    let blamed = run.blame.iter().take(MOST_BLAMED).map(|share| blame(run, share, all));
    let mut findings: Vec<Finding> = [transfer(run), barrier(run), startup(run), noise(run), spread(all, elapsed)]
        .into_iter()
        .flatten()
        .chain(blamed)
        .filter(|finding| finding.seconds.share_of(run.mean().wall) >= NOTABLE)
        .chain(run.io.iter().filter_map(|site| io(run, site)).take(MOST_IO_SITES))
        .collect();
    findings.sort_by_key(|finding| Reverse(finding.seconds));
    [summary(run)].into_iter().chain(region(run)).chain(findings).collect()
}

fn summary(run: &RunTiming) -> Finding {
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
    let lasts = if run.complete { "takes" } else { "did not finish, and lasted" };
    let mut text = format!("The run {lasts} {} on {ranks}: {}.", run.elapsed, parts.join(", "));
    let overlap = run.total.overlap.share_of(run.total.compute);
    if overlap >= 0.005 {
        text += &format!(" Up to {} of the compute overlaps communication.", percent(overlap));
    }
    Finding::new(Topic::Summary, run.mean().wall, text)
}

/// The region with the most work on any one rank, since the others wait for that rank.
fn region(run: &RunTiming) -> Option<Finding> {
    let parts = run.regions.iter().skip(1).flat_map(|region| region.tally.ranks.iter().map(move |part| (region, part)));
    let (region, slowest) = parts.min_by_key(|(_, part)| Reverse(part.times.working()))?;
    let mean = region.tally.times.per(run.recorded_ranks());
    let (most, usual) = (slowest.times.working(), mean.working());
    let mut text = format!(
        "The slowest region is “{}”: {usual} on the mean rank without its waits, {} of the run.",
        region.name,
        percent(usual.share_of(run.mean().wall))
    );
    if most.share_of(usual) > 1.0 + DISAGREEMENT {
        text += &format!(" On rank {} it takes {most}.", slowest.rank);
    }
    Some(Finding::new(Topic::Region, usual, text))
}

fn blame(run: &RunTiming, share: &Share, all: &[&RunTiming]) -> Finding {
    let worst = share.ranks[0];
    let (code, waiting) = (&share.code.description, percent(share.seconds.share_of(run.total.waiting())));
    let is_one_rank = is_mostly_one_rank(share);
    let mut text = if is_one_rank {
        format!("Rank {} makes the others wait {} in all, because of {code}.", worst.rank, worst.seconds)
    } else {
        let part = percent(worst.seconds.share_of(share.seconds));
        let seconds = share.seconds;
        format!(
            "Several ranks make others wait, {seconds} in all, because of {code}; rank {} causes {part}.",
            worst.rank
        )
    };
    text += &format!(" That code is behind {waiting} of the waiting");
    let agrees = |other: &&&RunTiming| {
        let mut blamed = other.blame.iter().take(MOST_BLAMED);
        blamed.any(|it| {
            let is_notable = it.seconds.per(other.recorded_ranks()).share_of(other.mean().wall) >= NOTABLE;
            let has_same_lead = it.ranks[0].rank == worst.rank && (!is_one_rank || is_mostly_one_rank(it));
            it.code == share.code && is_notable && has_same_lead
        })
    };
    text += &match all.len() {
        1 => ".".to_owned(),
        runs => {
            let agreeing = all.iter().filter(agrees).count();
            format!(", and stands out, with rank {} in the lead, in {agreeing} of {runs} runs.", worst.rank)
        }
    };
    let waits =
        run.sites.iter().flat_map(|site| Category::WAITS.map(|kind| (site.tally.times[kind], kind, &site.site)));
    if let Some((time, kind, site)) =
        waits.max_by_key(|&(time, ..)| time).filter(|_| std::ptr::eq(share, &run.blame[0]))
    {
        text += &format!(" Ranks wait longest in {site} ({}, {time}).", kind.label());
    }
    Finding::new(Topic::Blame, share.seconds.per(run.recorded_ranks()), text)
}

fn is_mostly_one_rank(share: &Share) -> bool {
    share.ranks[0].seconds.share_of(share.seconds) > 2.0 / 3.0
}

fn transfer(run: &RunTiming) -> Option<Finding> {
    let site = run.sites.iter().max_by_key(|site| site.tally.times.transfer)?;
    let (time, calls) = (site.tally.times.transfer, site.tally.count);
    let text = format!(
        "{} spends {} of the run on transfer, with no rank known to be late: {} of {} each.",
        site.site,
        percent(time.share_of(run.total.wall)),
        counted(calls, "call"),
        time.per(calls as usize)
    );
    let finding = Finding::new(Topic::Transfer, time.per(run.recorded_ranks()), text);
    Some(match time.per(calls as usize) > SLOW_CALL {
        true => {
            finding.advising("Unless these calls move megabytes, ranks may be waiting for a core: give each its own.")
        }
        false => finding,
    })
}

fn io(run: &RunTiming, site: &IoTiming) -> Option<Finding> {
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
    let finding = Finding::new(Topic::Io, site.line_seconds.per(run.recorded_ranks()), text);
    (!advice.is_empty()).then(|| finding.advising(&advice.join(" ")))
}

fn barrier(run: &RunTiming) -> Option<Finding> {
    let error = |block: &TimedBlock| {
        let readings = [block.fastest_own, block.least_without_first_barrier, block.most_without_first_barrier];
        Time(readings.map(|reading| reading.0.abs_diff(block.between_barriers.0)).into_iter().max().unwrap_or(0))
    };
    // One barrier in a loop is there to synchronise, not to time.
    let timed =
        run.blocks.iter().filter(|it| it.from != it.to && error(it).share_of(it.between_barriers) >= DISAGREEMENT);
    let block = timed.max_by_key(|block| block.between_barriers.0.saturating_mul(block.count))?;
    let text = format!(
        "A timer between the barriers at {} and {} reads {}, while the ranks' own times run from {} to {}. Without the \
         first barrier it would read from {} to {}, depending on the rank.",
        block.from.place,
        block.to.place,
        block.between_barriers,
        block.fastest_own,
        block.slowest_own,
        block.least_without_first_barrier,
        block.most_without_first_barrier
    );
    Some(Finding::new(Topic::Barrier, Time(error(block).0.saturating_mul(block.count) / 2), text))
}

fn startup(run: &RunTiming) -> Option<Finding> {
    let text = format!("The ranks leave MPI_Init up to {} apart.", run.startup_skew);
    let finding = Finding::new(Topic::Startup, run.startup_skew.per(2), text);
    (run.startup_skew.0 > 0).then(|| finding.advising("Put a barrier before the first timer."))
}

fn noise(run: &RunTiming) -> Option<Finding> {
    let worst = run.noise.first()?;
    let lost = run.noise_total.seconds;
    let text = format!(
        "Noise may have cost {lost} in all, in {}. At worst rank {} took {} instead of {} for {}.",
        counted(run.noise_total.count, "hold-up"),
        worst.rank,
        worst.seconds,
        worst.usual,
        worst.code.description
    );
    let finding = Finding::new(Topic::Noise, lost.per(run.recorded_ranks()), text);
    Some(finding.advising("Check that each rank is bound to a core of its own."))
}

fn spread(all: &[&RunTiming], elapsed: Spread) -> Option<Finding> {
    let [min, max, range] = [elapsed.min, elapsed.max, elapsed.max - elapsed.min].map(Time::from_seconds);
    let text = format!("The {} runs take from {min} to {max}, so one timing says little.", all.len());
    (range.seconds() > DISAGREEMENT * elapsed.median).then(|| Finding::new(Topic::Spread, range.per(2), text))
}
