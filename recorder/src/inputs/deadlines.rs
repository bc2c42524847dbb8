//! Moves the deadline of a timed wait from the time that a replay has given to the real time.
//!
//! Without this, a deadline that the program worked out from a given reading could lie in the past, or a year ahead.

use crate::host::Registers;
use libc::{c_int, timespec};
use racetrace_trace::Clock;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

const SECOND: i128 = 1_000_000_000;
/// No machine has been up for this many seconds, and no date of a recording is earlier.
const EARLIEST_DATE: i64 = 1_000_000_000;

/// Where a function has its deadline. The numbers are positions of arguments.
#[derive(Clone, Copy)]
pub enum Deadline {
    At(usize),
    /// `clock_nanosleep`, `timer_settime` and `timerfd_settime` have a flag at 1 that makes a time a deadline.
    Sleep,
    Timer,
    /// The arguments of `syscall`.
    Futex,
}

static IS_TIME_GIVEN: AtomicBool = AtomicBool::new(false);
/// For the calendar and the monotonic clock, how far the program's last reading was from the real one.
static OFFSETS: [AtomicI64; 2] = [const { AtomicI64::new(0) }; 2];

thread_local! {
    /// The same for this thread's last reading, be it a library's.
    static OWN_OFFSETS: [Cell<Option<i64>>; 2] = const { [const { Cell::new(None) }; 2] };
    /// The moved deadline, after a timer's interval.
    static MOVED: Cell<[timespec; 2]> = const { Cell::new([timespec { tv_sec: 0, tv_nsec: 0 }; 2]) };
}

#[inline]
pub fn note_offset(clock: Clock, offset: i64, is_the_programs: bool) {
    let slot = match clock {
        _ if offset == 0 && !IS_TIME_GIVEN.load(Ordering::Relaxed) && is_the_programs => return,
        Clock::Calendar => 0,
        Clock::Monotonic => 1,
        Clock::Wtime | Clock::Cpu => return,
    };
    OWN_OFFSETS.with(|offsets| offsets[slot].set(Some(offset)));
    if is_the_programs {
        IS_TIME_GIVEN.store(true, Ordering::Relaxed);
        OFFSETS[slot].store(offset, Ordering::Relaxed);
    }
}

impl Deadline {
    /// Whether any deadline may need to be moved.
    #[inline]
    pub fn are_moved() -> bool {
        IS_TIME_GIVEN.load(Ordering::Relaxed)
    }

    /// # Safety
    /// `arguments` are those of a function that `self` describes.
    pub unsafe fn move_to_real_time(self, arguments: &mut Registers) {
        let is_absolute = arguments[1] as c_int & libc::TIMER_ABSTIME != 0;
        let operation = arguments[2] as c_int & libc::FUTEX_CMD_MASK;
        let (position, length) = match self {
            Self::At(position) => (position, 1),
            Self::Sleep if is_absolute => (2, 1),
            Self::Timer if is_absolute => (2, 2),
            Self::Futex if operation == libc::FUTEX_WAIT_BITSET => (4, 1),
            Self::Sleep | Self::Timer | Self::Futex => return,
        };
        if arguments[position] == 0 {
            return;
        }
        // SAFETY: the argument points to this many times, of which the deadline is the last.
        let times = unsafe { std::slice::from_raw_parts(arguments[position] as *const timespec, length) };
        let Some(moved) = moved(times[length - 1]) else { return };
        MOVED.with(|place| {
            place.set(if length == 1 { [moved; 2] } else { [times[0], moved] });
            arguments[position] = place.as_ptr().expose_provenance();
        });
    }
}

/// `None` if it stays: it is invalid, or means at once or never.
fn moved(deadline: timespec) -> Option<timespec> {
    // A condition variable does not tell its clock.
    let slot = usize::from(deadline.tv_sec < EARLIEST_DATE);
    let offset = OWN_OFFSETS.with(|offsets| offsets[slot].get()).unwrap_or(OFFSETS[slot].load(Ordering::Relaxed));
    let nanos = i128::from(deadline.tv_sec) * SECOND + i128::from(deadline.tv_nsec);
    let is_ordinary = (1..i128::from(i64::MAX)).contains(&nanos) && (0..SECOND).contains(&deadline.tv_nsec.into());
    let real = (nanos - i128::from(offset)).max(1);
    is_ordinary.then_some(timespec { tv_sec: (real / SECOND) as i64, tv_nsec: (real % SECOND) as i64 })
}
