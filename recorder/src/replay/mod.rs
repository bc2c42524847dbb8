//! Gives the program's choices the answers that a plan names. Without a plan, nothing here runs.
//!
//! Handlers describe each call as the program wrote it. A replay comes between them and the
//! library, so its trace reads like any other. Unlike recording, it makes calls wait.

mod completions;
mod persistent;
mod receives;
mod shared;
mod strictness;
mod waiting;

use crate::PLAN_VARIABLE;
use crate::call::{Family, Param};
use crate::mpi::{Code, SUCCESS};
use crate::session::Invocation;
use crate::state::{DepartureFlag, Directive, PlanCursor};
use racetrace_trace::TraceName;
use racetrace_trace::plan::{self, Pin, Plan};
use shared::{Replay, ReplayFunctions};
use std::env;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::OnceLock;
use waiting::PinWait;

static REPLAY: OnceLock<Replay> = OnceLock::new();

/// Takes up this rank's plan, if the run has plans.
pub fn start(run: &Path, name: &TraceName, world_size: u32) -> Option<Box<PlanCursor>> {
    let folder = env::var_os(PLAN_VARIABLE)?;
    let departure_file = run.join(Plan::DEPARTURE_FILE);
    let plan =
        plan::read::<Plan>(&Plan::path(Path::new(&folder), name)).ok().filter(|plan| plan.world_size == world_size);
    let Some((Plan { threads, policy, strict, .. }, library)) = plan.zip(ReplayFunctions::find().ok()) else {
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
    let replay =
        REPLAY.get_or_init(|| Replay { policy, departure, library, persistents: Default::default(), strictness });
    Some(Box::new(PlanCursor::new(threads.leak(), policy.site_patience, &replay.departure)))
}

#[inline(always)]
pub fn is_on() -> bool {
    REPLAY.get().is_some()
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
        // No pin bears on sends and collectives, and they are half of all calls.
        Family::Send(_) | Family::Collective(_) => call.call_library(),
        _ => call.note_answer(apply_pin(replay, call)),
    }
}

#[inline(never)]
fn apply_pin(replay: &Replay, call: &Invocation) -> Code {
    let directive = call.lock().log.plan.as_mut().map(|plan| plan.take_directive(call.thread_id));
    let directive @ Directive { pin, is_scripted } = directive.unwrap_or_default();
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

/// Leaves the call to MPI unless it was pinned. A pin that could not be honoured shows that
/// the recording no longer applies: to the whole job if it is a script's, and else to its site.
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
        (None, _) if directive.is_scripted => replay.departure.announce(),
        (None, _) => call.lock().log.plan.iter_mut().for_each(|it| it.drop_site(call.thread_id, call.site)),
    }
    unpinned()
}
