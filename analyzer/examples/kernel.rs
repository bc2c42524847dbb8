//! Times the kernel alone on the runs in a folder: `kernel FOLDER`.
//!
//! It prints JSON with the seconds, the distances, and the labelled graphs for a peer to work on.

use racetrace_analyzer::Error;
use racetrace_analyzer::compare::kernel::{Kernel, Label, Labelled};
use racetrace_analyzer::graph::EventGraph;
use racetrace_analyzer::matching::Run;
use racetrace_analyzer::store::find_runs;
use serde_json::json;
use std::path::PathBuf;
use std::time::Instant;

const REPEATS: usize = 9;

fn main() -> Result<(), Error> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("usage: FOLDER"));
    let load = |folder| Ok(EventGraph::of(&Run::load(folder)?).labelled(Label::Message));
    let graphs: Vec<Labelled> = find_runs(&folder)?.iter().map(load).collect::<Result<_, Error>>()?;
    let graphs: Vec<&Labelled> = graphs.iter().collect();
    let (mut seconds, mut distances) = (Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        let start = Instant::now();
        distances = Kernel::default().distances(&graphs);
        seconds.push(start.elapsed().as_secs_f64());
    }
    let distances: Vec<Vec<f64>> =
        distances.iter().map(|row| row.iter().map(|distance| distance.raw).collect()).collect();
    let graph = |graph: &&Labelled| json!({"labels": graph.labels(), "edges": graph.edges().collect::<Vec<_>>()});
    println!(
        "{}",
        json!({"seconds": seconds, "distances": distances, "graphs": graphs.iter().map(graph).collect::<Vec<_>>()})
    );
    Ok(())
}
