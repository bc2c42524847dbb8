//! Pairs the jobs of runs by their invocations, since jobs that start at once do so in any order.

use super::RunFolder;
use itertools::Itertools;
use racetrace_trace::{JOB_ORDER_FILE, TraceName, read_header};
use std::collections::{BTreeSet, HashMap, VecDeque};

impl RunFolder {
    /// The traces of each job.
    pub fn jobs(&self) -> impl Iterator<Item = &[TraceName]> {
        self.traces.chunk_by(|a, b| a.job_digest() == b.job_digest())
    }

    /// Each invocation with the number, from 1, of each job that has it. Empty for a run of one job.
    pub fn job_order(&self) -> BTreeSet<(u64, usize)> {
        let traces = self.jobs().zip(1..).flat_map(|(job, number)| job.iter().map(move |name| (name, number)));
        let traces = traces.take_while(|_| self.has_several_jobs());
        traces.filter_map(|(name, number)| Some((self.invocation(name)?, number))).collect()
    }

    pub fn has_several_jobs(&self) -> bool {
        self.traces.first().map(TraceName::job_digest) != self.traces.last().map(TraceName::job_digest)
    }

    /// By their starts, unless they were numbered after another run's.
    pub(super) fn order_jobs(&mut self) {
        if self.has_several_jobs() && !self.path.join(JOB_ORDER_FILE).exists() {
            let start = |name| read_header(&self.trace_path(name)).ok().map(|header| header.realtime_origin);
            self.traces =
                self.jobs().sorted_by_cached_key(|job| job.iter().find_map(start)).flatten().cloned().collect();
        }
    }

    fn invocation(&self, trace: &TraceName) -> Option<u64> {
        read_header(&self.trace_path(trace)).ok().map(|header| header.invocation)
    }
}

/// Gives each run the order of the first that has the same jobs. It is for runs that could not be told that order.
pub(crate) fn align_jobs<'a>(runs: impl Iterator<Item = &'a mut RunFolder>) {
    let mut orders: HashMap<Vec<Option<u64>>, Vec<Option<u64>>> = HashMap::new();
    for run in runs.filter(|run| run.has_several_jobs()) {
        let own = Vec::from_iter(run.jobs().map(|job| run.invocation(&job[0])));
        let mut jobs: HashMap<_, VecDeque<&[TraceName]>> = HashMap::new();
        own.iter().zip(run.jobs()).for_each(|(&invocation, job)| jobs.entry(invocation).or_default().push_back(job));
        let order = orders.entry(own.iter().copied().sorted().collect()).or_insert(own);
        let traces =
            order.iter().filter_map(|invocation| jobs.get_mut(invocation)?.pop_front()).flatten().cloned().collect();
        run.traces = traces;
    }
}
