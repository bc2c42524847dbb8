//! What users may ask of slicing, and how they spell it.

use racetrace_trace::{Nanos, Rank};
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq)]
pub struct Slicing {
    pub cut: SliceRule,
    /// Only these ranks are cut, if any are named. Sorted.
    pub ranks: Option<Vec<Rank>>,
    /// Whether a slice takes in its vertices' neighbours on other ranks.
    pub with_neighbours: bool,
    pub picks: Vec<Pick>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SliceRule {
    Barriers,
    Collectives,
    /// A window of `length` ticks starts at each multiple of `stride`, which is not zero.
    Windows {
        clock: SliceClock,
        length: u64,
        stride: u64,
    },
    /// This many equal windows of logical time.
    Count(u32),
    /// The last `length` ticks before each barrier.
    BeforeBarriers {
        clock: SliceClock,
        length: u64,
    },
    Steps,
    /// A slice for each name, with all visits to it.
    Regions,
    /// A slice for each visit.
    Region(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SliceClock {
    Logical,
    /// Ticks in nanoseconds.
    Wall,
}

/// A rule for the slices that stand out.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Pick {
    All,
    Maximum,
    /// The median is above this.
    Threshold(f64),
    /// The median is more than this above the one before.
    RisingMedian(f64),
    /// The distances differ from both neighbours' at this level of significance.
    #[strum(serialize = "ks")]
    KolmogorovSmirnov(f64),
    /// By binary segmentation, or with a sliding window of this width. Without a count, a penalty decides.
    ChangePoint {
        window: Option<usize>,
        count: Option<usize>,
    },
    /// This many, as a baseline for the others.
    Random(usize),
}

impl Slicing {
    pub fn by(cut: SliceRule) -> Self {
        Self { cut, ranks: None, with_neighbours: true, picks: vec![Pick::Maximum] }
    }
}

impl SliceRule {
    /// Whether one run's cuts serve for all. Otherwise a slower or longer run would be cut elsewhere,
    /// and differ from the others in every slice.
    pub(super) fn follows_one_run(&self) -> bool {
        matches!(self, Self::Count(_) | Self::Windows { clock: SliceClock::Wall, .. })
    }
}

impl SliceClock {
    /// `None` unless the length, in logical ticks or in seconds, is a positive number of ticks.
    pub(crate) fn ticks(self, length: f64) -> Option<u64> {
        let ticks = if self == Self::Wall { (length * 1e9).round() } else { length };
        (ticks >= 1.0 && ticks.fract() == 0.0).then_some(ticks as u64)
    }

    pub(super) fn show(self, ticks: u64) -> String {
        if self == Self::Wall { format!("{} s", Nanos(ticks).seconds()) } else { ticks.to_string() }
    }
}

impl Pick {
    /// ANACIN-X's level. It is strict because pairs of runs are not independent samples.
    pub(crate) const SIGNIFICANCE: f64 = 1e-4;
}

impl FromStr for SliceRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let windows = |clock: SliceClock, length: &str| {
            let length = clock.ticks(length.parse().ok()?)?;
            Some(Self::Windows { clock, length, stride: length })
        };
        match text.split_once(':').unwrap_or((text, "")) {
            ("barriers", "") => Ok(Self::Barriers),
            ("collectives", "") => Ok(Self::Collectives),
            ("steps", "") => Ok(Self::Steps),
            ("regions", "") => Ok(Self::Regions),
            ("region", "") => Err("name the region, as in region:halo"),
            ("region", name) => Ok(Self::Region(name.to_owned())),
            ("logical", ticks) => {
                windows(SliceClock::Logical, ticks).ok_or("give a whole number above 0, as in logical:100")
            }
            ("wall", seconds) => windows(SliceClock::Wall, seconds).ok_or("give seconds above 0, as in wall:0.5"),
            ("count", count) => count
                .parse()
                .ok()
                .filter(|&it| it > 0)
                .map(Self::Count)
                .ok_or("give a whole number above 0, as in count:20"),
            _ => Err("use barriers, collectives, logical:N, wall:SECONDS, count:N, steps, regions or region:NAME"),
        }
    }
}

impl FromStr for Pick {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
        match text.split_once(':').unwrap_or((text, "")) {
            ("all", "") => Ok(Self::All),
            ("maximum", "") => Ok(Self::Maximum),
            ("threshold", least) => number(least).map(Self::Threshold).ok_or("give a distance, as in threshold:10"),
            ("rising-median", "") => Ok(Self::RisingMedian(0.0)),
            ("rising-median", rise) => {
                number(rise).map(Self::RisingMedian).ok_or("give a distance, as in rising-median:2.5")
            }
            ("ks", "") => Ok(Self::KolmogorovSmirnov(Self::SIGNIFICANCE)),
            ("ks", level) => number(level)
                .filter(|&level| level > 0.0 && level < 1.0)
                .map(Self::KolmogorovSmirnov)
                .ok_or("give a level between 0 and 1, as in ks:0.01"),
            ("change-point", "") => Ok(Self::ChangePoint { window: None, count: None }),
            _ => Err("use maximum, threshold:DISTANCE, rising-median[:RISE], ks[:LEVEL], change-point or all"),
        }
    }
}
