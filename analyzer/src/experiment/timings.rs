//! The controls that show which parts of a trial's output are timings and dates.

use super::readings::{self, SiteName, Stretch};
use super::replayer::Replayer;
use super::trial::{Launcher, Trial};
use crate::Error;
use crate::compare::outputs::{Comparer, DifferenceKind, Lessons, OutputDifference, Rules};
use crate::compare::payloads::{Datum, Differences};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};

/// Each stretch is tried if the program took another path under the one before: its growth and extra nanoseconds.
const STRETCHES: [(f64, i64); 3] = [(20.0, 8_000_000_000), (20.0, 8_000_000_000), (0.5, 0)];
const NUDGE: f64 = 1.0 / 64.0;

#[derive(Default)]
pub(super) struct TimingStudy {
    pub lessons: Lessons,
    /// Read a varying number of times even in plain replays, as by a thread that waits.
    pub unsteady_sites: FxHashSet<SiteName>,
    /// `None` if the program took another path.
    pub shifted: Option<Trial>,
    pub stretched: Option<Trial>,
    /// Whether ranks wrote into each other's lines, so that nothing learnt can be trusted.
    pub is_jumbled: bool,
}

impl TimingStudy {
    /// `base` must repeat when it is replayed.
    pub fn make<L: Launcher>(&mut self, replayer: &Replayer<L>, base: &Trial) -> Result<(), L::Error> {
        let (inputs, shift) = readings::shifted(&base.inputs);
        let shifted = replayer.replay(&base.analyzed.run, &inputs)?;
        self.note_jumbling(base, &shifted)?;
        self.lessons.learn_from_shifted([&base.output, &shifted.output], &shift)?;
        self.shifted = Some(shifted).filter(|it| it.has_followed() == base.has_followed() || it.has_followed());

        if let Some(nudged) = self.scale(replayer, base, NUDGE)? {
            self.lessons.learn_from_nudged([&base.output, &nudged.output])?;
        }
        let mut spared = FxHashSet::default();
        for (attempt, (growth, extra)) in STRETCHES.into_iter().enumerate() {
            let spares_calendar = self.shifted.is_none() || attempt > 0 && self.lessons.has_seeded_results();
            let inputs =
                readings::stretched(&base.inputs, &Stretch { growth, extra, spared: spared.clone(), spares_calendar });
            let stretched = replayer.replay(&base.analyzed.run, &inputs)?;
            if self.learn_from(base, &stretched)? {
                self.stretched = Some(stretched);
                break;
            }
            spared.extend(self.read_otherwise(base, &stretched));
        }
        if self.lessons.needs_doubling()
            && let Some(doubled) = self.scale(replayer, base, 1.0)?
        {
            self.lessons.learn_from_doubled([&base.output, &doubled.output])?;
        }
        Ok(())
    }

    /// `None` if the program took another path.
    fn scale<L: Launcher>(
        &mut self,
        replayer: &Replayer<L>,
        base: &Trial,
        growth: f64,
    ) -> Result<Option<Trial>, L::Error> {
        let trial = replayer.replay(&base.analyzed.run, &readings::scaled(&base.inputs, growth))?;
        Ok(self.admits(base, &trial)?.then_some(trial))
    }

    fn admits(&mut self, base: &Trial, other: &Trial) -> Result<bool, Error> {
        let is_admissible = other.has_followed() && self.read_otherwise(base, other).is_empty();
        if is_admissible {
            self.note_jumbling(base, other)?;
        }
        Ok(is_admissible)
    }

    /// Takes in a replay of `base` under other clocks, unless the program acted on them. Tells whether it did not.
    pub fn learn_from(&mut self, base: &Trial, other: &Trial) -> Result<bool, Error> {
        let is_admissible = self.admits(base, other)?;
        if is_admissible {
            self.lessons.learn_from_stretched([&base.output, &other.output])?;
        }
        Ok(is_admissible)
    }

    pub fn read_otherwise(&self, base: &Trial, other: &Trial) -> FxHashSet<SiteName> {
        &readings::read_otherwise([&base.inputs, &other.inputs]) - &self.unsteady_sites
    }

    pub fn rules(&self, base: &Trial) -> Result<Rules, Error> {
        self.lessons.rules(&base.output)
    }

    /// The data that `base` sent and that are timings, by the same rule as for its output.
    pub fn timing_data(&self, base: &Trial) -> BTreeSet<Datum> {
        /// A shift may round a timing otherwise. That changes it by this much less than stretching does.
        const ROUNDING_SHARE: f64 = 1e-3;
        /// Stretching changes a timing by more, even one that counts from 1970.
        const ROUND_OFF: f64 = 1e-11;
        let sizes = |other: &Option<Trial>| {
            let differences = other.as_ref().and_then(|other| Differences::of([&base.analyzed, &other.analyzed]));
            BTreeMap::from_iter(differences.iter().flat_map(Differences::sizes))
        };
        let (shifted, mut stretched) = (sizes(&self.shifted), sizes(&self.stretched));
        stretched.retain(|_, size| size.is_none_or(|size| size.relative > ROUND_OFF));
        stretched.retain(|datum, size| match shifted.get(datum) {
            Some(moved) => {
                moved.zip(*size).is_some_and(|(moved, size)| moved.relative <= ROUNDING_SHARE * size.relative)
            }
            None => self.shifted.is_some(),
        });
        stretched.into_keys().collect()
    }

    fn note_jumbling(&mut self, base: &Trial, other: &Trial) -> Result<(), Error> {
        let kinds: Vec<_> = Comparer::default()
            .differences([&base.output, &other.output])
            .map_ok(|it: OutputDifference| it.kind)
            .try_collect()?;
        self.is_jumbled |= kinds.contains(&DifferenceKind::Jumbled);
        Ok(())
    }
}
