//! The process's memory: an allocator tuned for tables that are built and dropped once for each
//! run, and an end with one line and status 2 when there is no more.

use rustix::process::{Resource, getrlimit};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, panic, ptr};

const MEBIBYTE: usize = 1 << 20;
const OUT_OF_MEMORY: &str =
    "racetrace: out of memory; raise the limit (ulimit -v, or the job's), or use fewer threads (RAYON_NUM_THREADS)\n";
const OUT_OF_THREADS: &str =
    "racetrace: cannot start a thread; raise the limit on memory or processes, or set RAYON_NUM_THREADS lower\n";

/// Call it first, before any thread starts.
pub fn keep_freed_pages() {
    let limit = address_limit();
    tune_allocator(limit);
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        end_if_exhausted();
        // Rayon and the standard library panic when they cannot start a thread.
        let message = info.payload().downcast_ref::<String>().map_or("", String::as_str);
        if ["ThreadPoolBuildError", "failed to spawn thread"].iter().any(|cause| message.contains(cause)) {
            end(OUT_OF_THREADS);
        }
        usual_hook(info);
    }));
    if limit != libc::RLIM_INFINITY {
        // A stack that cannot grow faults, and the C library aborts when it lacks memory of its own.
        [libc::SIGSEGV, libc::SIGABRT].into_iter().for_each(catch_once);
    }
}

/// By default glibc hands memory back after each run, and the next one waits for the kernel to supply it again.
#[cfg(target_env = "gnu")]
fn tune_allocator(limit: libc::rlim_t) {
    let generous = [(libc::M_MMAP_THRESHOLD, 32), (libc::M_TRIM_THRESHOLD, 256), (libc::M_TOP_PAD, 16)];
    let generous = generous.map(|(option, mebibytes)| (option, mebibytes * MEBIBYTE as i32));
    // Each thread's arena takes 64 MiB of addresses, which a tight limit cannot spare.
    let is_tight = limit < 1024 * MEBIBYTE as libc::rlim_t;
    for &(option, value) in if is_tight { &[(libc::M_ARENA_MAX, 1)][..] } else { &generous } {
        // SAFETY: it only sets a limit, and no other thread has started.
        unsafe { libc::mallopt(option, value) };
    }
}

#[cfg(not(target_env = "gnu"))]
fn tune_allocator(_: libc::rlim_t) {}

/// The lower of `ulimit -v` and `ulimit -d`, in bytes.
fn address_limit() -> libc::rlim_t {
    [Resource::As, Resource::Data]
        .into_iter()
        .filter_map(|it| getrlimit(it).current)
        .min()
        .unwrap_or(libc::RLIM_INFINITY)
}

fn catch_once(signal: libc::c_int) {
    extern "C" fn handle(signal: libc::c_int) {
        end_if_exhausted();
        // SAFETY: it may be called in a handler. The signal has its default action again.
        unsafe { libc::raise(signal) };
    }
    // SAFETY: zeros are a valid `sigaction`, and the handler only makes system calls.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as extern "C" fn(libc::c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

/// Whatever went wrong with so little left is put down to that.
fn end_if_exhausted() {
    /// More than a thread's stack.
    const LITTLE: usize = 4 * MEBIBYTE;
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the map is new, and is removed untouched.
    unsafe {
        match libc::mmap(ptr::null_mut(), LITTLE, access, kind, -1, 0) {
            libc::MAP_FAILED => end(OUT_OF_MEMORY),
            map => libc::munmap(map, LITTLE),
        };
    }
}

/// It needs no memory. Of several threads, the first writes its line and the others wait for the end.
fn end(line: &str) -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    while IS_ENDING.swap(true, Ordering::Relaxed) {
        // SAFETY: it only sleeps.
        unsafe { libc::pause() };
    }
    // SAFETY: the bytes are valid, and `_exit` runs no more of this program.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
        libc::_exit(2)
    }
}

/// The system's allocator, but for ending the process when that fails. Rust would abort, or
/// fail to read a trace, which would then pass for damaged.
struct EndsWhenFull;

#[global_allocator]
static ALLOCATOR: EndsWhenFull = EndsWhenFull;

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { end(OUT_OF_MEMORY) } else { block }
}

// SAFETY: each method returns what the system's allocator does, or does not return.
unsafe impl GlobalAlloc for EndsWhenFull {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        granted(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`, and the block came from `System`.
        granted(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
