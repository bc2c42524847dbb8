//! Times the search for errors within the analysis of a folder: `errors FOLDER`.
//!
//! It prints JSON with the least seconds of the whole analysis, of the search for all errors, and of the prediction
//! of deadlocks alone.

use racetrace_analyzer::Error;
use racetrace_analyzer::detect::prediction::predict;
use racetrace_analyzer::detect::termination::Termination;
use racetrace_analyzer::detect::{AnalyzedRun, defects};
use racetrace_analyzer::pipeline::{Options, analyze};
use racetrace_analyzer::store::find_runs;
use racetrace_trace::JobId;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

const REPEATS: usize = 7;

fn least_seconds<T>(work: impl Fn() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..REPEATS).map(once).fold(f64::INFINITY, f64::min)
}

fn main() -> Result<(), Error> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("usage: FOLDER"));
    let whole = || analyze(&[&folder], &Options::default(), &|_, _| {});
    let (symbols, mut errors, mut prediction) = (whole()?.symbols, 0.0, 0.0);
    for run in find_runs(&folder)? {
        let analyzed = AnalyzedRun::of(&run)?;
        errors += least_seconds(|| defects::find(&analyzed, &[], &Termination::Success, &symbols));
        prediction += least_seconds(|| predict(&analyzed, JobId(0), &[]));
    }
    println!("{}", serde_json::json!({"analysis": least_seconds(whole), "errors": errors, "prediction": prediction}));
    Ok(())
}
