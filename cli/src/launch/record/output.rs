//! Copies a job's output into its run, and picks out what the recorder and the scheduler report.
//!
//! The output passes through pipes so that a full disk neither fails the program's own writes nor
//! swallows the recorder's report of that very disk.

use super::queue::QueueNotices;
use racetrace_analyzer::store::{STDERR, STDOUT};
use racetrace_recorder::FAULT_PREFIX;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::mem;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// Every rank may report the same cause in other words.
const MAX_FAULTS: usize = 8;
/// Of a longer line only the end is searched for a report.
const MAX_LINE: usize = 1024;
/// How an `io::Error` of `ENOENT` ends, in any language.
const NO_SUCH_FILE: &str = "(os error 2)";
/// What a pipe holds.
const CHUNK: usize = 1 << 16;
/// The most chunks that a pipe can be grown to hold.
const MAX_CHUNKS: usize = 16;

pub struct Capture {
    streams: [CapturedStream; 2],
    reports: Reports,
}

struct CapturedStream {
    name: &'static str,
    /// Until every writer has closed it.
    pipe: Option<PipeReader>,
    /// Until a write fails.
    file: Option<File>,
}

impl Capture {
    /// Every node must see the `shared` folders.
    pub fn attach(command: &mut Command, stdout: File, stderr: File, shared: [&Path; 2]) -> io::Result<Self> {
        let ((out, out_writer), (err, err_writer)) = (io::pipe()?, io::pipe()?);
        command.stdout(out_writer).stderr(err_writer);
        let stream = |name, pipe, file| CapturedStream { name, pipe: Some(pipe), file: Some(file) };
        let reports =
            Reports { shared: shared.map(|folder| folder.to_string_lossy().into_owned()), ..Reports::default() };
        Ok(Self { streams: [stream(STDOUT, out, stdout), stream(STDERR, err, stderr)], reports })
    }

    /// Waits at most `patience` for output, and copies some. Returns whether there was any.
    pub fn pump(&mut self, patience: Duration) -> bool {
        let mut polled = self.streams.each_ref().map(|stream| libc::pollfd {
            fd: stream.pipe.as_ref().map_or(-1, AsRawFd::as_raw_fd),
            events: libc::POLLIN,
            revents: 0,
        });
        // SAFETY: the pointer and the count describe `polled`. A negative descriptor is ignored.
        let ready = unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as _, patience.as_millis() as _) };
        for (stream, _) in self.streams.iter_mut().zip(polled).filter(|(_, polled)| polled.revents != 0) {
            stream.copy_chunk(&mut self.reports);
        }
        ready > 0
    }

    pub fn has_faults(&self) -> bool {
        !self.reports.faults.is_empty()
    }

    pub fn queue_notices(&self) -> &QueueNotices {
        &self.reports.queue
    }

    pub fn lacks_shared_folder(&self) -> bool {
        self.reports.lacks_shared_folder
    }

    /// Copies what is left in the pipes, and returns the faults. It does not wait for their end, since a process outside
    /// the job, such as a shared ssh connection, may hold them open.
    pub fn finish(&mut self) -> Vec<String> {
        (0..=MAX_CHUNKS).take_while(|_| self.pump(Duration::ZERO)).for_each(drop);
        self.reports.scan(b"\n");
        mem::take(&mut self.reports.faults)
    }
}

impl CapturedStream {
    fn copy_chunk(&mut self, reports: &mut Reports) {
        let mut buffer = [0; CHUNK];
        let chunk = match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(length @ 1..)) => &buffer[..length],
            _ => return self.pipe = None,
        };
        if self.name == STDERR {
            reports.scan(chunk);
        }
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_all(chunk)) {
            reports.add(format!("cannot write the run's {}: {error}", self.name));
            self.file = None;
        }
    }
}

#[derive(Default)]
struct Reports {
    faults: Vec<String>,
    line: Vec<u8>,
    /// The folder of the recorder, and that of the run.
    shared: [String; 2],
    lacks_shared_folder: bool,
    queue: QueueNotices,
}

impl Reports {
    fn scan(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            self.line.drain(..self.line.len().saturating_sub(MAX_LINE));
            if part.ends_with(b"\n") {
                // A launcher may put a rank's label first, and the program an unfinished line.
                let whole = mem::take(&mut self.line);
                let line = String::from_utf8_lossy(&whole);
                self.lacks_shared_folder |= self.tells_of_missing_folder(&line);
                self.queue.hear(&line);
                if let Some((_, fault)) = line.split_once(FAULT_PREFIX) {
                    self.add(fault.trim_end().to_owned());
                }
            }
        }
    }

    /// As the loader says it of the recorder, a shell of Open MPI's script, and the recorder of the run. The C library
    /// translates the cause for the last two, but not for the loader.
    fn tells_of_missing_folder(&self, line: &str) -> bool {
        let [recorder, run] = &self.shared;
        let names = |before: &str, folder: &str, after: &str| {
            line.split_once(before).is_some_and(|it| it.1.starts_with(folder) && it.1.contains(after))
        };
        let is_script =
            |name: &str| name.starts_with("forward-") && name.split(' ').next().is_some_and(|it| it.ends_with(':'));
        names("ld.so: object '", recorder, "cannot open shared object file")
            || line.split_once(recorder.as_str()).is_some_and(|(_, rest)| is_script(rest))
            || names("cannot write a trace in ", run, NO_SUCH_FILE)
    }

    fn add(&mut self, fault: String) {
        if self.faults.len() < MAX_FAULTS && !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_folder_is_noticed_in_any_language() {
        let is_missing = |line: &str| {
            let reports =
                Reports { shared: ["/mnt/runs/.racetrace/".into(), "/mnt/runs/run001".into()], ..Reports::default() };
            reports.tells_of_missing_folder(line)
        };
        assert!(is_missing("/bin/sh: 0: cannot open /mnt/runs/.racetrace/forward-a1: No such file\n"));
        assert!(is_missing("/bin/sh: /mnt/runs/.racetrace/forward-a1: Datei oder Verzeichnis nicht gefunden\n"));
        assert!(is_missing("cannot write a trace in /mnt/runs/run001: Aucun fichier ou dossier (os error 2)\n"));
        assert!(!is_missing("cannot write a trace in /mnt/runs/run001: No space left on device (os error 28)\n"));
        assert!(!is_missing("plm:rsh: executing: ssh n1 /bin/sh /mnt/runs/.racetrace/forward-a1 orted -mca a b:c\n"));
    }

    #[test]
    fn a_report_is_found_once_however_the_output_is_cut() {
        let noise = "x".repeat(3 * MAX_LINE);
        let text = format!("{noise}{FAULT_PREFIX}disk full\r\nresult\n[1,0]: {FAULT_PREFIX}disk full\n");
        for size in [1, 7, text.len()] {
            let mut reports = Reports::default();
            text.as_bytes().chunks(size).for_each(|chunk| reports.scan(chunk));
            assert_eq!(reports.faults, ["disk full"]);
        }
    }
}
