//! No mark ends the last step. It is taken to be over once it has repeated the marks of the step before it.

use super::grown;
use crate::Error;
use crate::digest::Digest;
use crate::store::RunFolder;
use crate::workers::Workers;
use bincode::{Decode, Encode};
use racetrace_trace::{Mark, Nanos, TimedMark, Trace, TraceStream};
use rayon::prelude::*;

/// Of the threads of one rank.
#[derive(Clone, Default, Encode, Decode)]
pub struct LastSteps(Vec<ThreadSteps>);

#[derive(Clone, Default, Encode, Decode)]
struct ThreadSteps {
    open_regions: usize,
    /// How many were open when the current step began.
    step_depth: Option<usize>,
    /// Digests of the marks since the latest step began, and of those in the step before.
    marks: Option<u64>,
    previous_marks: Option<u64>,
    repeated_at: Option<Nanos>,
}

impl LastSteps {
    pub fn of(trace: &Trace) -> Self {
        let mut steps = Self::default();
        steps.add(trace);
        steps
    }

    /// By rank. It reads the traces through, since no segment tells whether a further step will come.
    pub fn of_long_run(workers: &dyn Workers, folder: &RunFolder) -> Result<Vec<Self>, Error> {
        let of_rank = |name| {
            let mut steps = Self::default();
            TraceStream::skim(&folder.trace_path(name), |trace| steps.add(trace))?;
            Ok(steps)
        };
        let own = folder.traces[workers.part(workers.member(), folder.traces.len())].par_iter().map(of_rank);
        Ok(workers.share(own.collect::<Result<_, Error>>()?))
    }

    pub fn is_over_at(&self, mark: &TimedMark) -> bool {
        self.0.get(mark.thread.index()).and_then(|thread| thread.repeated_at).is_some_and(|end| end <= mark.time)
    }

    fn add(&mut self, trace: &Trace) {
        for &TimedMark { mark, thread, time, .. } in &trace.marks {
            let thread = grown(&mut self.0, thread.index());
            let identity = match mark {
                Mark::Step(_) => {
                    let previous_marks = thread.step_depth.and(thread.marks);
                    let (open_regions, step_depth) = (thread.open_regions, Some(thread.open_regions));
                    *thread = ThreadSteps { open_regions, step_depth, previous_marks, marks: None, repeated_at: None };
                    continue;
                }
                Mark::Begin(name) => {
                    thread.open_regions += 1;
                    Digest::of(trace.names[name.index()].bytes().map(u64::from))
                }
                Mark::End => {
                    thread.open_regions = thread.open_regions.saturating_sub(1);
                    thread.step_depth.take_if(|depth| *depth > thread.open_regions);
                    0
                }
            };
            thread.marks = Some(Digest(thread.marks.unwrap_or(1)).with(identity).0);
            thread.repeated_at = thread.repeated_at.or((thread.marks == thread.previous_marks).then_some(time));
        }
    }
}
