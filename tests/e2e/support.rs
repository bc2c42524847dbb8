//! What the tests share: the MPI libraries, the test programs, and a way to run `racetrace`.

use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{env, fs};
use tempfile::TempDir;

/// `TEST_RACETRACE` names another binary, such as that of the wheel.
pub static RACETRACE: LazyLock<&str> =
    LazyLock::new(|| env::var("TEST_RACETRACE").map_or(env!("CARGO_BIN_EXE_racetrace"), |path| path.leak()));
pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs");
/// Only a hang takes this long, even on a busy machine.
const TIMEOUT: &str = "120";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mpi {
    OpenMpi,
    /// Its ranks spin while they wait: use at most four.
    Mpich,
}

impl Mpi {
    /// `TEST_MPI` names one alone, for which another library stands in.
    pub fn all() -> Vec<Self> {
        match env::var("TEST_MPI").as_deref() {
            Ok("openmpi") => vec![Self::OpenMpi],
            Ok("mpich") => vec![Self::Mpich],
            _ => vec![Self::OpenMpi, Self::Mpich],
        }
    }

    /// Debian's name for this library's `mpiexec`, `mpicc` and the like.
    pub fn tool(self, name: &str) -> String {
        format!("{name}.{}", if self == Self::OpenMpi { "openmpi" } else { "mpich" })
    }

    /// Compiles a file of `tests/programs`, once, with debug information and no optimisation.
    pub fn program(self, file: &str) -> String {
        type Programs = HashMap<(Mpi, String), Arc<OnceLock<String>>>;
        static COMPILED: LazyLock<Mutex<Programs>> = LazyLock::new(Mutex::default);
        let program = COMPILED.lock().unwrap().entry((self, file.to_owned())).or_default().clone();
        let compile = || {
            let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.tool(file));
            self.compile(&Path::new(PROGRAMS).join(file), &output, &[]);
            output.to_str().unwrap().to_owned()
        };
        program.get_or_init(compile).clone()
    }

    /// Compiles C, C++ or Fortran.
    pub fn compile(self, source: &Path, output: &Path, flags: &[&str]) {
        let compiler = match source.extension().and_then(OsStr::to_str) {
            Some("f90") => "mpif90",
            Some("cpp") => "mpicxx",
            _ => "mpicc",
        };
        // Another test process may be running the program, so it is replaced and not overwritten.
        let draft = TempDir::new_in(output.parent().unwrap()).unwrap();
        let mut command = Command::new(self.tool(compiler));
        command.args(["-g", "-O0", "-pthread", "-I", PROGRAMS]).arg(source).args(flags).args(["-o", "program"]);
        command.args(fs::read_to_string(source).unwrap().contains("<omp.h>").then_some("-fopenmp"));
        run(command.current_dir(&draft)).success();
        fs::rename(draft.path().join("program"), output).unwrap();
    }

    /// A shell command that starts a file of `tests/programs` with one argument.
    pub fn shell_launch(self, ranks: u32, file: &str, argument: &str) -> String {
        format!("{} -n {ranks} '{}' {argument}", self.tool("mpiexec"), self.program(file))
    }

    /// The words that start a file of `tests/programs` on `ranks` ranks.
    pub fn launch(self, ranks: u32, file: &str) -> Vec<String> {
        let program = if file.ends_with(".py") {
            vec!["/usr/bin/python3".to_owned(), format!("{PROGRAMS}/{file}")]
        } else {
            vec![self.program(file)]
        };
        [vec![self.tool("mpiexec"), "-n".to_owned(), ranks.to_string()], program].concat()
    }
}

/// A temporary working directory. Runs are recorded into its `runs` folder.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A scratch folder that holds `runs` runs of a file of `tests/programs`.
    pub fn with_runs(mpi: Mpi, ranks: u32, file: &str, runs: u32) -> Self {
        let scratch = Self::new();
        scratch.record(&["--runs", &runs.to_string()], &mpi.launch(ranks, file)).success();
        scratch
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn write(&self, relative: &str, contents: &str) {
        fs::write(self.path(relative), contents).unwrap();
    }

    /// `program` in this folder, with MPI kept to shared memory and loopback.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let settings = include_str!("../../scripts/local-mpi.env").lines().filter(|line| !line.starts_with('#'));
        let mut command = Command::new(program);
        command.envs(settings.filter_map(|line| line.split_once('='))).env("XDG_CACHE_HOME", self.path("cache"));
        command.current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Runs `racetrace`. If it starts MPI jobs, hold [`mpi_turn`] meanwhile, or use [`Self::record`].
    pub fn racetrace(&self, arguments: &[&str]) -> Ran {
        run(self.command(*RACETRACE).args(arguments))
    }

    /// `racetrace record OPTIONS -- COMMAND`. Unless `options` say otherwise, it makes one run,
    /// into `runs`, with a timeout.
    pub fn record_command(&self, options: &[&str], command: &[impl AsRef<OsStr>]) -> Command {
        let defaults = [["--runs", "1"], ["--out", "runs"], ["--timeout", TIMEOUT]];
        let mut record = self.command(*RACETRACE);
        record.arg("record").args(defaults.iter().filter(|[name, _]| !options.contains(name)).flatten());
        record.args(options).arg("--").args(command);
        record
    }

    /// Runs [`Self::record_command`] in its turn.
    pub fn record(&self, options: &[&str], command: &[impl AsRef<OsStr>]) -> Ran {
        let _turn = mpi_turn();
        run(&mut self.record_command(options, command))
    }

    /// What `analyze --json` says of `runs`.
    #[track_caller]
    pub fn analysis(&self) -> Value {
        self.racetrace(&["analyze", "runs", "--json"]).json()
    }

    /// The rows of `export --format messages` for a run in `runs`, by column name.
    pub fn messages(&self, run: &str) -> Vec<HashMap<String, String>> {
        let table = self.racetrace(&["export", &format!("runs/{run}"), "--format", "messages"]).success().stdout;
        csv::Reader::from_reader(table.as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    /// The traces of a run in `runs`, in order of name.
    pub fn traces(&self, run: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("runs").join(run)).unwrap().map(|entry| entry.unwrap().path());
        let mut traces: Vec<_> = files.filter(|file| file.extension() == Some("trace".as_ref())).collect();
        traces.sort();
        traces
    }

    /// The manifest of a run in `runs`, such as `run001`.
    pub fn manifest(&self, run: &str) -> Value {
        serde_json::from_str(&self.read(&format!("runs/{run}/manifest.json"))).unwrap()
    }
}

/// One MPI job at a time: two sets of spinning ranks starve each other on a small machine.
pub fn mpi_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| {
        panic!("cannot run {:?} ({error}); `make test` installs what the tests need", command.get_program())
    });
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// The command must have succeeded.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success().stdout).unwrap()
    }

    /// Asserts exit status 2 and one line of explanation that holds each of `phrases`, after any announced command.
    #[track_caller]
    pub fn refused(self, phrases: &[&str]) -> Self {
        let announces = |line: &&str| ["Command:", "Preparation:", "Directory:"].iter().any(|it| line.starts_with(it));
        assert_eq!(
            (self.code, self.stderr.lines().skip_while(announces).count()),
            (Some(2), 1),
            "{}{}",
            self.stdout,
            self.stderr
        );
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no {phrase:?} in {}", self.stderr);
        }
        self
    }
}

/// The lines of a file of `tests/programs` whose comment names the case. There must be some.
#[track_caller]
pub fn marked_lines(file: &str, case: &str) -> BTreeSet<u64> {
    let text = fs::read_to_string(format!("{PROGRAMS}/{file}")).unwrap();
    let is_marked = |line: &str| line.split_once("; // ").is_some_and(|it| it.1.split(' ').any(|mark| mark == case));
    let marked = BTreeSet::from_iter(text.lines().zip(1..).filter(|it| is_marked(it.0)).map(|it| it.1));
    assert!(!marked.is_empty(), "no line of {file} is marked {case}");
    marked
}

/// The value of `field` in each run of an analysis.
pub fn of_runs(analysis: &Value, field: &str) -> Vec<Value> {
    analysis["runs"].as_array().unwrap().iter().map(|run| run[field].clone()).collect()
}

/// Asserts that the analysis has one complete run for each count, with that many messages and none unmatched.
#[track_caller]
pub fn assert_complete(analysis: &Value, messages: &[u64]) {
    assert_eq!(of_runs(analysis, "messages"), messages, "{analysis}");
    for run in analysis["runs"].as_array().unwrap() {
        assert!(run["complete"] == true && run["unmatched_sends"] == 0 && run["unmatched_receives"] == 0, "{analysis}");
    }
}
