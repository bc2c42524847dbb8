//! ANACIN-X's files: its event graphs in GraphML, and its JSON policies. `docs/anacin-x.md` describes both.

mod assemble;
mod attributes;
mod policy;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use policy::Policy;
pub use write::write_graphml;

use crate::graph::EventGraph;
use crate::{Error, Run, RunFolder};
use std::fs::File;
use std::io::BufReader;

/// The graph's name in the folder of its run.
pub(crate) const FILE_NAME: &str = "event_graph.graphml";

/// The run has no jobs, since there are no traces.
pub(crate) fn import(folder: &RunFolder) -> Result<(Run, EventGraph), Error> {
    let path = folder.path.join(FILE_NAME);
    let file = File::open(&path).map_err(|cause| Error::Io { path: path.clone(), cause })?;
    let assembled = read::read(BufReader::with_capacity(1 << 16, file)).and_then(assemble::assemble);
    let (graph, gap) = assembled.map_err(|cause| Error::Malformed { path: path.clone(), cause })?;
    let faults = gap.map(|gap| format!("{} is incomplete: {gap}", path.display())).into_iter().collect();
    Ok((
        Run {
            folder: folder.clone(),
            jobs: Vec::new(),
            stacks: graph.stacks.clone(),
            faults,
            poll_findings: Default::default(),
        },
        graph,
    ))
}
