//! Disjoint intervals of time, which tell how much of any other interval they cover.

use bincode::{Decode, Encode};

#[derive(Clone, Copy, Encode, Decode)]
pub struct Covered<T> {
    pub start: u64,
    pub end: u64,
    pub label: T,
    /// The total length of the intervals before it.
    before: u64,
}

#[derive(Default, Encode, Decode)]
pub struct Cover<T = ()> {
    intervals: Vec<Covered<T>>,
}

impl<T: PartialEq> Cover<T> {
    /// Intervals must come in the order of their starts, and may overlap only if their labels are equal.
    pub fn add(&mut self, start: u64, end: u64, label: T) {
        match self.intervals.last_mut() {
            Some(last) if start <= last.end && label == last.label => last.end = last.end.max(end),
            _ if start >= end => {}
            last => {
                let before = last.map_or(0, |last| last.before + (last.end - last.start));
                self.intervals.push(Covered { start, end, label, before });
            }
        }
    }

    pub fn intervals(&self) -> &[Covered<T>] {
        &self.intervals
    }

    pub fn within(&self, start: u64, end: u64) -> u64 {
        if start >= end { 0 } else { self.until(end) - self.until(start) }
    }

    /// The part of the interval that is not covered.
    pub fn outside(&self, start: u64, end: u64) -> u64 {
        end.saturating_sub(start) - self.within(start, end)
    }

    fn until(&self, time: u64) -> u64 {
        let begun = &self.intervals[..self.intervals.partition_point(|interval| interval.start < time)];
        begun.last().map_or(0, |last| last.before + (last.end.min(time) - last.start))
    }
}
