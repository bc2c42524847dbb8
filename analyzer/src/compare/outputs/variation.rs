//! What varies in one stream between the runs of a setting, and whether that accounts for another edit.

use super::edits::Edit;
use rustc_hash::{FxHashMap, FxHashSet};

/// Two runs say little of a spread, so only a number that changes this many times more has left it.
const FAR_BEYOND: f64 = 1000.0;

/// All edits must start from one run.
#[derive(Default)]
pub(super) struct Variation {
    /// By shape, the digests of the lines that vary.
    lines: FxHashMap<u64, FxHashSet<u64>>,
    /// The line and the place of each number that varies.
    numbers: FxHashSet<(u64, usize)>,
    /// By shape and place, the largest relative change of a number.
    spreads: FxHashMap<(u64, usize), f64>,
    /// The lines that vary in more than their numbers, or are missing from some runs.
    reworded: FxHashSet<u64>,
    /// The shapes of the lines that only some runs have.
    optional: FxHashSet<u64>,
}

/// How a line that differs stands to what varies in a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Novelty {
    /// The line varies in this way.
    Known,
    /// Others of its shape do, so it may have been stable by luck.
    Alike,
    New,
    /// A number that varies has left its spread.
    Beyond,
}

impl Variation {
    pub fn learn(&mut self, edit: &Edit<'_>) {
        self.lines.entry(edit.shape).or_default().insert(edit.digest);
        for &(place, change) in &edit.numbers {
            self.numbers.insert((edit.digest, place));
            let spread = self.spreads.entry((edit.shape, place)).or_default();
            *spread = spread.max(change.relative);
        }
        self.reworded.extend(edit.numbers.is_empty().then_some(edit.digest));
        self.optional.extend(edit.lines.contains(&None).then_some(edit.shape));
    }

    /// How many lines vary.
    pub fn lines(&self) -> usize {
        self.lines.values().map(FxHashSet::len).sum()
    }

    pub fn novelty(&self, edit: &Edit<'_>) -> Novelty {
        let is_optional = self.optional.contains(&edit.shape);
        if self.reworded.contains(&edit.digest) || is_optional && edit.lines.contains(&None) {
            return Novelty::Known;
        }
        let of_numbers = edit.numbers.iter().map(|&(place, change)| match self.spreads.get(&(edit.shape, place)) {
            Some(spread) if change.relative > FAR_BEYOND * spread => Novelty::Beyond,
            Some(_) if self.numbers.contains(&(edit.digest, place)) => Novelty::Known,
            Some(_) => Novelty::Alike,
            None if is_optional => Novelty::Alike,
            None => Novelty::New,
        });
        of_numbers.max().unwrap_or_else(|| {
            // Round-off does not turn a number into a word, such as `nan`.
            let is_wide = |(&(shape, _), spread): (_, &f64)| shape == edit.shape && FAR_BEYOND * spread >= 1.0;
            let mut like = self.lines.get(&edit.shape).into_iter().flatten();
            let may_vary = like.any(|line| self.reworded.contains(line)) || self.spreads.iter().any(is_wide);
            if may_vary { Novelty::Alike } else { Novelty::New }
        })
    }
}
