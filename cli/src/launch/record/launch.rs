//! One recorded run, from its preparation to its final manifest.

use super::inputs::{FileUse, Inputs};
use super::job::{self, EndedCommand};
use super::output::Capture;
use super::standstill::StandstillWatch;
use super::{Environment, NewRun, interrupt, results};
use crate::launch::slurm;
use anyhow::{Context, Result, anyhow, ensure};
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_analyzer::store::{STDERR, STDOUT};
use racetrace_recorder::files::JOURNAL_VARIABLE;
use racetrace_recorder::{HOLDS_VARIABLE, NOISE_VARIABLE, PAYLOADS_VARIABLE, PLAN_VARIABLE};
use racetrace_trace::{JOB_ORDER_FILE, JobOrder, SELECTION_VARIABLE, SIZE_VARIABLE};
use std::collections::BTreeMap;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, io};

/// All that it takes to make a run.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Never empty.
    pub command: Vec<String>,
    pub working_directory: PathBuf,
    /// Only for the manifest: the other fields have them filled in.
    pub parameters: BTreeMap<String, String>,
    /// A shell command that runs first, unrecorded.
    pub prepare: Option<String>,
    /// The standard input; without one it is empty. The run keeps a copy.
    pub input: Option<PathBuf>,
    /// Environment variables for the recorder, which reach every rank.
    pub recorder_settings: BTreeMap<String, String>,
    /// That of a run whose jobs this one's are to be paired with.
    pub job_order: JobOrder,
    pub timeout: Option<Duration>,
    /// Whether the run is ended when its traces prove a deadlock, or after `stall` without progress.
    pub ends_deadlocks: bool,
    pub stall: Option<Duration>,
    /// Files that count as results whoever writes them.
    pub result_files: Vec<PathBuf>,
    /// Files that are first removed, or get the contents of another. Only a protected run may have any.
    pub earlier_files: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Launch {
    /// `command` in the current directory.
    pub fn here(command: Vec<String>) -> Result<Self> {
        let working_directory = env::current_dir().context("cannot find the current directory")?;
        Ok(Self { command, working_directory, ..Self::default() })
    }

    /// Makes the run in a new folder of `out`.
    ///
    /// `watch` is called at least every 50 ms while the command runs, and ends the job by
    /// returning the exit to record. A command that fails is no error; after Ctrl-C the error is
    /// [`Interrupted`](super::Interrupted), and the run is kept. Jobs of one process take turns.
    pub fn record_into(
        &self,
        out: &Path,
        mut watch: impl FnMut(&NewRun) -> Option<Exit>,
    ) -> Result<(NewRun, Manifest)> {
        ensure!(self.working_directory.is_dir(), "cannot run in {}: no such folder", self.working_directory.display());
        self.run_preparation()?;
        self.bring_back_earlier_files()?;
        let named =
            self.result_files.iter().map(|file| results::before_the_run(self.working_directory.join(file))).collect();
        let deferral = interrupt::defer()?;
        let folder = NewRun::claim(out)?;
        let (mut stillness, mut standstill) = (StandstillWatch::new(self.stall), None);
        let watch = |running: Option<Duration>, has_faults: bool| {
            // The trace of a rank whose recorder has given up stands still while the rank goes on.
            let is_watched = self.ends_deadlocks && !has_faults && running.is_some();
            standstill = is_watched.then(|| stillness.check(folder.path())).flatten();
            let timed_out =
                standstill.is_some() || self.timeout.zip(running).is_some_and(|(limit, time)| time >= limit);
            let interrupted = deferral.check().is_err();
            interrupted.then_some(Exit::Interrupted).or(timed_out.then_some(Exit::TimedOut)).or_else(|| watch(&folder))
        };
        let inputs = self.inputs();
        let (mut manifest, EndedCommand { exit, duration, queued, ended_in_queue, mut faults, process_id, .. }) =
            self.run_in(&folder, &inputs, watch).inspect_err(|_| folder.remove())?;
        // Ctrl-C reaches the launcher too, which may end before the signal is noticed here.
        manifest.exit = if deferral.check().is_err() && exit != Exit::Code(0) { Exit::Interrupted } else { exit };
        manifest.standstill = standstill.filter(|_| manifest.exit == Exit::TimedOut);
        (manifest.seconds, manifest.queued_seconds) = (duration.as_secs_f64(), queued.as_secs_f64());
        manifest.ended_in_queue = ended_in_queue;
        let FileUse { further_inputs, written } = inputs.after_run(folder.path());
        manifest.inputs.extend(further_inputs);
        manifest.written = written;
        manifest.process_id = Some(process_id);
        let stored = results::store(folder.path(), &self.working_directory, named, manifest.started.unwrap_or(0));
        faults.extend(stored.err().map(|error| format!("{error:#}")));
        manifest.recorder_faults = faults;
        manifest.mpi_library = folder.mpi_library();
        folder.write_manifest(&manifest)?;
        deferral.check()?;
        Ok((folder, manifest))
    }

    /// The manifest of a run whose end this process will not see.
    pub fn manifest(&self, exit: Exit) -> Manifest {
        self.manifest_with(exit, &self.inputs().without_data())
    }

    fn inputs(&self) -> Inputs {
        Inputs::find(&self.command, &self.working_directory, self.input.as_deref())
    }

    fn manifest_with(&self, exit: Exit, inputs: &Inputs) -> Manifest {
        Manifest {
            format: Manifest::FORMAT,
            command: self.command.clone(),
            working_directory: self.working_directory.clone(),
            parameters: self.parameters.clone(),
            prepare: self.prepare.clone(),
            recorder_settings: self.recorder_settings.clone(),
            scripts: inputs.digest_of_scripts(),
            inputs: inputs.digests(),
            timeout: self.timeout.map(|timeout| timeout.as_secs_f64()),
            allocation: slurm::allocation(),
            exit,
            ..Manifest::default()
        }
    }

    /// Runs a shell command, unrecorded, in the working directory, and gives its status and its standard
    /// error. If the launch has a journal, that covers this command too.
    pub fn run_shell(&self, script: &str, arguments: &[&Path], stdin: Stdio) -> Result<(ExitStatus, Vec<u8>)> {
        // A file, since a server that the command leaves running would hold a pipe open.
        let mut errors =
            tempfile::tempfile().with_context(|| format!("cannot make a temporary file for `{script}`"))?;
        let mut shell = self.in_working_directory("/bin/sh");
        shell.args(["-c", script, "/bin/sh"]).args(arguments);
        shell.stdin(stdin).stdout(Stdio::null()).stderr(errors.try_clone()?);
        if let Some(journal) = self.recorder_settings.get(JOURNAL_VARIABLE) {
            Environment::unrecorded(Path::new(journal))?.apply(&mut shell);
        }
        let deferral = interrupt::defer()?;
        let status = job::run_to_end(shell, &deferral).map_err(|error| cannot_start("/bin/sh", error))?;
        deferral.check()?;
        let mut said = Vec::new();
        errors.rewind().and_then(|()| errors.read_to_end(&mut said))?;
        Ok((status.unwrap_or_default(), said))
    }

    /// An error means that the command did not start, or not on all nodes.
    fn run_in(
        &self,
        folder: &NewRun,
        inputs: &Inputs,
        watch: impl FnMut(Option<Duration>, bool) -> Option<Exit>,
    ) -> Result<(Manifest, EndedCommand)> {
        let stdin = match &self.input {
            Some(input) => Stdio::from(folder.keep_input(input)?),
            None => Stdio::null(),
        };
        let run_folder = Some(folder.path().to_string_lossy().into_owned());
        let mut manifest = Manifest { run_folder, ..self.manifest_with(Exit::Unfinished, inputs) };
        folder.write_manifest(&manifest)?;
        let _reserve = folder.reserve_room_for(&manifest)?;
        if !self.job_order.0.is_empty() {
            let written = folder.create(JOB_ORDER_FILE)?.write_all(self.job_order.text().as_bytes());
            written.with_context(|| format!("cannot write in {}", folder.path().display()))?;
        }

        let mut command = self.in_working_directory(&self.command[0]);
        command.args(&self.command[1..]).stdin(stdin);
        // A setting that the manifest does not show must not reach the ranks.
        for inherited in
            [PAYLOADS_VARIABLE, NOISE_VARIABLE, HOLDS_VARIABLE, PLAN_VARIABLE, SELECTION_VARIABLE, SIZE_VARIABLE]
        {
            command.env_remove(inherited);
        }
        let environment = Environment::new(folder, &self.recorder_settings)?;
        environment.apply(&mut command);
        let _forwarding = environment.forward(&mut command)?;
        let capture = Capture::attach(
            &mut command,
            folder.create(STDOUT)?,
            folder.create(STDERR)?,
            [environment.place(), folder.path()],
        )?;
        manifest.started = UNIX_EPOCH.elapsed().ok().map(|time| time.as_nanos() as u64);
        let ended =
            job::run(command, folder.path(), capture, watch).map_err(|error| cannot_start(&self.command[0], error))?;
        ensure!(
            !ended.lacks_shared_folder,
            "another node or container of the job does not see {}; record into a folder that all of them see at the same path, \
             or use `racetrace exec` and `racetrace gather` on their own disks",
            folder.path().with_file_name("").display()
        );
        Ok((manifest, ended))
    }

    fn bring_back_earlier_files(&self) -> Result<()> {
        /// Few enough for one command line.
        const AT_ONCE: usize = 100;
        const SCRIPT: &str = r#"while [ $# -gt 0 ]; do if [ -n "$2" ]; then cat -- "$2" >"$1"; else rm -f -- "$1"; fi || exit; shift 2; done"#;
        ensure!(
            self.earlier_files.is_empty() || self.recorder_settings.contains_key(JOURNAL_VARIABLE),
            "cannot remove files that are not protected"
        );
        for files in self.earlier_files.chunks(AT_ONCE) {
            let paths =
                files.iter().flat_map(|(path, copy)| [path.as_path(), copy.as_deref().unwrap_or(Path::new(""))]);
            let (status, said) = self.run_shell(SCRIPT, &Vec::from_iter(paths), Stdio::null())?;
            ensure!(status.success(), "cannot set up the files of a replay: {}", String::from_utf8_lossy(&said).trim());
        }
        Ok(())
    }

    fn run_preparation(&self) -> Result<()> {
        let Some(prepare) = &self.prepare else { return Ok(()) };
        let (status, said) = self.run_shell(prepare, &[], Stdio::null())?;
        if !status.success() {
            io::stderr().write_all(&said)?;
        }
        ensure!(status.success(), "the preparation `{prepare}` failed ({status})");
        Ok(())
    }

    fn in_working_directory(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.working_directory).env("PWD", &self.working_directory);
        command
    }
}

pub fn cannot_start(program: &str, error: io::Error) -> anyhow::Error {
    let cause = match error.kind() {
        io::ErrorKind::NotFound if program.contains(' ') => {
            "not found; give each word as a separate argument, or use `sh -c`".to_owned()
        }
        io::ErrorKind::NotFound if !program.contains('/') => "not found on PATH".to_owned(),
        _ => error.to_string(),
    };
    anyhow!("cannot start `{program}`: {cause}")
}
