//! Gives the program's choices the answers that a plan names. Without a plan, nothing here runs.
//!
//! Handlers describe each call as the program wrote it. A replay comes between them and the
//! library, so its trace reads like any other. Unlike recording, it makes calls wait.

mod active_target;
mod completions;
mod deferral;
mod one_sided;
mod persistent;
mod receives;
mod shared;
mod strictness;
mod topology;
mod turns;
mod waiting;

use crate::PLAN_VARIABLE;
use crate::call::{Family, Param, WindowCall};
use crate::mpi::{Code, Library, SUCCESS};
use crate::session::Invocation;
use crate::state::{DepartureFlag, Directive, PlanCursor};
use racetrace_trace::TraceName;
use racetrace_trace::plan::{Pin, Plan};
use shared::{Replay, ReplayFunctions, Tokens};
use std::env;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::OnceLock;
use waiting::PinWait;

static REPLAY: OnceLock<Replay> = OnceLock::new();

/// Takes up this rank's plan, if the run has plans.
pub fn start(run: &Path, name: &TraceName, mpi: &Library) -> Option<Box<PlanCursor>> {
    let (rank, world_size) = mpi.place_in_world();
    let folder = env::var_os(PLAN_VARIABLE)?;
    let departure_file = run.join(Plan::DEPARTURE_FILE);
    let plan = Plan::read(&Plan::path(Path::new(&folder), name)).ok().filter(|plan| plan.world_size == world_size);
    let Some((Plan { threads, policy, strict, has_one_script, job, .. }, library)) =
        plan.zip(ReplayFunctions::find().ok())
    else {
        drop(File::create(departure_file));
        return None;
    };
    if policy.splits_output {
        for (stream, descriptor) in [("stdout", libc::STDOUT_FILENO), ("stderr", libc::STDERR_FILENO)] {
            if let Ok(file) = File::create(Plan::output_path(run, name, stream)) {
                // SAFETY: both descriptors are open.
                unsafe { libc::dup2(file.as_raw_fd(), descriptor) };
            }
        }
    }
    let departure = DepartureFlag { file: departure_file, is_known: false.into() };
    let strictness = strictness::Strictness::of(strict);
    let threads = &*threads.leak();
    let mut steps = threads
        .iter()
        .flat_map(|it| it.sites.iter().map(|site| &site.1).chain([&it.script]))
        .flat_map(|it| &it.distinct);
    let pins_all_calls = job.completion.is_some() || steps.any(|step| step.turn.is_some() || step.pin == Pin::Withheld);
    let tokens = Tokens::new(rank, job.passes_turns.then(|| mpi.copy_of_world()).flatten());
    let (persistents, windows) = Default::default();
    let replay = Replay { policy, job, pins_all_calls, departure, library, persistents, windows, tokens, strictness };
    let replay = REPLAY.get_or_init(|| replay);
    Some(Box::new(PlanCursor::new(threads, has_one_script, policy.site_patience, &replay.departure)))
}

#[inline(always)]
pub fn is_on() -> bool {
    REPLAY.get().is_some()
}

#[inline(always)]
pub fn before_entry(call: &Invocation) {
    if let Some(replay) = REPLAY.get().filter(|replay| replay.pins_all_calls) {
        turns::await_threads(replay, call);
    }
}

/// MPICH would report the datatypes that a replay still holds, on the program's standard error.
pub fn before_finalize() {
    REPLAY.get().into_iter().for_each(|replay| persistent::forget_receives(replay, |_| true));
}

/// Fails a Test that is the very one that the thread failed last, if the script has more failures.
/// A replay must make all the polls of its recording and then wait, so it keeps pace only if they cost less.
#[inline(never)]
pub fn repeat_miss(call: &Invocation) -> Option<Code> {
    let replay = REPLAY.get().filter(|replay| !replay.departure.is_known())?;
    let is_counted = call.lock().log.repeat_miss(call.thread_id, call.site, call.request_bytes(call.mpi));
    is_counted.then(|| waiting::miss(replay, call))
}

/// Calls the library. In a replay, it makes the call give the planned answer.
#[inline(always)]
pub fn forward(call: &Invocation) -> Code {
    match REPLAY.get() {
        None => call.call_library(),
        Some(replay @ Replay { strictness: Some(strictness), .. }) => {
            call.note_answer(strictness.forward(call, replay.departure.is_known(), || pinned(replay, call)))
        }
        Some(replay) => pinned(replay, call),
    }
}

#[inline(always)]
fn pinned(replay: &Replay, call: &Invocation) -> Code {
    match call.function.family {
        // Few plans bear on sends and collectives, and they are half of all calls.
        Family::Send(_) | Family::Collective(_) if !replay.pins_all_calls => call.call_library(),
        _ => call.note_answer(follow_directive(replay, call)),
    }
}

#[inline(never)]
fn follow_directive(replay: &Replay, call: &Invocation) -> Code {
    let directive = call.lock().log.plan.as_mut().map(|plan| plan.take_directive(call.thread_id)).unwrap_or_default();
    match call.function.family {
        // A lock or an access passes its turn on only after a later call.
        Family::Window(WindowCall::Lock | WindowCall::Access) => apply_pin(replay, call, directive),
        _ => turns::in_turn(replay, call, directive, || apply_pin(replay, call, directive)),
    }
}

#[inline(always)]
fn apply_pin(replay: &Replay, call: &Invocation, directive @ Directive { pin, is_scripted, .. }: Directive) -> Code {
    let wait = PinWait::new(replay, is_scripted);
    let pinned = match (call.function.family, pin) {
        (Family::Start, Pin::Senders(senders)) => Some(persistent::start(replay, call, senders)),
        (Family::Receive, _) if call.has(Param::NewPersistent) => Some(persistent::create(replay, call)),
        (Family::FreeComm, _) => {
            persistent::forget_communicator(replay, call);
            None
        }
        (family, Pin::Miss) if is_scripted || completions::may_fail(call) => {
            if let (Family::Test(_), Some(plan)) = (family, &mut call.lock().log.plan) {
                plan.note_miss(call.thread_id, call.site, call.request_bytes(call.mpi));
            }
            Some(waiting::miss(replay, call))
        }
        (Family::Window(kind), Pin::Success) => {
            wait.for_flag(call, || one_sided::forward(replay, call, kind, directive))
        }
        (Family::Window(kind), _) => Some(one_sided::forward(replay, call, kind, directive)),
        (Family::Collective(_), _) => {
            let code = call.call_library();
            deferral::leave_one_by_one(replay, call);
            Some(code)
        }
        (Family::Construct(_), _) if call.has(Param::Reorder) => Some(topology::construct(replay, call, pin)),
        (Family::Send(_), Pin::Withheld) => receives::withhold(replay, call),
        (Family::Cancel, Pin::NoCancel) => Some(SUCCESS),
        (Family::Receive | Family::SendReceive | Family::Probe, &Pin::Sender(sender)) => {
            receives::pin(replay, call, sender, &wait)
        }
        (Family::Probe | Family::Arrived, Pin::Success) => wait.for_flag(call, || call.call_library()),
        (Family::Wait(_) | Family::Test(_) | Family::Peek(_) | Family::Cancel | Family::Free, _) => {
            return persistent::with_stand_ins(replay, call, |requests| {
                let pinned = completions::pin(replay, call, requests, pin, &wait);
                settle(replay, call, directive, pinned, || requests.forward(call))
            });
        }
        _ => None,
    };
    settle(replay, call, directive, pinned, || call.call_library())
}

/// Leaves the call to MPI unless it was pinned.
fn settle(
    replay: &Replay,
    call: &Invocation,
    directive: Directive,
    pinned: Option<Code>,
    unpinned: impl FnOnce() -> Code,
) -> Code {
    match (pinned, directive.pin) {
        (Some(code), _) => return code,
        (None, Pin::Free) => {}
        (None, _) => waiting::give_up(replay, call, directive.is_scripted),
    }
    unpinned()
}
