//! A running command: waits for it, ends it when told to, and leaves none of its processes behind.

use super::interrupt::Deferral;
use super::output::Capture;
use super::processes::Processes;
use super::queue::QueueClock;
use crate::launch::slurm;
use racetrace_analyzer::store::Exit;
use rustix::process::Signal;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

const POLL: Duration = Duration::from_millis(20);
/// How long processes may outlive the command, as Open MPI's daemon does for a moment.
const LINGER: Duration = Duration::from_secs(2);
/// How long processes get to obey a signal. A launcher uses it to end the ranks on other nodes.
const GRACE: Duration = Duration::from_secs(3);

pub struct EndedCommand {
    pub exit: Exit,
    pub duration: Duration,
    /// The part of that in a scheduler's queue.
    pub queued: Duration,
    pub ended_in_queue: bool,
    pub faults: Vec<String>,
    /// Whether some node could not find the files that bring the recorder there.
    pub lacks_shared_folder: bool,
    pub process_id: u32,
}

/// `watch` is given the time since the job left its queue, if it has, and whether a recorder has reported a fault. It ends
/// the job by returning an exit. It is an error only if the command cannot start.
pub fn run(
    command: Command,
    run: &Path,
    mut capture: Capture,
    mut watch: impl FnMut(Option<Duration>, bool) -> Option<Exit>,
) -> io::Result<EndedCommand> {
    let (started, mut queue, mut processes) = (Instant::now(), QueueClock::new(run), Processes::spawn(command)?);
    let (exit, linger) = loop {
        capture.pump(POLL);
        if let Some(status) = processes.reap() {
            break (exit_of(status), LINGER);
        }
        queue.look(&processes, capture.queue_notices());
        let running = (!queue.is_waiting).then(|| started.elapsed().saturating_sub(queue.waited));
        if let Some(exit) =
            watch(running, capture.has_faults()).or(capture.lacks_shared_folder().then_some(Exit::Interrupted))
        {
            // A batch job outlives the `sbatch` that waits for it.
            break (exit, if slurm::cancel_batch_jobs(run) { LINGER } else { Duration::ZERO });
        }
    };
    let duration = started.elapsed();
    end(&mut processes, linger, || _ = capture.pump(POLL));
    let faults = capture.finish();
    Ok(EndedCommand {
        exit,
        duration,
        queued: queue.waited,
        ended_in_queue: exit != Exit::Code(0) && capture.queue_notices().any_queued(),
        faults,
        lacks_shared_folder: capture.lacks_shared_folder(),
        process_id: processes.command_id(),
    })
}

/// Runs a command that is no MPI job. What it leaves running is left alone, unless Ctrl-C cuts it short,
/// and then it has no status.
pub fn run_to_end(command: Command, deferral: &Deferral) -> io::Result<Option<ExitStatus>> {
    let (mut processes, started) = (Processes::spawn(command)?, Instant::now());
    loop {
        let status = processes.reap();
        if deferral.check().is_err() {
            end(&mut processes, Duration::ZERO, || thread::sleep(POLL));
            return Ok(None);
        } else if status.is_some() {
            return Ok(status);
        }
        // Most such commands take a few milliseconds.
        thread::sleep(POLL.min(started.elapsed() / 2));
    }
}

/// Ends the processes that are left after `linger`.
fn end(processes: &mut Processes, linger: Duration, mut pause: impl FnMut()) {
    let mut ends_within = |processes: &mut Processes, patience: Duration, signal: Option<Signal>| {
        let deadline = Instant::now() + patience;
        loop {
            processes.reap();
            if !processes.any_left() {
                return true;
            }
            if Instant::now() >= deadline {
                return false;
            }
            if let Some(signal) = signal {
                processes.signal(signal);
            }
            pause();
        }
    };
    if !ends_within(processes, linger, None) {
        processes.signal(Signal::TERM);
        if !ends_within(processes, GRACE, None) {
            // Sent again and again, since a process may fork between being listed and killed.
            ends_within(processes, GRACE, Some(Signal::KILL));
        }
    }
}

fn exit_of(status: ExitStatus) -> Exit {
    status.code().map(Exit::Code).or(status.signal().map(Exit::Signal)).unwrap_or_default()
}
