//! Tells whether a token that changed when the clocks were shifted spells the shifted time.

use super::tokens::Token;
use chrono::{DateTime, Datelike, Local, NaiveDateTime, Timelike};
use rustc_hash::FxHashSet;

const SECOND: i64 = 1_000_000_000;
/// Exact in binary, so that it rounds no `double` otherwise, and an odd number of microseconds.
const FRACTION: i64 = SECOND * 9 / 64;
/// The longest number that is read as a date, and the most distinct seconds that are spelled out.
const MOST_DIGITS: usize = 30;
const MOST_SECONDS: usize = 20_000;

/// The pairs of spellings, before and after the shift, of each field of the dates that a run has read.
pub struct ClockShift(FxHashSet<(String, String)>);

impl ClockShift {
    /// In nanoseconds. It changes every field of a date: 400 days, 13 hours, 7 minutes, 11 seconds and a bit.
    pub const CALENDAR: i64 = (((400 * 24 + 13) * 60 + 7) * 60 + 11) * SECOND + FRACTION;
    pub const MONOTONIC: i64 = 77 * SECOND + FRACTION;

    /// `times` are the calendar's readings, in nanoseconds.
    pub fn of(times: impl Iterator<Item = i64>) -> Self {
        let seconds = FxHashSet::from_iter(times.map(|time| time.div_euclid(SECOND)));
        let zones: [fn(i64) -> Option<NaiveDateTime>; 2] = [
            |second| Some(DateTime::from_timestamp(second, 0)?.naive_utc()),
            |second| Some(DateTime::from_timestamp(second, 0)?.with_timezone(&Local).naive_local()),
        ];
        let mut pairs = FxHashSet::default();
        for (&second, zone) in seconds.iter().take(MOST_SECONDS).flat_map(|second| zones.map(|zone| (second, zone))) {
            // The fraction may carry.
            for later in [0, 1].map(|carry| second + Self::CALENDAR / SECOND + carry) {
                for (old, new) in
                    zone(second).zip(zone(later)).into_iter().flat_map(|(a, b)| fields(a).into_iter().zip(fields(b)))
                {
                    pairs.extend([(old.to_string(), new.to_string()), (format!("{old:02}"), format!("{new:02}"))]);
                }
            }
        }
        Self(pairs)
    }

    pub(super) fn explains(&self, old: Token<'_>, new: Token<'_>) -> bool {
        let Some((before, after)) = old.value().zip(new.value()) else { return false };
        // The whole reading, in seconds or smaller units. Six digits must agree, or all that are there.
        let is_whole = [Self::CALENDAR, Self::MONOTONIC].into_iter().any(|shift| {
            [1e9, 1e6, 1e3, 1.0].into_iter().any(|unit| {
                let expected = shift as f64 / unit;
                let slack = old.last_place().max(new.last_place()).max(after.abs() * 1e-15);
                (after - before - expected).abs() <= slack && slack < expected / 50.0
            })
        });
        is_whole
            || old.text.len() <= MOST_DIGITS && (self.spells(old.text, new.text) || is_fraction(old.text, new.text, 3))
    }

    /// Fields may run together, as in `20261229` or `170601.123`.
    fn spells(&self, old: &str, new: &str) -> bool {
        if let Some((old, new)) = old.strip_prefix('.').zip(new.strip_prefix('.')) {
            return is_fraction(old, new, 1) || self.spells(old, new);
        }
        let lengths = (1..=4).flat_map(|own| (1..=4).map(move |theirs| (own, theirs)));
        let mut splits =
            lengths.filter_map(|(own, theirs)| old.split_at_checked(own).zip(new.split_at_checked(theirs)));
        old.is_empty() && new.is_empty()
            || splits
                .any(|(old, new)| self.0.contains(&(old.0.to_owned(), new.0.to_owned())) && self.spells(old.1, new.1))
    }
}

fn fields(time: NaiveDateTime) -> [u32; 9] {
    let year = time.year().unsigned_abs();
    [
        year,
        year % 100,
        time.month(),
        time.day(),
        time.ordinal(),
        time.hour(),
        time.hour12().1,
        time.minute(),
        time.second(),
    ]
}

/// Whether both are the digits of a part of a second, at least `least` of them, that moved by the shift.
fn is_fraction(old: &str, new: &str, least: usize) -> bool {
    let Some((before, after)) = old.parse::<u32>().ok().zip(new.parse::<u32>().ok()) else { return false };
    let longest = old.len().max(new.len());
    [longest, 6, 9].into_iter().filter(|&digits| digits >= longest.max(least)).any(|digits| {
        let whole = 10_f64.powi(digits as i32);
        let moved = (f64::from(after) - f64::from(before)).rem_euclid(whole);
        (moved - whole * FRACTION as f64 / SECOND as f64).abs() <= 1.0
    })
}
