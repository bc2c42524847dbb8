//! CLOCK_MONOTONIC, read cheaply.
//!
//! Where the kernel trusts the cycle counter, times are extrapolated from a recent reading of the
//! real clock. A reading serves for a fraction of a millisecond, so errors cannot build up.

use racetrace_trace::Nanos;
use std::fs;

/// How many cycles a reading serves for.
const REACH: u64 = 1 << 19;
/// The counter's rate is measured over at least this many nanoseconds.
const BASELINE: u64 = 5_000_000;
/// A reading that took more cycles than this was interrupted, and is not built upon.
const SHARP: u64 = 1 << 10;

#[derive(Clone, Copy, Default)]
struct Reading {
    cycles: u64,
    nanos: u64,
}

pub struct MonotonicClock {
    pub monotonic_origin: u64,
    pub realtime_origin: u64,
    counts_cycles: bool,
    latest: Reading,
    baseline: Option<Reading>,
    /// Nanoseconds per cycle, times 2^32.
    rate: u64,
    /// Zero while there is nothing to extrapolate from.
    reach: u64,
}

impl MonotonicClock {
    /// Time zero is now.
    pub fn start() -> Self {
        let source = fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        let mut clock = Self {
            monotonic_origin: read(libc::CLOCK_MONOTONIC),
            realtime_origin: read(libc::CLOCK_REALTIME),
            counts_cycles: matches!(source.as_deref(), Ok("tsc\n" | "kvm-clock\n")) && cycles() != 0,
            latest: Reading::default(),
            baseline: None,
            rate: 0,
            reach: 0,
        };
        clock.now();
        clock
    }

    #[inline]
    pub fn now(&mut self) -> Nanos {
        let elapsed = cycles().wrapping_sub(self.latest.cycles);
        Nanos(if elapsed < self.reach {
            self.latest.nanos + (elapsed.wrapping_mul(self.rate) >> 32)
        } else {
            self.read()
        })
    }

    #[inline(never)]
    fn read(&mut self) -> u64 {
        let before = cycles();
        let nanos = read(libc::CLOCK_MONOTONIC).saturating_sub(self.monotonic_origin);
        let taken = cycles().wrapping_sub(before);
        if self.counts_cycles && taken < SHARP {
            self.latest = Reading { cycles: before.wrapping_add(taken / 2), nanos };
            let baseline = *self.baseline.get_or_insert(self.latest);
            let span = nanos.saturating_sub(baseline.nanos);
            if span >= BASELINE {
                let cycles = self.latest.cycles.wrapping_sub(baseline.cycles).max(1);
                self.rate = ((u128::from(span) << 32) / u128::from(cycles)) as u64;
                (self.baseline, self.reach) = (Some(self.latest), REACH);
            }
        }
        nanos
    }
}

/// Zero where there is no counter to use.
#[inline]
fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    #[cfg(target_arch = "x86_64")]
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_stays_between_two_readings_of_the_real_one() {
        const SLACK: u64 = 5_000;
        let mut clock = MonotonicClock::start();
        loop {
            let before = read(libc::CLOCK_MONOTONIC);
            let now = clock.monotonic_origin + clock.now().0;
            let after = read(libc::CLOCK_MONOTONIC);
            assert!(before - SLACK <= now && now <= after + SLACK, "{now} is not in {before}..{after}");
            if now > clock.monotonic_origin + 6 * BASELINE {
                break;
            }
        }
    }
}
