//! How one token of a run's output responded to other clocks, and what that makes it: a date, a timing or a result.

use super::difference::NumericChange;
use super::pairing::Fate;
use super::tokens::Token;

/// A shift may round a timing otherwise. That changes it by this much less than stretching does.
const ROUNDING_SHARE: f32 = 1e-3;
/// Stretching changes a timing greatly. A number that it changes by less than this share of itself is a result,
/// such as a sum whose parts are dealt out by speed.
const LEAST_TIMING_CHANGE: f32 = 1e-7;
/// The same for a number that does not follow the scale of the durations, and has this many digits or more.
const LEAST_SHARE_CHANGE: f32 = 1e-3;
const MANY_DIGITS: f64 = 1e5;
/// No share of time is larger, even in per cent.
const LARGEST_SHARE: f64 = 100.0;
/// A nudge changes a timing by far less than this part of what stretching does, and a seeded result by as much.
const CHAOS: f32 = 1.0 / 8.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Responses {
    shifted: Change,
    nudged: Change,
    stretched: Change,
    /// Whether doubling all durations did something else than to multiply it by a power of two.
    defies_scale: bool,
    /// Whether it has many digits, and a nudge has had the chance to move it.
    is_fine: bool,
    is_large: bool,
    /// Whether it follows a timed integer, as seconds follow minutes.
    pub is_lesser_field: bool,
    has_decimals: bool,
    pub is_date: bool,
    pub is_reworded: bool,
    /// Whether it differs between replays of one run, for whatever reason.
    pub varies: bool,
}

/// Both are infinite for what is no number.
#[derive(Clone, Copy, Default)]
struct Change {
    /// In units of its last digit.
    digits: f32,
    /// The logarithm of the factor.
    factor: f32,
}

impl Change {
    fn of(old: Token<'_>, fate: Fate<'_>) -> Self {
        let values = match fate {
            Fate::Stays => return Self::default(),
            Fate::Becomes(new) => old.value().zip(new.value()),
            Fate::Reworded => None,
        };
        let Some((before, after)) = values else { return Self { digits: f32::INFINITY, factor: f32::INFINITY } };
        let relative = NumericChange::between(before, after).map_or(0.0, |it| it.relative.min(1.0));
        let digits = (((after - before).abs() / old.last_place()) as f32).clamp(f32::MIN_POSITIVE, f32::MAX);
        Self { digits, factor: -(-relative).ln_1p() as f32 }
    }

    fn include(&mut self, other: Self) {
        *self = Self { digits: self.digits.max(other.digits), factor: self.factor.max(other.factor) };
    }
}

impl Responses {
    pub fn of(token: &Token<'_>) -> Self {
        Self {
            has_decimals: token.text.contains('.'),
            is_large: token.value().is_some_and(|it| it.abs() > LARGEST_SHARE),
            ..Self::default()
        }
    }

    pub fn note_shift(&mut self, old: Token<'_>, fate: Fate<'_>) {
        self.shifted.include(Change::of(old, fate));
    }

    pub fn note_nudge(&mut self, old: Token<'_>, fate: Fate<'_>) {
        self.nudged.include(Change::of(old, fate));
    }

    pub fn note_stretch(&mut self, old: Token<'_>, fate: Fate<'_>, was_nudged: bool) {
        self.stretched.include(Change::of(old, fate));
        self.is_fine = was_nudged && old.value().is_some_and(|value| value.abs() >= MANY_DIGITS * old.last_place());
    }

    pub fn note_doubling(&mut self, old: Token<'_>, fate: Fate<'_>) {
        let Fate::Becomes(new) = fate else { return };
        let Some((before, after)) = old.value().zip(new.value()) else { return };
        let fits = |factor: f64| {
            (before * factor - after).abs() <= old.last_place() * factor + new.last_place() + after.abs() * 1e-4
        };
        self.defies_scale = ![0.25, 0.5, 1.0, 2.0, 4.0].into_iter().any(fits);
    }

    /// Whether the reading of a clock, as a whole, decides it.
    pub fn is_seeded(self) -> bool {
        let (shifted, stretched) = (self.shifted.digits, self.stretched.digits);
        let is_rounding = shifted <= ROUNDING_SHARE * stretched && shifted.is_finite()
            || self.has_decimals && shifted < 1.5 && stretched > 10.0;
        shifted > 0.0 && !self.is_date && !is_rounding
    }

    /// Whether the least change of the durations throws it about.
    pub fn seems_chaotic(self) -> bool {
        let is_number = self.nudged.digits.is_finite() && !self.is_date && !self.is_lesser_field;
        is_number && self.nudged.digits > 1.5 && self.nudged.factor >= CHAOS * self.stretched.factor
    }

    /// Whether the clocks change it, and yet it is no date and no timing.
    pub fn is_result(self) -> bool {
        let least = match (self.is_fine && self.nudged.digits == 0.0, self.is_large && self.has_decimals) {
            (true, true) => f32::INFINITY,
            (true, false) => LEAST_SHARE_CHANGE,
            (false, _) => LEAST_TIMING_CHANGE,
        };
        let is_steered = self.stretched.digits > 0.0 && self.stretched.factor < least && !self.is_date;
        self.is_seeded() || is_steered || self.seems_chaotic() && self.defies_scale
    }

    pub fn is_ignored(self) -> bool {
        self.is_date || self.varies || self.stretched.digits > 0.0 && !self.is_result()
    }
}
