//! Keeps a loop that reads a clock without end from filling the disk.
//!
//! Once a process has used up its allowance, a busy site's readings are only counted, except for the last two
//! before a pause. A replay spreads the counted ones evenly. They all lie before those two, so a loop that waits
//! for a deadline still turns exactly as often.

use std::io;
use std::time::Instant;

/// The readings that a process may store: this many, and so many more for each second that it runs.
const FIRST_READINGS: u64 = 250_000;
const READINGS_PER_SECOND: f64 = 2_000.0;
/// A site with fewer readings is never thinned.
const BUSY: u64 = 1_000;
/// In nanoseconds of the site's own clock: a pause, and the longest stretch without a stored reading.
const PAUSE: i64 = 1_000_000;
const LONGEST_STRETCH: i64 = 50_000_000;

pub struct Allowance {
    start: Instant,
    used: u64,
    granted: u64,
}

#[derive(Default)]
pub struct Thinner {
    stored: u64,
    last_stored: i64,
    /// How many readings have not been written. The last two are in `held`, by the parity of their number.
    waiting: u64,
    held: [Vec<i64>; 2],
}

impl Default for Allowance {
    fn default() -> Self {
        Self { start: Instant::now(), used: 0, granted: FIRST_READINGS }
    }
}

impl Allowance {
    fn take(&mut self) -> bool {
        if self.used == self.granted {
            self.granted = FIRST_READINGS + (self.start.elapsed().as_secs_f64() * READINGS_PER_SECOND) as u64;
        }
        let is_left = self.used < self.granted;
        self.used += u64::from(is_left);
        is_left
    }
}

impl Thinner {
    /// `write` takes the number of readings that were only counted, and the reading after them.
    #[inline]
    pub fn offer(
        &mut self,
        values: &[i64],
        allowance: &mut Allowance,
        mut write: impl FnMut(u64, &[i64]) -> io::Result<()>,
    ) -> io::Result<()> {
        let time = values[0];
        if self.waiting > 0 {
            let latest = self.held[(self.waiting as usize - 1) % 2][0];
            if time.wrapping_sub(latest) > PAUSE || time.wrapping_sub(self.last_stored) > LONGEST_STRETCH {
                self.flush(&mut write)?;
            }
        }
        if self.waiting == 0 && (self.stored < BUSY || allowance.take()) {
            (self.stored, self.last_stored) = (self.stored + 1, time);
            return write(0, values);
        }
        values.clone_into(&mut self.held[self.waiting as usize % 2]);
        self.waiting += 1;
        Ok(())
    }

    pub fn flush(&mut self, mut write: impl FnMut(u64, &[i64]) -> io::Result<()>) -> io::Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let skipped = waiting.saturating_sub(2);
        for number in skipped..waiting {
            let values = &self.held[number as usize % 2];
            self.last_stored = values[0];
            write(if number == skipped { skipped } else { 0 }, values)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_allowance_every_reading_is_counted_and_the_last_two_of_a_loop_are_kept() {
        let (mut thinner, mut written) = (Thinner::default(), Vec::new());
        // It can grant nothing more.
        let mut allowance = Allowance { start: Instant::now(), used: u64::MAX, granted: 0 };
        let mut write = |skipped, values: &[i64]| {
            written.push((skipped, values[0]));
            Ok(())
        };
        for time in (0..5_000).chain(9 * PAUSE..9 * PAUSE + 10) {
            thinner.offer(&[time], &mut allowance, &mut write).unwrap();
        }
        thinner.flush(&mut write).unwrap();
        assert_eq!(written[BUSY as usize..], [(3_998, 4_998), (0, 4_999), (8, 9 * PAUSE + 8), (0, 9 * PAUSE + 9)]);
    }
}
