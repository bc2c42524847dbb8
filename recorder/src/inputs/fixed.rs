//! What `explain` holds fixed inside a process: its addresses, and the order of its threads.

use super::process::Request;
use crate::host::{Registers, on_load};
use crate::{FIXED_ADDRESSES_VARIABLE, SERIAL_THREADS_VARIABLE, threading};
use racetrace_trace::InputKind;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, mem, thread};

/// A thread that gets less CPU time than this in so long is taken to be blocked: one that waits may wake now and then.
/// A busy machine can delay one that is not.
const IDLE: (Duration, Duration) = (Duration::from_millis(4), Duration::from_millis(200));
/// A thread that spins, waiting for its creator, is never idle.
const LONGEST_TURN: Duration = Duration::from_secs(10);

on_load!(env::var_os(FIXED_ADDRESSES_VARIABLE).and_then(|_| restart_at_fixed_addresses()));

/// The setting is inherited, so only the first process on each node starts again.
fn restart_at_fixed_addresses() -> Option<()> {
    const ASK: libc::c_ulong = 0xffff_ffff;
    // SAFETY: the calls touch no memory.
    let (before, after) = unsafe {
        let before = libc::personality(ASK);
        libc::personality((before | libc::ADDR_NO_RANDOMIZE) as libc::c_ulong);
        (before, libc::personality(ASK))
    };
    (before != after).then_some(())?;
    // After `ld.so PROGRAM`, the kernel's executable and command line are both the loader's, as they need to be.
    let line = fs::read("/proc/self/cmdline").ok()?;
    let mut words = line.strip_suffix(&[0])?.split(|&byte| byte == 0).map(OsStr::from_bytes);
    drop(Command::new(env::current_exe().ok()?).arg0(words.next()?).args(words).exec());
    None
}

/// `MPI_Init` leaves the heap in another shape in every run. With its holes filled and its end at a round address,
/// what the program allocates next is at the same addresses again.
pub fn level_heap() {
    const ROUND: usize = 1 << 28;
    const SMALLEST_BLOCK: usize = 24;
    const MOST_BLOCKS: usize = 1 << 22;
    if env::var_os(FIXED_ADDRESSES_VARIABLE).is_none() {
        return;
    }
    // SAFETY: the blocks are never used, and the C library's allocator copes with another caller of `sbrk`.
    unsafe {
        let end = libc::sbrk(0).addr();
        libc::sbrk((ROUND - end % ROUND) as isize);
        // The allocator goes beyond the old end only when nothing is left before it.
        let blocks = std::iter::repeat_with(|| std::hint::black_box(libc::malloc(SMALLEST_BLOCK)).addr());
        blocks.take(MOST_BLOCKS).find(|&block| block == 0 || block > end);
    }
}

/// Makes a call of `pthread_create`, if it is the program's, and gives its result.
///
/// # Safety
/// `real` is that function, and `arguments` are its arguments.
pub unsafe fn start_thread(request: &Request, real: usize, arguments: &Registers) -> Option<usize> {
    request.at_site(InputKind::Thread, |_, _| ())?;
    super::threads::count_threads(1);
    let takes_turn = env::var_os(SERIAL_THREADS_VARIABLE).is_some();
    if takes_turn {
        keep_to_one_core();
    }
    let (mut result, mut clock, mut has_clock) = (0, 0, false);
    // SAFETY: the caller vouches for the call. If it succeeds, its first argument points to the new thread's handle.
    threading::posix::start_thread(|| unsafe {
        let create: extern "C" fn(usize, usize, usize, usize) -> libc::c_int = mem::transmute(real);
        result = create(arguments[0], arguments[1], arguments[2], arguments[3]);
        let handle = (result == 0).then(|| *(arguments[0] as *const libc::pthread_t))?;
        has_clock = takes_turn && libc::pthread_getcpuclockid(handle, &mut clock) == 0;
        Some(handle)
    });
    let (start, mut last_change) = (Instant::now(), (Instant::now(), Duration::ZERO));
    // The clock of a thread that has ended cannot be read.
    while has_clock && let Some(used) = cpu_time(clock).filter(|_| start.elapsed() < LONGEST_TURN) {
        if used > last_change.1 + IDLE.0 {
            last_change = (Instant::now(), used);
        } else if last_change.0.elapsed() > IDLE.1 {
            break;
        }
        thread::sleep(Duration::from_micros(100));
    }
    Some(result as usize)
}

/// Threads that wake together, as at a barrier, then run one after the other. New threads inherit both settings.
fn keep_to_one_core() {
    // SAFETY: zeros are valid for both structs, and the calls only read them.
    unsafe {
        let mut cores: libc::cpu_set_t = mem::zeroed();
        if let Some(core) = usize::try_from(libc::sched_getcpu()).ok().filter(|&it| it < libc::CPU_SETSIZE as usize) {
            libc::CPU_SET(core, &mut cores);
            libc::sched_setaffinity(0, size_of_val(&cores), &cores);
        }
        libc::sched_setscheduler(0, libc::SCHED_BATCH, &mem::zeroed());
    }
}

fn cpu_time(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    (unsafe { libc::clock_gettime(clock, &mut time) } == 0)
        .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
