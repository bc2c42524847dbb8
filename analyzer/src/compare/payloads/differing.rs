//! Pairs the hashes of two runs, and puts those that differ in causal order.

use super::hashes::{self, Datum, Hashed};
use super::process_names::is_own_name;
use crate::detect::AnalyzedRun;
use bincode::{Decode, Encode};
use racetrace_trace::Nanos;
use rustc_hash::FxHashMap;

/// What both runs sent or both received, with different hashes.
pub(super) struct Differing {
    pub datum: Datum,
    pub sides: [Hashed; 2],
    /// It is known to be a timing, a process id or a host name.
    pub is_explained: bool,
}

/// How far apart two arrays of floating-point numbers are.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Encode, Decode)]
pub struct Size {
    /// As a share of their norm. Infinite if they differ in their NaNs or infinities.
    pub relative: f64,
    pub is_round_off: bool,
}

/// A long sum in another order is off by up to about this many units in the last place.
const ROUND_OFF: f64 = 256.0;

/// Each comes after what its rank sent or received before it, and after what was sent to make it.
pub(super) fn between(runs: [&AnalyzedRun; 2]) -> Vec<Differing> {
    let theirs: FxHashMap<Datum, Hashed> = hashes::of(&runs[1].run).collect();
    let differ = |(datum, own): (Datum, Hashed)| {
        let sides = [own, *theirs.get(&datum).filter(|other| other.hash != own.hash)?];
        let is_explained = (0..2).all(|side| is_own_name(sides[side].process(&runs[side].run), &sides[side]));
        Some(Differing { datum, sides, is_explained })
    };
    let mut all: Vec<Differing> = hashes::of(&runs[0].run).filter_map(differ).collect();
    // Only the clock orders the threads of a rank.
    let time = |own: &Hashed| -> Nanos {
        let event = &own.process(&runs[0].run)[own.event];
        if own.received { event.exit } else { event.entry }
    };
    all.sort_by_cached_key(|Differing { sides: [own, _], .. }| (own.job, own.rank, time(own), own.event, own.received));
    let mut highest = FxHashMap::default();
    let levels = all.iter().map(|Differing { datum, sides: [own, _], .. }| {
        let highest: &mut u32 = highest.entry((own.job, own.rank)).or_default();
        *highest = runs[0].order(own.job).level(own.node()).max(*highest);
        (*datum, *highest)
    });
    let levels: FxHashMap<Datum, u32> = levels.collect();
    all.sort_by_cached_key(|it| (it.sides[0].job, levels[&it.datum]));
    all
}

impl Differing {
    /// `None` unless both runs have sums, over equally many numbers.
    pub fn size(&self, runs: [&AnalyzedRun; 2]) -> Option<Size> {
        let [own, theirs] = [0, 1].map(|side| self.sides[side].sums(&runs[side].run));
        let relative = own?.relative_difference(theirs?)?;
        Some(Size { relative, is_round_off: relative <= ROUND_OFF * own?.format.epsilon() })
    }
}

impl Size {
    pub fn larger(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        if b > a { b } else { a }
    }
}
