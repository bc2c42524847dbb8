//! The readings of clocks and random sources that a replay is to get: as recorded, shifted, stretched, or another run's.

use crate::Error;
use crate::compare::outputs::ClockShift;
use crate::store::RunInputs;
use racetrace_trace::plan::{self, InputPlan, Plan, SiteKey};
use racetrace_trace::{Clock, Frame, INPUTS_FOLDER, InputKind, InputSite, Inputs, Readings};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::fs;
use std::hash::BuildHasher;
use std::path::Path;

const SECOND: i64 = 1_000_000_000;
const CLOCKS: [Clock; 4] = [Clock::Monotonic, Clock::Wtime, Clock::Cpu, Clock::Calendar];
/// A clock that counts from the start of the process may be printed as it is, so it is shifted only by this much.
const SMALL_SHIFT: i64 = 1_000;
/// These put the date into the files that they write, where it cannot be told from a result.
const DATE_STAMPERS: [&str; 7] = ["/libhdf5", "/libnetcdf", "/libz.", "/libadios", "/libcgns", "/gzip.py", "/zipfile"];

/// Names a site alike in all runs of a setting.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SiteName {
    process: String,
    pub kind: InputKind,
    pub key: SiteKey,
}

/// How a control makes durations longer. Unevenly, or shares of time would stay.
pub(super) struct Stretch {
    /// Each gap between two readings grows by up to this many times its length.
    pub growth: f64,
    /// All the gaps of a clock share about this many nanoseconds more, so that a time of 0.00 changes too.
    pub extra: i64,
    /// The gaps before the readings of these sites stay, since the program waits in loops there.
    pub spared: FxHashSet<SiteName>,
    pub spares_calendar: bool,
}

/// Writes into `folder` the plans that give these readings.
pub fn plan(inputs: &RunInputs, may_go_back: bool, folder: &Path) -> Result<(), Error> {
    let plans = folder.join(INPUTS_FOLDER);
    let write = || {
        fs::create_dir_all(&plans)?;
        for (name, Inputs { sites, rank, .. }) in &inputs.0 {
            let sites = sites.iter().filter(|site| is_reading(site.kind)).cloned().collect();
            plan::write(
                InputPlan { build: rank.as_ref().map_or(0, |it| it.1), sites, may_go_back },
                &plans.join(name),
            )?;
            rank.as_ref().map_or(Ok(()), |(trace, _)| fs::write(Plan::inputs_path(folder, trace), name))?;
        }
        Ok(())
    };
    write().map_err(|cause| Error::Unwritable { path: plans.clone(), cause })
}

/// Each site of a clock or a random source.
pub(super) fn named(inputs: &RunInputs) -> impl Iterator<Item = (SiteName, &Inputs, &InputSite)> {
    inputs.0.iter().flat_map(|(file, inputs)| {
        let sites = inputs.sites.iter().filter(|site| is_reading(site.kind));
        sites.map(move |site| (SiteName::of(process_name(file, inputs), site), inputs, site))
    })
}

/// The sites at which the ranks of two runs read a clock a different number of times.
pub(super) fn read_otherwise(runs: [&RunInputs; 2]) -> FxHashSet<SiteName> {
    let [own, theirs] = runs.map(|inputs| {
        let of_ranks =
            named(inputs).filter(|(_, inputs, site)| inputs.rank.is_some() && !site.readings.times.is_empty());
        FxHashSet::from_iter(of_ranks.map(|(name, _, site)| (name, site.readings.count())))
    });
    own.symmetric_difference(&theirs).map(|(name, _)| name.clone()).collect()
}

pub(super) fn shifted(inputs: &RunInputs) -> (RunInputs, ClockShift) {
    let mut shifted = inputs.clone();
    for Inputs { modules, sites, .. } in shifted.0.values_mut() {
        let path = |frame: &Frame| match frame {
            Frame::Native { module, .. } => modules[module.index()].path.clone(),
            Frame::Interpreted { file, .. } => file.clone(),
        };
        let stamps = |site: &InputSite| {
            site.site.frames.iter().take(2).map(path).any(|it| DATE_STAMPERS.iter().any(|name| it.contains(name)))
        };
        let wtime_origin = first_time(sites, Clock::Wtime).unwrap_or(0);
        for site in sites {
            let shift = match site.kind {
                InputKind::Clock(Clock::Calendar) if !stamps(site) => ClockShift::CALENDAR,
                InputKind::Clock(Clock::Wtime) if wtime_origin < SECOND => SMALL_SHIFT,
                InputKind::Clock(Clock::Monotonic | Clock::Wtime) => ClockShift::MONOTONIC,
                InputKind::Clock(Clock::Cpu) => SMALL_SHIFT,
                _ => continue,
            };
            move_times(site, |_| shift);
        }
    }
    let calendar = inputs.sites().filter(|(_, site)| site.kind == InputKind::Clock(Clock::Calendar));
    (shifted, ClockShift::of(calendar.flat_map(|(_, site)| site.readings.times.iter().copied())))
}

/// Makes all durations longer by this share of themselves, which keeps their order and their ratios.
pub(super) fn scaled(inputs: &RunInputs, growth: f64) -> RunInputs {
    let mut scaled = inputs.clone();
    for Inputs { sites, .. } in scaled.0.values_mut() {
        for clock in CLOCKS {
            let origin = first_time(sites, clock).filter(|&time| !counts_from_start(clock, time)).unwrap_or(0);
            for site in sites.iter_mut().filter(|site| site.kind == InputKind::Clock(clock)) {
                move_times(site, |time| (time.saturating_sub(origin) as f64 * growth) as i64);
            }
        }
    }
    scaled
}

pub(super) fn stretched(inputs: &RunInputs, stretch: &Stretch) -> RunInputs {
    // A loop turns as often as before only if what is added rounds no `double` otherwise.
    let quantum = if stretch.spared.is_empty() { 1 } else { SECOND / 64 };
    let mut stretched = inputs.clone();
    for (file, inputs) in &mut stretched.0 {
        let process = process_name(file, inputs);
        for clock in CLOCKS.into_iter().filter(|&clock| clock != Clock::Calendar || !stretch.spares_calendar) {
            let mut sites = Vec::from_iter(inputs.sites.iter_mut().filter(|site| site.kind == InputKind::Clock(clock)));
            let mut times = Vec::new();
            for site in &sites {
                let is_spared = stretch.spared.contains(&SiteName::of(process.clone(), site));
                times.extend(site.readings.times.iter().map(|&time| (time, !is_spared)));
            }
            times.sort_unstable();
            times.dedup_by_key(|&mut (time, _)| time);
            let share = stretch.extra as f64 / times.iter().filter(|it| it.1).count().max(1) as f64;
            let is_from_start = |time: i64| counts_from_start(clock, time);
            let (mut previous, mut sum) =
                (times.first().map(|it| it.0).filter(|&it| !is_from_start(it)).unwrap_or(0), 0_i64);
            let mut added = Vec::with_capacity(times.len());
            for (number, &(time, grows)) in times.iter().enumerate() {
                if grows && (number > 0 || is_from_start(time)) {
                    let chance = (FxBuildHasher.hash_one((&process, clock as u8, number)) % 1000) as f64 / 1000.0;
                    let growth =
                        (0.1 + 0.9 * chance) * (stretch.growth * time.saturating_sub(previous) as f64 + 2.0 * share);
                    sum = sum.saturating_add((growth as i64 / quantum + 1).saturating_mul(quantum));
                }
                added.push(sum);
                previous = time;
            }
            for site in &mut sites {
                move_times(site, |time| added[times.partition_point(|it| it.0 < time)]);
            }
        }
    }
    stretched
}

/// `base`, with the readings of `other` at the `chosen` sites. With `keeps_origin`, only their durations are taken over.
pub(super) fn borrowed(
    base: &RunInputs,
    other: &RunInputs,
    chosen: impl Fn(&SiteName) -> bool,
    keeps_origin: bool,
) -> RunInputs {
    let theirs: FxHashMap<String, &Inputs> = other.0.iter().map(|(file, it)| (process_name(file, it), it)).collect();
    let mut mixed = base.clone();
    for (file, inputs) in &mut mixed.0 {
        let process = process_name(file, inputs);
        let Some(theirs) = theirs.get(&process) else { continue };
        let is_chosen = |site: &InputSite| is_reading(site.kind) && chosen(&SiteName::of(process.clone(), site));
        let mut taken = Vec::from_iter(theirs.sites.iter().filter(|site| is_chosen(site)).cloned());
        for site in taken.iter_mut().filter(|_| keeps_origin) {
            if let InputKind::Clock(clock @ (Clock::Calendar | Clock::Monotonic)) = site.kind
                && let Some((own, their)) = first_time(&inputs.sites, clock).zip(first_time(&theirs.sites, clock))
            {
                move_times(site, |_| own.wrapping_sub(their));
            }
        }
        inputs.sites.retain(|site| !is_chosen(site));
        inputs.sites.extend(taken);
    }
    mixed
}

impl SiteName {
    fn of(process: String, site: &InputSite) -> Self {
        Self { process, kind: site.kind, key: SiteKey::of(&site.site) }
    }
}

/// A rank's command line may vary, as when a script hands it a seed.
fn process_name(file: &str, inputs: &Inputs) -> String {
    inputs.rank.as_ref().map_or(file.to_owned(), |(trace, _)| Plan::path(Path::new(""), trace).display().to_string())
}

fn is_reading(kind: InputKind) -> bool {
    matches!(kind, InputKind::Clock(_) | InputKind::Random)
}

fn counts_from_start(clock: Clock, time: i64) -> bool {
    clock == Clock::Cpu || clock == Clock::Wtime && time < SECOND
}

fn first_time(sites: &[InputSite], clock: Clock) -> Option<i64> {
    sites
        .iter()
        .filter(|site| site.kind == InputKind::Clock(clock))
        .filter_map(|site| site.readings.times.first())
        .min()
        .copied()
}

/// `by` gives the nanoseconds to add to a time.
fn move_times(site: &mut InputSite, by: impl Fn(i64) -> i64) {
    let Readings { times, details, .. } = &mut site.readings;
    let width = details.len() / times.len().max(1);
    for (position, time) in times.iter_mut().enumerate() {
        match (by(*time), &mut details[position * width..][..width]) {
            (added, [correction]) if site.kind == InputKind::Clock(Clock::Wtime) => {
                [*time, *correction] =
                    Clock::from_seconds(Clock::to_seconds([*time, *correction]) + added as f64 / 1e9);
            }
            (added, details) => {
                *time = time.wrapping_add(added);
                // The details count from the start of the process, so a shift leaves them.
                let is_shift = added == ClockShift::MONOTONIC;
                details.iter_mut().filter(|_| !is_shift).for_each(|detail| *detail = detail.wrapping_add(added));
            }
        }
    }
}
