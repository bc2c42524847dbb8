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

    pub fn cursor(&self) -> CoverCursor<'_, T> {
        CoverCursor { intervals: &self.intervals, begun: 0 }
    }
}

/// Answers questions about times, each faster the nearer it is to the one before.
pub struct CoverCursor<'a, T = ()> {
    intervals: &'a [Covered<T>],
    /// How many began before the time that was last asked about.
    begun: usize,
}

impl<T> CoverCursor<'_, T> {
    #[inline]
    pub fn within(&mut self, start: u64, end: u64) -> u64 {
        if start >= end {
            return 0;
        }
        let before = self.until(start);
        self.until(end) - before
    }

    /// The part of the interval that is not covered.
    #[inline]
    pub fn outside(&mut self, start: u64, end: u64) -> u64 {
        end.saturating_sub(start) - self.within(start, end)
    }

    #[inline]
    fn until(&mut self, time: u64) -> u64 {
        self.begun = partition_point_near(self.intervals, self.begun, |interval| interval.start < time);
        self.intervals[..self.begun].last().map_or(0, |last| last.before + (last.end.min(time) - last.start))
    }
}

/// As `partition_point`, in time that grows with the logarithm of the distance from `guess`.
#[inline]
pub fn partition_point_near<T>(items: &[T], guess: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let (mut low, mut high, mut step) = (guess, guess, 1);
    while items.get(high).is_some_and(&is_before) {
        (low, high, step) = (high + 1, items.len().min(high + step), 2 * step);
    }
    while items[..low].last().is_some_and(|it| !is_before(it)) {
        (low, high, step) = (low.saturating_sub(step), low - 1, 2 * step);
    }
    low + items[low..high].partition_point(is_before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_guess_finds_the_point() {
        let items = Vec::from_iter(0..40);
        for (guess, point) in itertools::iproduct!(0..=40, 0..=40) {
            assert_eq!(partition_point_near(&items, guess, |&item| item < point), point);
        }
    }
}
