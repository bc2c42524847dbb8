//! Reads a clock for the program, records the reading, and in a replay puts the planned one in its place.

use super::deadlines;
use super::process::Request;
use crate::host::Registers;
use libc::{c_int, c_long, rusage, timespec, timeval, tms};
use racetrace_trace::{Clock, InputKind};
use smallvec::{SmallVec, smallvec};
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, Ordering};

const SECOND: i64 = 1_000_000_000;
const MICROSECOND: i64 = 1_000;
/// Linux has 100 ticks in a second.
const TICK: i64 = SECOND / 100;
/// Counters are stored as if each unit were a millisecond, so that a control stretches them as it does times.
const COUNTER_UNIT: i64 = SECOND / 1_000;
/// The ids of `clock_gettime`, and then the other functions.
const CLOCK_IDS: usize = 16;
const SLOTS: usize = CLOCK_IDS + 8;

/// A time in nanoseconds, and its details.
type Values = SmallVec<[i64; 16]>;

#[derive(Clone, Copy)]
pub enum ClockCall {
    ClockGettime,
    TimespecGet,
    Gettimeofday,
    Time,
    CpuClock,
    Times,
    Getrusage,
    Wtime,
}

/// By slot, how far the last planned reading was from the real one.
static OFFSETS: [AtomicI64; SLOTS] = [const { AtomicI64::new(0) }; SLOTS];

thread_local! {
    /// By slot, the last time that a replay gave to this thread, and its first detail.
    static LATEST: [Cell<[i64; 2]>; SLOTS] = const { [const { Cell::new([i64::MIN, 0]) }; SLOTS] };
}

impl ClockCall {
    /// The real function has returned `result`. Gives the result that the program is to see.
    ///
    /// # Safety
    /// `arguments` are those of a function that `self` describes.
    #[inline]
    pub unsafe fn observe(self, request: &Request, arguments: &Registers, result: usize) -> usize {
        // SAFETY: the caller vouches for the arguments.
        let Some((clock, mut values)) = (unsafe { self.read(arguments, result) }) else { return result };
        let (real, slot) = (values[0], self.slot(arguments));
        let is_replaced = request.at_site(InputKind::Clock(clock), |file, site| {
            let is_replaced = file.given.as_mut().map(|given| {
                let is_planned = given.time(site, &mut values);
                keep_moving(&mut values, real, slot, is_planned, given.may_go_back);
            });
            file.time(site, &values);
            is_replaced.is_some()
        });
        if !matches!(self, Self::Times) {
            deadlines::note_offset(clock, values[0].wrapping_sub(real), is_replaced.is_some());
        }
        // SAFETY: as above.
        if is_replaced == Some(true) { unsafe { self.write(arguments, &values, result) } } else { result }
    }

    /// Readings that share a slot never go back.
    fn slot(self, arguments: &Registers) -> Option<usize> {
        match self {
            // The others are the clocks of other threads and processes.
            Self::ClockGettime => Some(arguments[0] as u32 as usize).filter(|&id| id < CLOCK_IDS),
            Self::Getrusage if arguments[0] as c_int != libc::RUSAGE_SELF => None,
            _ => Some(CLOCK_IDS + self as usize),
        }
    }

    /// `None` if the call failed.
    #[inline]
    unsafe fn read(self, arguments: &Registers, result: usize) -> Option<(Clock, Values)> {
        let of_timespec = |it: &timespec| it.tv_sec.wrapping_mul(SECOND).wrapping_add(it.tv_nsec);
        let of_timeval = |it: &timeval| it.tv_sec.wrapping_mul(SECOND).wrapping_add(it.tv_usec * MICROSECOND);
        let has_failed = match self {
            Self::ClockGettime | Self::Gettimeofday | Self::Getrusage => result as c_int != 0,
            Self::TimespecGet => result as c_int != 1,
            Self::Time | Self::CpuClock | Self::Times => result == usize::MAX,
            Self::Wtime => false,
        };
        // SAFETY: a pointer that is not null has just been written through.
        (!has_failed).then_some(()).and_then(|()| unsafe {
            Some(match self {
                Self::ClockGettime => (clock_of(arguments[0] as c_int), smallvec![of_timespec(place(arguments[1])?)]),
                Self::TimespecGet => (Clock::Calendar, smallvec![of_timespec(place(arguments[0])?)]),
                Self::Gettimeofday => (Clock::Calendar, smallvec![of_timeval(place(arguments[0])?)]),
                Self::Time => (Clock::Calendar, smallvec![(result as i64).wrapping_mul(SECOND)]),
                Self::CpuClock => (Clock::Cpu, smallvec![(result as i64).wrapping_mul(MICROSECOND)]),
                Self::Times => {
                    let used = place::<[c_long; 4]>(arguments[0]).map_or([0; 4], |ticks| *ticks);
                    (
                        Clock::Monotonic,
                        [result as i64].into_iter().chain(used).map(|it| it.wrapping_mul(TICK)).collect(),
                    )
                }
                Self::Getrusage => {
                    let usage: &mut rusage = place(arguments[1])?;
                    let times = [of_timeval(&usage.ru_utime), of_timeval(&usage.ru_stime)];
                    (
                        Clock::Cpu,
                        times.into_iter().chain(counters(usage).map(|it| it.wrapping_mul(COUNTER_UNIT))).collect(),
                    )
                }
                Self::Wtime => {
                    (Clock::Wtime, SmallVec::from_slice(&Clock::from_seconds(f64::from_bits(result as u64))))
                }
            })
        })
    }

    unsafe fn write(self, arguments: &Registers, values: &[i64], result: usize) -> usize {
        let as_timespec = timespec { tv_sec: values[0].div_euclid(SECOND), tv_nsec: values[0].rem_euclid(SECOND) };
        let as_timeval =
            |time: i64| timeval { tv_sec: time.div_euclid(SECOND), tv_usec: time.rem_euclid(SECOND) / MICROSECOND };
        // SAFETY: as in `read`.
        unsafe {
            match self {
                Self::ClockGettime => put(arguments[1], as_timespec),
                Self::TimespecGet => put(arguments[0], as_timespec),
                Self::Gettimeofday => put(arguments[0], as_timeval(values[0])),
                Self::Time => {
                    put(arguments[0], as_timespec.tv_sec);
                    return as_timespec.tv_sec as usize;
                }
                Self::CpuClock => return (values[0] / MICROSECOND) as usize,
                Self::Times => {
                    let [tms_utime, tms_stime, tms_cutime, tms_cstime] = [1, 2, 3, 4].map(|field| values[field] / TICK);
                    put(arguments[0], tms { tms_utime, tms_stime, tms_cutime, tms_cstime });
                    return (values[0] / TICK) as usize;
                }
                Self::Getrusage => {
                    let Some(usage) = place::<rusage>(arguments[1]) else { return result };
                    (usage.ru_utime, usage.ru_stime) = (as_timeval(values[0]), as_timeval(values[1]));
                    counters(usage)
                        .into_iter()
                        .zip(&values[2..])
                        .for_each(|(counter, value)| *counter = value / COUNTER_UNIT);
                }
                Self::Wtime => return Clock::to_seconds([values[0], values[1]]).to_bits() as usize,
            }
        }
        result
    }
}

/// Where the plan has no reading, the clock goes on from the last that it had, at its real pace.
fn keep_moving(values: &mut [i64], real: i64, slot: Option<usize>, is_planned: bool, may_go_back: bool) {
    let Some(slot) = slot else { return };
    if is_planned {
        OFFSETS[slot].store(values[0].wrapping_sub(real), Ordering::Relaxed);
    } else {
        values[0] = real.wrapping_add(OFFSETS[slot].load(Ordering::Relaxed));
    }
    LATEST.with(|latest| {
        let before = latest[slot].get();
        if values[0] < before[0] && !may_go_back {
            values.iter_mut().zip(before).for_each(|(value, before)| *value = before);
            OFFSETS[slot].store(before[0].wrapping_sub(real), Ordering::Relaxed);
        }
        latest[slot].set([values[0], values.get(1).copied().unwrap_or(0)]);
    });
}

fn clock_of(id: c_int) -> Clock {
    match id {
        libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_REALTIME_ALARM | libc::CLOCK_TAI => {
            Clock::Calendar
        }
        ..0 | libc::CLOCK_PROCESS_CPUTIME_ID | libc::CLOCK_THREAD_CPUTIME_ID => Clock::Cpu,
        _ => Clock::Monotonic,
    }
}

/// Those that Linux keeps.
fn counters(usage: &mut rusage) -> [&mut c_long; 7] {
    let rusage { ru_maxrss, ru_minflt, ru_majflt, ru_inblock, ru_oublock, ru_nvcsw, ru_nivcsw, .. } = usage;
    [ru_maxrss, ru_minflt, ru_majflt, ru_inblock, ru_oublock, ru_nvcsw, ru_nivcsw]
}

/// # Safety
/// `address` is zero, or that of a `T` which the program has handed over to be written.
unsafe fn place<'a, T>(address: usize) -> Option<&'a mut T> {
    // SAFETY: the caller vouches for it.
    unsafe { (address as *mut T).as_mut() }
}

/// # Safety
/// As for [`place`].
unsafe fn put<T>(address: usize, value: T) {
    // SAFETY: the caller vouches for it.
    if let Some(place) = unsafe { place(address) } {
        *place = value;
    }
}
