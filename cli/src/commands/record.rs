//! `racetrace record`: runs a command several times under the recorder.

use crate::launch::record::sweep::{self, Sweep};
use crate::launch::record::{Launch, Noise, RunSeries};
use anyhow::{Result, bail};
use racetrace_analyzer::store::RunFolder;
use racetrace_recorder::PAYLOADS_VARIABLE;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

pub const DEFAULT_FOLDER: &str = "racetrace-runs";

#[derive(clap::Args)]
#[group(id = "record")]
pub struct Args {
    /// How many runs to record; with --parameter, for each combination of values
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Where to store the runs; runs already there are kept
    #[arg(short, long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    pub out: PathBuf,
    /// End a run after this long, and keep what it recorded
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// End a run in which no rank has made a new MPI call for this long; a proven deadlock is ended anyway
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, conflicts_with_all = ["pcontrol", "selection"])]
    pub stall: Option<Duration>,
    /// Record the command once for each value, with the value in place of {NAME}; several parameters make a grid
    #[arg(long, num_args = 2, value_names = ["NAME", "V1,V2"], allow_hyphen_values = true)]
    pub parameter: Vec<String>,
    /// A shell command to run, unrecorded, before each run
    #[arg(long, value_name = "COMMAND")]
    pub prepare: Option<String>,
    /// Feed this file to each run's standard input
    #[arg(long, value_name = "FILE")]
    pub input: Option<String>,
    /// Hash the data of every message and collective, to find where it differs between runs
    #[arg(long, conflicts_with_all = ["pcontrol", "selection", "max_size"])]
    pub payloads: bool,
    /// Delay sends so that rare message orders become common; the delays target the races of earlier runs
    #[arg(long)]
    pub noise: bool,
    /// The random seed for --noise [default: a new one each time]
    #[arg(long, value_name = "N", requires = "noise")]
    pub seed: Option<u64>,
    /// Skip the extra runs that tell timings from results in the output, and show how the program reacts to its polls
    #[arg(long)]
    pub no_controls: bool,
    #[command(flatten)]
    pub part: super::selection::PartArgs,
    /// The launcher or script, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    record(&args, &[]).map(|_| ExitCode::SUCCESS)
}

/// Records the runs, and returns their folders. Runs that fail are recorded like
/// any other; it is an error when no run got as far as MPI.
pub fn record(args: &Args, ignored: &[String]) -> Result<Vec<RunFolder>> {
    let launches = launches(args)?;
    let mut series = RunSeries::new(&args.out, args.runs, launches.len());
    let seed = args.seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 32);
    for launch in &launches {
        series.record_setting(launch, args.noise.then(|| Noise::new(seed, launch, &args.out)))?;
    }
    let runs = series.finish()?.iter().map(|path| RunFolder::open(path)).collect::<Result<Vec<_>, _>>()?;
    // A control is a replay, which needs the whole run.
    if !args.no_controls && args.part.recorder_settings().is_empty() {
        crate::launch::controls::make_for_new(&runs, &args.out, ignored)?;
    }
    Ok(runs)
}

/// One launch for each point of the sweep.
fn launches(args: &Args) -> Result<Vec<Launch>> {
    let sweep = Sweep::parse(&args.parameter)?;
    sweep.check_use(args.command.iter().chain(&args.prepare).chain(&args.input))?;
    let points = sweep.points().into_iter();
    points
        .map(|parameters| {
            let fill = |template: &String| sweep::fill(template, &parameters);
            let launch = Launch::here(args.command.iter().map(fill).collect())?;
            let (prepare, input) = (args.prepare.as_ref().map(fill), args.input.as_ref().map(fill).map(PathBuf::from));
            let payloads = args.payloads.then(|| (PAYLOADS_VARIABLE.to_owned(), "1".to_owned()));
            let recorder_settings = payloads.into_iter().chain(args.part.recorder_settings()).collect();
            let (timeout, stall) = (args.timeout, args.stall);
            Ok(Launch { parameters, prepare, input, recorder_settings, timeout, ends_deadlocks: true, stall, ..launch })
        })
        .collect()
}

/// Parses an option that gives a length of time.
pub fn parse_seconds(text: &str) -> Result<Duration> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(duration)) if !duration.is_zero() => Ok(duration),
        _ => bail!("expected a number of seconds above zero"),
    }
}
