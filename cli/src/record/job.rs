//! A running command: waits for it, ends it when told to, and leaves none of its processes behind.

use super::output::Capture;
use super::processes::Processes;
use racetrace_analyzer::Exit;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(20);
/// How long processes may outlive the command, as Open MPI's daemon does for a moment.
const LINGER: Duration = Duration::from_secs(2);
/// How long processes get to obey a signal. A launcher uses it to end the ranks on other nodes.
const GRACE: Duration = Duration::from_secs(3);

pub struct Job {
    processes: Processes,
    capture: Capture,
    started: Instant,
}

pub struct Finished {
    pub exit: Exit,
    pub duration: Duration,
    pub faults: Vec<String>,
}

impl Job {
    pub fn start(command: Command, capture: Capture) -> io::Result<Self> {
        Ok(Self { started: Instant::now(), processes: Processes::spawn(command)?, capture })
    }

    /// `watch` is given the time so far, and ends the job by returning an exit.
    pub fn wait(mut self, mut watch: impl FnMut(Duration) -> Option<Exit>) -> Finished {
        let (exit, linger) = loop {
            self.capture.pump(POLL);
            if let Some(status) = self.processes.reap() {
                break (exit_of(status), LINGER);
            }
            if let Some(exit) = watch(self.started.elapsed()) {
                break (exit, Duration::ZERO);
            }
        };
        let duration = self.started.elapsed();
        if !self.ends_within(linger, None) {
            self.processes.signal(libc::SIGTERM);
            if !self.ends_within(GRACE, None) {
                // Sent again and again, since a process may fork between being listed and killed.
                self.ends_within(GRACE, Some(libc::SIGKILL));
            }
        }
        Finished { exit, duration, faults: self.capture.finish() }
    }

    fn ends_within(&mut self, patience: Duration, signal: Option<libc::c_int>) -> bool {
        let deadline = Instant::now() + patience;
        loop {
            self.processes.reap();
            if !self.processes.any_left() {
                return true;
            }
            if Instant::now() >= deadline {
                return false;
            }
            if let Some(signal) = signal {
                self.processes.signal(signal);
            }
            self.capture.pump(POLL);
        }
    }
}

fn exit_of(status: ExitStatus) -> Exit {
    status.code().map(Exit::Code).or(status.signal().map(Exit::Signal)).unwrap_or_default()
}
