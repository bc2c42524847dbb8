//! The inputs of this process, and the way from a call to its site among them.

use super::file::InputFile;
use super::owners::{self, Coverage};
use crate::call::Caller;
use crate::host::{NextDefinition, contained, keeping_errno, lock_anyway, modules, on_load};
use crate::stack::{ModuleTable, Python, PythonLine, StackCache, unwind};
use crate::state::ThreadState;
use racetrace_trace::{Clock, Frame, InputKind, Site, SiteId, TraceName};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Past this many sites, a new one is known by its innermost frame alone.
const MOST_SITES: usize = 1 << 14;

static PROCESS: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
/// Tells forked processes from each other and from the first, in which it is zero.
static LINEAGE: AtomicU64 = AtomicU64::new(0);
static FORKS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_UNOBSERVED: Cell<bool> = const { Cell::new(false) };
    /// What [`IS_UNOBSERVED`] was when the thread began to fork.
    static WAS_UNOBSERVED: Cell<bool> = const { Cell::new(false) };
}

/// While it lives, what this thread asks for is none of the program's.
pub struct Unobserved(());

/// A call that may be the program's.
pub struct Request {
    function: &'static NextDefinition,
    caller: Caller,
    process: &'static Process,
    _guard: Unobserved,
}

struct Process {
    coverage: Coverage,
    own_code: Range<usize>,
    python: OnceLock<Option<Python>>,
    state: Mutex<State>,
}

/// A function, what it gives, and the call stack.
type Key = (&'static str, InputKind, Vec<usize>, Vec<PythonLine>);

#[derive(Default)]
struct State {
    /// For each kind of clock, and then for all else. One helper may read several clocks.
    caches: [StackCache<Origin>; 5],
    modules: ModuleTable,
    sites: FxHashMap<Key, SiteId>,
    /// The return addresses inside what Python code called.
    extensions: Vec<Vec<usize>>,
    file: InputFile,
}

#[derive(Clone, Copy)]
enum Origin {
    Foreign,
    Native(SiteId),
    /// A position in [`State::extensions`].
    Python(usize),
}

impl Unobserved {
    /// `None` if the thread is unobserved already.
    #[inline]
    pub fn begin() -> Option<Self> {
        (!IS_UNOBSERVED.replace(true)).then(|| Self(()))
    }
}

impl Drop for Unobserved {
    #[inline]
    fn drop(&mut self) {
        IS_UNOBSERVED.set(false);
    }
}

impl Process {
    #[inline]
    fn get() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or comes from a box that is never freed.
        unsafe { PROCESS.load(Ordering::Acquire).as_ref() }.or_else(|| {
            let most =
                if LINEAGE.load(Ordering::Relaxed) == 0 { Coverage::Everything } else { Coverage::ClocksAndRandomness };
            let coverage = keeping_errno(|| contained(Coverage::of_this_process))?;
            Self::install(if coverage < most { coverage } else { most }, ptr::null_mut())
        })
    }

    #[cold]
    fn install(coverage: Coverage, earlier: *mut Self) -> Option<&'static Self> {
        let own_code = modules::containing(Self::install as *const () as usize)?.addresses;
        let new =
            Box::into_raw(Box::new(Self { coverage, own_code, python: OnceLock::new(), state: Mutex::default() }));
        let winner =
            PROCESS.compare_exchange(earlier, new, Ordering::AcqRel, Ordering::Acquire).map_or_else(|it| it, |_| new);
        // SAFETY: as in `get`.
        unsafe { winner.as_ref() }
    }
}

impl Request {
    /// `None` if the call is surely not the program's.
    #[inline]
    pub fn of(function: &'static NextDefinition, caller: Caller) -> Option<Self> {
        let _guard = Unobserved::begin().filter(|_| ThreadState::current().inside.get().is_none())?;
        let process = Process::get().filter(|it| it.coverage != Coverage::Nothing)?;
        (!process.own_code.contains(&caller.return_address)).then_some(Self { function, caller, process, _guard })
    }

    /// Does `work` under the lock, if the call is the program's.
    #[inline]
    pub fn at_site<T>(&self, kind: InputKind, work: impl FnOnce(&mut InputFile, SiteId) -> T) -> Option<T> {
        let is_reading = matches!(kind, InputKind::Clock(_) | InputKind::Random);
        let work = || {
            let mut state = lock_anyway(&self.process.state);
            let is_covered = is_reading || self.process.coverage == Coverage::Everything || state.file.is_of_a_rank();
            if !state.modules.is_current() {
                state.forget_unloaded();
            }
            let cache = &mut state.caches[cache_of(kind)];
            let cached = cache.recent(self.function, self.caller).or_else(|| cache.get(self.function, self.caller));
            let site = match cached {
                _ if !is_covered => return None,
                Some(Origin::Foreign) => return None,
                Some(Origin::Native(site)) => site,
                _ => {
                    drop(state);
                    let site = self.site_in_full(kind, cached)?;
                    state = lock_anyway(&self.process.state);
                    site
                }
            };
            Some(work(&mut state.file, site))
        };
        keeping_errno(|| contained(work)).flatten()
    }

    /// The lock is never held while Python runs.
    #[inline(never)]
    fn site_in_full(&self, kind: InputKind, cached: Option<Origin>) -> Option<SiteId> {
        let addresses = match cached.or_else(|| self.origin(kind))? {
            Origin::Foreign => return None,
            Origin::Native(site) => return Some(site),
            Origin::Python(extension) => lock_anyway(&self.process.state).extensions.get(extension)?.clone(),
        };
        let (python, is_direct) =
            (self.process.python.get_or_init(|| Python::find().ok()).as_ref(), addresses.len() == 1);
        // The interpreter lets go of its lock to get random bytes, and takes it again at once.
        let attached = python.and_then(|python| python.attach(is_direct && kind == InputKind::Random));
        // Without its lock it reads this clock only to time its own waits, as often as threads happen to meet.
        if attached.is_none()
            && is_direct
            && kind == InputKind::Clock(Clock::Monotonic)
            && python.is_some_and(Python::is_running)
        {
            return None;
        }
        let lines = attached.as_ref().map(|python| python.lines()).unwrap_or_default();
        let key = (self.function.name(), kind, addresses, lines);
        if let Some(&site) = lock_anyway(&self.process.state).sites.get(&key) {
            return Some(site);
        }
        let outer = attached.iter().flat_map(|python| key.3.iter().map(|&line| python.describe(line))).collect();
        lock_anyway(&self.process.state).site(key, outer)
    }

    #[cold]
    fn origin(&self, kind: InputKind) -> Option<Origin> {
        // Unwinding could overflow the small stack of a handler for crashes.
        if is_on_signal_stack() {
            return None;
        }
        let mut callers = unwind::callers(self.caller);
        let state = &mut *lock_anyway(&self.process.state);
        let mut innermost = |test: fn(&str) -> bool| {
            callers
                .iter()
                .position(|it| state.modules.containing(it.return_address).is_some_and(|it| test(it.file_name())))
        };
        let (foreign, interpreter) = (innermost(owners::is_foreign), innermost(owners::is_python));
        // The interpreter's own frames say nothing, and vary as it specialises the code.
        callers.truncate(foreign.or(interpreter).map_or(usize::MAX, |frames| frames + 1));
        let addresses: Vec<usize> = callers.iter().map(|frame| frame.return_address).collect();
        let origin = if foreign.is_some() {
            Origin::Foreign
        } else if interpreter.is_some() {
            let known = state.extensions.iter().position(|it| *it == addresses);
            state.extensions.extend(known.is_none().then_some(addresses));
            Origin::Python(known.unwrap_or(state.extensions.len() - 1))
        } else {
            state
                .site((self.function.name(), kind, addresses, Vec::new()), Vec::new())
                .map_or(Origin::Foreign, Origin::Native)
        };
        state.caches[cache_of(kind)].insert(self.function, &callers, origin);
        Some(origin)
    }
}

impl State {
    #[cold]
    fn forget_unloaded(&mut self) {
        if let Some(remains) = self.modules.drop_unloaded() {
            self.sites.retain(|key, _| remains(&key.2));
            self.caches = Default::default();
        }
    }

    fn site(&mut self, mut key: Key, mut outer: Vec<Frame>) -> Option<SiteId> {
        if self.sites.len() >= MOST_SITES && !self.sites.contains_key(&key) {
            key.2.truncate(1);
            key.3.truncate(1);
            outer.truncate(1);
        }
        if let Some(&site) = self.sites.get(&key) {
            return Some(site);
        }
        self.file.open(LINEAGE.load(Ordering::Relaxed))?;
        let native = key.2.iter().filter_map(|&address| self.modules.frame(address, |it| self.file.define_module(it)));
        let site = Site { function: key.0.to_owned(), frames: native.chain(outer).collect() };
        let site = self.file.define_site(key.1, site)?;
        self.sites.insert(key, site);
        Some(site)
    }
}

/// The process has called `MPI_Init`. Call it while [`Unobserved`].
pub fn become_rank(trace: TraceName, build: u64) {
    let process = Process::get().and_then(|process| match process.coverage {
        Coverage::Nothing => Process::install(Coverage::Everything, ptr::from_ref(process).cast_mut()),
        Coverage::ClocksAndRandomness | Coverage::Everything => Some(process),
    });
    if let Some(process) = process {
        lock_anyway(&process.state).file.become_rank(trace, build);
    }
}

fn cache_of(kind: InputKind) -> usize {
    if let InputKind::Clock(clock) = kind { clock as usize } else { 4 }
}

fn is_on_signal_stack() -> bool {
    // SAFETY: zeros are a valid description, which the call fills in.
    unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_ONSTACK != 0
    }
}

/// Other libraries' handlers run between these, and in the child they must not write to the parent's file.
extern "C" fn before_fork() {
    WAS_UNOBSERVED.set(IS_UNOBSERVED.replace(true));
    FORKS.fetch_add(1, Ordering::Relaxed);
}

extern "C" fn in_parent() {
    IS_UNOBSERVED.set(WAS_UNOBSERVED.get());
}

extern "C" fn in_child() {
    let ordinal = FORKS.swap(0, Ordering::Relaxed).to_le_bytes();
    LINEAGE.store(xxh3_64_with_seed(&ordinal, LINEAGE.load(Ordering::Relaxed)), Ordering::Relaxed);
    PROCESS.store(ptr::null_mut(), Ordering::Release);
    in_parent();
}

on_load!({
    // SAFETY: the handlers stay loaded.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) }
});

extern "C" fn on_exit() {
    // SAFETY: as in `Process::get`.
    let process = unsafe { PROCESS.load(Ordering::Acquire).as_ref() };
    if let Some((process, _guard)) = process.zip(Unobserved::begin()) {
        contained(|| lock_anyway(&process.state).file.finish());
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;
