//! The start and the end of recording.

use super::deep_binding;
use super::plain::{done_unless_error, simple};
use crate::call::{Arguments, Caller, Family, Function, Param, Symbol};
use crate::host::containment::stop_recording;
use crate::host::{contained, modules, report_fault};
use crate::inputs::{self, Unobserved};
use crate::mpi::{Code, Library, SUCCESS, sessions};
use crate::replay::{self, forward};
use crate::session::{Invocation, Recorder};
use crate::stack::Python;
use crate::state::{LauncherClaim, Log, MonotonicClock, ThreadState, allow_bias};
use crate::{RUN_VARIABLE, noise, payloads, threading};
use racetrace_trace::{Call, Header, Nanos, Operation, Outcome, RankCommand, SiteId, TraceName};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, process};
use xxhash_rust::xxh3::xxh3_64_with_seed;

static INITIALISED: AtomicBool = AtomicBool::new(false);
/// Whether the program is between `MPI_Init` and `MPI_Finalize`.
static HAS_WORLD: AtomicBool = AtomicBool::new(false);
static FINALIZING: OnceLock<(&Function, SiteId)> = OnceLock::new();
static FINALIZE_ENTERED: AtomicBool = AtomicBool::new(false);

/// Handles any call that is made while nothing is being recorded.
#[inline(never)]
pub fn unrecorded(arguments: &Arguments, caller: Caller, thread: &ThreadState) -> Code {
    let family = arguments.function.family;
    if matches!(family, Family::Init | Family::OpenSession)
        && let Some(run) = env::var_os(RUN_VARIABLE)
    {
        if !INITIALISED.swap(true, Ordering::Relaxed) {
            return init(arguments, caller, thread, Path::new(&run));
        }
        if FINALIZE_ENTERED.load(Ordering::Relaxed) {
            report_fault("the program starts MPI again after it has finalized its last session");
        }
    }
    arguments.call_library()
}

/// A further session, or `MPI_Init` after a session. MPI answers a second `MPI_Init` with an error.
pub fn open_another(call: &mut Invocation) -> Code {
    let code = simple(call, Operation::Local);
    if code == SUCCESS {
        note_opening(call);
    }
    code
}

fn note_opening(arguments: &Arguments) {
    if arguments.has(Param::SessionPlace) {
        // SAFETY: the call has just written its session there.
        unsafe { Library::handle_at(arguments.word(Param::SessionPlace)) }.into_iter().for_each(sessions::opened);
    } else if let Ok(mpi) = Library::get() {
        HAS_WORLD.store(true, Ordering::Relaxed);
        mpi.at_finalize(enter_finalize);
    }
}

/// Recording ends with the last of `MPI_Finalize` and the sessions.
pub fn close(call: &mut Invocation) -> Code {
    match call.has(Param::SessionPlace) {
        true => sessions::closed(call.handle_at(Param::SessionPlace, 0)),
        false => HAS_WORLD.store(false, Ordering::Relaxed),
    }
    if sessions::count() > 0 || HAS_WORLD.load(Ordering::Relaxed) {
        simple(call, Operation::Local)
    } else {
        finalize(call)
    }
}

fn init(arguments: &Arguments, caller: Caller, thread: &ThreadState, run: &Path) -> Code {
    let _unobserved = Unobserved::begin();
    let python = Python::find().ok();
    // Before the library loads its plug-ins, which vary with the machine.
    let build = build(python.as_ref());
    let launch = LauncherClaim::from_environment();
    allow_bias();
    let clock = MonotonicClock::start();
    let code = arguments.call_library();
    if code != SUCCESS {
        return code;
    }
    note_opening(arguments);
    let opened = Library::get().map_err(str::to_owned).and_then(|mpi| {
        let log = Log::create(run, header(mpi, &clock, build, launch), clock);
        Ok((mpi, log.map_err(|cause| format!("cannot write a trace in {}: {cause}", run.display()))?))
    });
    match opened {
        Ok((mpi, mut log)) => {
            if let Some(name) = log.path.file_name().and_then(|name| TraceName::parse(name.to_str()?)) {
                log.plan = replay::start(run, &name, mpi);
                inputs::become_rank(name, build);
            }
            begin(Recorder::new(mpi, python, log), arguments.symbol, caller, thread);
        }
        Err(cause) => report_fault(cause),
    }
    inputs::level_heap();
    code
}

fn build(python: Option<&Python>) -> u64 {
    let script = python.and_then(|python| python.attach(false)?.script()).filter(|path| Path::new(path).is_file());
    xxh3_64_with_seed(&script.and_then(|path| fs::read(path).ok()).unwrap_or_default(), modules::digest())
}

fn header(mpi: &Library, clock: &MonotonicClock, build: u64, launch: LauncherClaim) -> Header {
    let (rank, world_size) = mpi.place_in_world();
    Header {
        rank,
        world_size,
        host: fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim_end().to_owned(),
        process_id: process::id(),
        library: Library::version(),
        program: modules::executable(),
        build,
        monotonic_origin: clock.monotonic_origin,
        realtime_origin: clock.realtime_origin,
        launched_ranks: launch.ranks,
        launched_rank: launch.rank,
        command: rank_command(world_size),
        batch_job: batch_job(),
    }
}

fn rank_command(world_size: u32) -> RankCommand {
    const MOST_ARGUMENTS: usize = 64;
    let (directory, line) =
        (env::current_dir().unwrap_or_default(), fs::read("/proc/self/cmdline").unwrap_or_default());
    let places = [directory.as_os_str(), directory.file_name().unwrap_or_default()].map(|it| it.as_encoded_bytes());
    let texts = places.into_iter().chain(line.split(|&byte| byte == 0).take(MOST_ARGUMENTS));
    let digests = texts.map(|text| xxh3_64_with_seed(text, 0) as u32);
    RankCommand { words: [world_size].into_iter().chain(digests).collect() }
}

fn batch_job() -> String {
    let id =
        ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"].into_iter().find_map(|name| env::var(name).ok()).unwrap_or_default();
    // PBS adds the name of its server.
    let number = id.split('.').next().unwrap_or_default();
    env::var("SLURM_STEP_ID").map_or(number.to_owned(), |step| format!("{number}.{step}"))
}

/// The rank is not known before `MPI_Init` returns, so its entry is written only now.
fn begin(recorder: &'static Recorder, symbol: &Symbol, caller: Caller, thread: &ThreadState) {
    let site = recorder.site(thread, symbol, caller).unwrap_or_else(|| {
        let recording = &mut *recorder.lock();
        recording.sites.native(&mut recording.log, symbol.function, Vec::new())
    });
    let thread = threading::begin_strand(recorder, thread);
    {
        let log = &mut recorder.lock().log;
        log.enter_at(thread, &Call::new(site, Operation::Init), Nanos(0));
        log.exit(thread, &Outcome::Done);
    }
    inputs::note_threads(recorder);
    payloads::start_if_wanted(recorder.mpi);
    noise::start_if_wanted(recorder.rank);
    recorder.start();
}

/// Libraries clean up in callbacks that `MPI_Finalize` runs first, and may communicate there.
/// Those calls are recorded like any others, and the entry is written after the last of them.
fn finalize(call: &mut Invocation) -> Code {
    if FINALIZING.set((call.function, call.site)).is_err() {
        return forward(call);
    }
    contained(crate::replay::before_finalize);
    call.thread.inside.set(None);
    contained(deep_binding::note_missed_calls);
    if call.has(Param::SessionPlace) {
        enter_finalize();
    }
    let code = forward(call);
    enter_finalize();
    stop_recording();
    let log = &mut call.lock().log;
    log.exit(call.thread_id, &done_unless_error(code));
    log.finish();
    code
}

extern "C" fn enter_finalize() -> Code {
    if let Some((recorder, &(function, site))) = Recorder::active().zip(FINALIZING.get())
        && !FINALIZE_ENTERED.swap(true, Ordering::Relaxed)
    {
        let thread = ThreadState::current();
        thread.inside.set(Some(function));
        contained(|| recorder.lock().log.enter(thread.id(), &Call::new(site, Operation::Finalize)));
    }
    SUCCESS
}
