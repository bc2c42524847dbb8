//! How a run ended: well, by a failure of its own, or because something else cut it short.

mod mpi_error;
mod polling;
mod progress;

pub(crate) use polling::abandoned_polls;
pub use progress::proven_deadlock;

use crate::detect::hangs::{Hang, Stop};
use crate::matching::{Process, Run};
use crate::store::{Exit, Manifest};
use crate::symbols::Symbols;
use bincode::{Decode, Encode};
use libc::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
use mpi_error::FatalError;
use racetrace_trace::{Death, Operation};

#[derive(Clone, Debug, Encode, Decode)]
pub enum Termination {
    Success,
    /// Never empty. One failure often causes others, so the likeliest cause comes first.
    Failed(Vec<Failure>),
    /// It was ended long after its last progress, with no deadlock to show: it hung, or it was computing.
    Stalled,
    CutShort(Cut),
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Failure {
    pub kind: FailureKind,
    /// `None` if only the command's exit status tells of it.
    pub at: Option<Stop>,
    /// The digests of the stacks at which ranks were polling, if it is a deadlock only unless those loops give up.
    pub polls: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum FailureKind {
    Signal(i32),
    /// The name of the error's class, such as `MPI_ERR_TRUNCATE`.
    MpiError(String),
    Abort(i32),
    /// Zero is a failure only before `MPI_Finalize`.
    Exit(i32),
    Deadlock,
}

/// What ended a run that had not failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Cut {
    Timeout,
    Interrupt,
    /// From outside, by this signal if it is known.
    Kill(Option<i32>),
    /// It is still being recorded, or `record` was killed.
    Unfinished,
    /// A file is missing or damaged.
    Damage,
}

/// With these a user, a scheduler or the kernel ends a process.
const ENDING_SIGNALS: [i32; 8] = [SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU];

impl Termination {
    pub fn of(run: &Run, hangs: &[Hang], symbols: &Symbols) -> Self {
        if !run.folder.provenance.has_ending() {
            return Self::Success;
        }
        let mut failures = rank_failures(run, symbols);
        let cut = cut(run, !failures.is_empty());
        let was_ended = cut.is_some_and(|cut| !matches!(cut, Cut::Unfinished | Cut::Damage));
        if failures.is_empty() && was_ended {
            let deadlock = progress::deadlocked(run, hangs);
            failures.extend(deadlock.map(|(at, polls)| Failure { kind: FailureKind::Deadlock, at: Some(at), polls }));
        }
        let of_command = match run.exit() {
            _ if cut.is_some() => None,
            Exit::Code(0) | Exit::Unobserved if run.is_complete() || !failures.is_empty() => None,
            Exit::Code(status) => Some(FailureKind::Exit(status)),
            Exit::Signal(signal) => Some(FailureKind::Signal(signal)),
            Exit::Unfinished | Exit::TimedOut | Exit::Interrupted | Exit::Unobserved => None,
        };
        failures.extend(of_command.map(|kind| Failure { kind, at: None, polls: Vec::new() }));
        match cut {
            _ if !failures.is_empty() => Self::Failed(failures),
            Some(_) if was_ended && progress::has_stalled(run) => Self::Stalled,
            Some(cut) => Self::CutShort(cut),
            None => Self::Success,
        }
    }

    /// A loop that has been seen to give up shows no deadlock. `abandoned` are the [`abandoned_polls`] of the setting.
    pub(crate) fn excuse_polls(&mut self, abandoned: &[u64]) {
        if self.failure().is_some_and(|failure| failure.polls.iter().any(|poll| abandoned.contains(poll))) {
            *self = Self::Stalled;
        }
    }

    /// The likeliest cause, if the run failed.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failures) => failures.first(),
            Self::Success | Self::Stalled | Self::CutShort(_) => None,
        }
    }

    /// MPICH's launcher may lose the library's message, and then only its exit status tells.
    pub(crate) fn may_be_truncation_on(&self, process: &Process) -> bool {
        let Self::Failed(failures) = self else { return false };
        failures.iter().filter(|it| it.at.as_ref().is_none_or(|at| at.rank == process.rank())).any(|failure| {
            let class = match &failure.kind {
                FailureKind::MpiError(class) => Some(class.clone()),
                &FailureKind::Exit(status) => mpi_error::class_of_status(&process.trace.header.library, status),
                FailureKind::Signal(_) | FailureKind::Abort(_) | FailureKind::Deadlock => None,
            };
            class.is_some_and(|class| class == "MPI_ERR_TRUNCATE" || class == "MPI_ERR_IN_STATUS")
        })
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Self::Success)
    }

    /// Whether some of these runs ended in another way than others. Which of a run's failures
    /// reach its traces is a matter of timing, so two runs fail alike if they share one.
    pub fn any_differ<'a>(terminations: impl Iterator<Item = &'a Self>) -> bool {
        let (mut any_succeeded, mut ways) = (false, Vec::new());
        for termination in terminations {
            match termination {
                Self::Success => any_succeeded = true,
                Self::Failed(failures) => {
                    let kinds: Vec<&FailureKind> = failures.iter().map(|failure| &failure.kind).collect();
                    ways.extend((!ways.contains(&kinds)).then_some(kinds));
                }
                Self::Stalled | Self::CutShort(_) => {}
            }
        }
        let share_none = |a: &Vec<_>| ways.iter().any(|b| !a.iter().any(|kind| b.contains(kind)));
        any_succeeded && !ways.is_empty() || ways.iter().any(share_none)
    }
}

/// One failure of each kind. A rank that failed in its own code comes before those that lost a partner inside MPI.
fn rank_failures(run: &Run, symbols: &Symbols) -> Vec<Failure> {
    // A program may answer the signal that ends its job with `exit` or `MPI_Abort`, as PETSc does.
    let was_told_to_end = was_told_to_end(run);
    let is_suspect = !was_told_to_end && !run.processes().all(Process::has_finished);
    let fatal = is_suspect.then(|| FatalError::reported_in(&run.folder.path)).flatten();
    let mut failed: Vec<(&Process, FailureKind)> = run
        .processes()
        .filter_map(|process| Some((process, failure_of(process, fatal.as_ref())?)))
        .filter(|(process, kind)| match kind {
            // A rank gets this one too when its launcher or its partner has been killed.
            FailureKind::Signal(SIGPIPE) => {
                !(was_told_to_end || is_inside_mpi(process) || matches!(run.exit(), Exit::Signal(_)))
            }
            _ => !was_told_to_end || matches!(kind, FailureKind::Signal(_)),
        })
        .collect();
    failed.sort_by_key(|(process, kind)| {
        let is_own = matches!(kind, FailureKind::Abort(_)) || !is_inside_mpi(process);
        (process.has_finished(), !is_own, progress::last_activity(process))
    });
    let mut failures: Vec<Failure> = Vec::new();
    for (process, kind) in failed {
        if failures.iter().all(|known| known.kind != kind) {
            let at = process.events().next_back().map(|last| Stop::at(run, process, last, symbols));
            failures.push(Failure { kind, at, polls: Vec::new() });
        }
    }
    failures
}

fn was_told_to_end(run: &Run) -> bool {
    let gave_the_status = |process: &Process| match failure_of(process, None) {
        Some(FailureKind::Abort(status) | FailureKind::Exit(status)) => run.exit() == Exit::Code(status & 0xff),
        _ => false,
    };
    let has_timed_out = run.exit().is_timeout() && !run.processes().any(gave_the_status);
    has_timed_out || run.exit() == Exit::Interrupted || sent_to_a_rank(run).is_some()
}

fn sent_to_a_rank(run: &Run) -> Option<i32> {
    run.processes().find_map(|process| match process.trace.death {
        Some(Death::Killed(signal)) => Some(signal),
        _ => None,
    })
}

fn failure_of(process: &Process, fatal: Option<&FatalError>) -> Option<FailureKind> {
    if let Operation::Abort { code } = *process.operation(process.events().next_back()?) {
        return Some(FailureKind::Abort(code));
    }
    if let Some(fatal) = fatal.filter(|fatal| fatal.rank == process.rank() && !process.has_finished()) {
        return Some(FailureKind::MpiError(fatal.class.clone()));
    }
    match process.trace.death? {
        Death::Signal(signal) => Some(FailureKind::Signal(signal)),
        Death::Exit(0) if process.has_finished() => None,
        Death::Exit(status) if is_inside_mpi(process) => {
            mpi_error::class_of_status(&process.trace.header.library, status).map(FailureKind::MpiError)
        }
        Death::Exit(status) => Some(FailureKind::Exit(status)),
        Death::Killed(_) => None,
    }
}

fn is_inside_mpi(process: &Process) -> bool {
    process.events().next_back().is_some_and(|last| process.outcome(last).is_none())
}

fn cut(run: &Run, has_failed: bool) -> Option<Cut> {
    let sent_to_a_rank = sent_to_a_rank(run);
    let all_finished = run.processes().all(Process::has_finished);
    let ending = |signal: i32| ENDING_SIGNALS.contains(&signal).then_some(Cut::Kill(Some(signal)));
    match run.exit() {
        Exit::TimedOut => Some(Cut::Timeout),
        Exit::Interrupted => Some(Cut::Interrupt),
        Exit::Unfinished => Some(Cut::Unfinished),
        // A launcher kills the ranks that are left when one fails, and may report that instead.
        _ if has_failed => None,
        _ if run.has_ended_in_queue() => Some(Cut::Kill(None)),
        _ if sent_to_a_rank.is_some() => Some(Cut::Kill(sent_to_a_rank)),
        Exit::Signal(signal) => ending(signal),
        exit if exit.is_timeout() => Some(Cut::Timeout),
        Exit::Code(status @ 129..) if ending(status - 128).is_some() => ending(status - 128),
        Exit::Code(0) | Exit::Unobserved if !run.faults.is_empty() => Some(Cut::Damage),
        _ if all_finished || !run.faults.is_empty() => None,
        // MPICH's launcher exits with the bare number of the signal.
        Exit::Code(signal @ (SIGKILL | SIGTERM)) => ending(signal),
        // Launchers that are told to end exit with one of these. A rank that ended itself would have left word.
        Exit::Code(0 | 1 | 255) if run.folder.manifest.as_ref().is_ok_and(Manifest::records_deaths) => {
            Some(Cut::Kill(None))
        }
        Exit::Code(_) => None,
        Exit::Unobserved => Some(Cut::Kill(None)),
    }
}
