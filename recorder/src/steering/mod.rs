//! Gives the program's choices the answers that a plan names. Without a plan, nothing here runs.
//!
//! Handlers describe each call as the program wrote it. Steering comes between them and the
//! library, so a replay's trace reads like any other. Unlike recording, it makes calls wait.

mod completions;
mod course;
mod persistent;
mod receives;
mod waiting;

pub use course::Course;

use crate::PLAN_VARIABLE;
use crate::handlers::length;
use crate::intercept::{Action, Arguments, Invocation, Param};
use crate::mpi::{Code, SUCCESS, Word, targets};
use course::Order;
use persistent::Persistents;
use racetrace_trace::plan::{Conduct, Pin, Plan};
use racetrace_trace::{Call, ThreadId, TraceName};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, ptr, slice};
use waiting::Wait;

static IS_ON: AtomicBool = AtomicBool::new(false);
static PILOT: OnceLock<Pilot> = OnceLock::new();

struct Pilot {
    conduct: Conduct,
    departure_file: PathBuf,
    /// Set once this rank has left the recording, or has learnt that another did.
    released: AtomicBool,
    library: Functions,
    persistents: Persistents,
}

targets! {
    /// The functions that steering calls besides the one that the program called.
    Functions,
    iprobe: "PMPI_Iprobe",
    irecv: "PMPI_Irecv",
    start: "PMPI_Start",
    test: "PMPI_Test",
    test_all: "PMPI_Testall",
    get_status: "PMPI_Request_get_status",
    request_free: "PMPI_Request_free",
    type_contiguous: "PMPI_Type_contiguous",
    type_commit: "PMPI_Type_commit",
    type_free: "PMPI_Type_free",
}

/// Takes up this rank's plan, if the run has plans. `trace` is the path of its trace.
pub fn start(run: &Path, trace: &Path, world_size: u32) -> Option<Box<Course>> {
    let (folder, name) = (env::var_os(PLAN_VARIABLE)?, TraceName::parse(trace.file_name()?.to_str()?)?);
    let departure_file = run.join(Plan::DEPARTURE_FILE);
    let plan = Plan::read(&Plan::path(Path::new(&folder), &name)).ok().filter(|plan| plan.world_size == world_size);
    let Some((Plan { threads, conduct, .. }, library)) = plan.zip(Functions::find().ok()) else {
        drop(File::create(departure_file));
        return None;
    };
    if conduct.splits_output {
        for (stream, descriptor) in [("stdout", libc::STDOUT_FILENO), ("stderr", libc::STDERR_FILENO)] {
            if let Ok(file) = File::create(Plan::output_path(run, &name, stream)) {
                // SAFETY: both descriptors are open.
                unsafe { libc::dup2(file.as_raw_fd(), descriptor) };
            }
        }
    }
    let persistents = Persistents::default();
    PILOT.get_or_init(|| Pilot { conduct, departure_file, released: false.into(), library, persistents });
    IS_ON.store(true, Ordering::Relaxed);
    Some(Box::new(Course::new(threads.leak())))
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Holds a call against the plan, and decides what [`forward`] does with it.
#[inline(never)]
pub fn note_entry(course: &mut Course, thread: ThreadId, call: &Call) {
    if let Some(pilot) = PILOT.get().filter(|pilot| !pilot.is_released())
        && course.follow(thread, call, pilot.conduct.site_patience).is_err()
    {
        pilot.depart();
    }
}

/// Fails a Test that is the very one that the thread failed last, if the script has more failures.
/// A replay must make all the polls of its recording and then wait, so it keeps pace only if they cost less.
#[inline(never)]
pub fn repeat_miss(call: &Invocation) -> Option<Code> {
    let pilot = PILOT.get().filter(|pilot| !pilot.is_released())?;
    let is_counted = call.lock().log.repeat_miss(call.thread_id, call.site, handles(call));
    is_counted.then(|| waiting::miss(pilot, call))
}

/// Calls the library so that it gives the planned answer.
#[inline(never)]
pub fn forward(call: &Invocation) -> Code {
    // No pin bears on these, and they are half of all calls.
    let is_free = matches!(call.function.action, Action::Send(_) | Action::Collective(_));
    match PILOT.get() {
        Some(pilot) if !is_free => steer(pilot, call),
        _ => Arguments::forward(call),
    }
}

#[inline(never)]
fn steer(pilot: &Pilot, call: &Invocation) -> Code {
    let order = call.lock().log.course.as_mut().map(|course| course.take_order(call.thread_id));
    let Order { pin, is_scripted } = order.unwrap_or_default();
    let wait = Wait::new(pilot, is_scripted);
    let steered = match (call.function.action, pin) {
        (Action::Start, Pin::Senders(senders)) => Some(persistent::start(pilot, call, senders)),
        (Action::Receive, _) if call.has(Param::NewPersistent) => Some(persistent::create(pilot, call)),
        (Action::FreeComm, _) => {
            persistent::forget_communicator(pilot, call);
            None
        }
        (action, Pin::Miss) if is_scripted || completions::may_fail(call) => {
            if let (Action::Test(_), Some(course)) = (action, &mut call.lock().log.course) {
                course.note_miss(call.thread_id, call.site, handles(call));
            }
            Some(waiting::miss(pilot, call))
        }
        (Action::Cancel, Pin::NoCancel) => Some(SUCCESS),
        (Action::Receive | Action::SendReceive | Action::Probe, &Pin::Sender(sender)) => {
            receives::pin(pilot, call, sender, &wait)
        }
        (Action::Probe | Action::Arrived, Pin::Success) => wait.for_flag(call, || Arguments::forward(call)),
        (Action::Wait(_) | Action::Test(_) | Action::Peek(_) | Action::Cancel | Action::Free, _) => {
            return persistent::with_stand_ins(pilot, call, |requests| {
                let steered = completions::pin(pilot, call, requests, pin, &wait);
                pilot.settle(call, pin, is_scripted, steered, || requests.forward(call))
            });
        }
        _ => None,
    };
    pilot.settle(call, pin, is_scripted, steered, || Arguments::forward(call))
}

impl Pilot {
    fn is_released(&self) -> bool {
        self.released.load(Ordering::Relaxed)
    }

    fn depart(&self) {
        if !self.released.swap(true, Ordering::Relaxed) {
            // If this fails, so will the trace beside it, and that is reported.
            drop(File::create(&self.departure_file));
        }
    }

    /// Leaves the call to MPI unless it was steered. A pin that could not be honoured shows that
    /// the recording no longer applies: to the whole job if it is a script's, and else to its site.
    fn settle(
        &self,
        call: &Invocation,
        pin: &Pin,
        is_scripted: bool,
        steered: Option<Code>,
        unsteered: impl FnOnce() -> Code,
    ) -> Code {
        match (steered, pin) {
            (Some(code), _) => return code,
            (None, Pin::Free) => {}
            (None, _) if is_scripted => self.depart(),
            (None, _) => call.lock().log.course.iter_mut().for_each(|it| it.drop_site(call.thread_id, call.site)),
        }
        unsteered()
    }
}

/// The bytes of the call's request array.
fn handles<'a>(call: &'a Invocation) -> &'a [u8] {
    let array: *const u8 = ptr::with_exposed_provenance(call.word(Param::Requests));
    if array.is_null() {
        return &[];
    }
    // SAFETY: MPI would read as many handles, and nothing writes to them while the call is made.
    unsafe { slice::from_raw_parts(array, length(call) * call.mpi.abi.handle_bytes) }
}

/// Stores one of the call's results, as MPI would.
fn write_result<T>(call: &Invocation, param: Param, index: usize, value: T) {
    let array: *mut T = ptr::with_exposed_provenance_mut(call.word(param));
    if call.has(param) && !array.is_null() {
        // SAFETY: the program passed this place for MPI to write to.
        unsafe { array.add(index).write_unaligned(value) };
    }
}

/// An `int` argument as it is passed.
fn int(value: i32) -> Word {
    value as Word
}
