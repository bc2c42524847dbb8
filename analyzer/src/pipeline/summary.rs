//! What the analysis keeps of one run.

use super::PayloadSummary;
use crate::compare::divergence::{Comparison, ForkSite};
use crate::detect::AnalyzedRun;
use crate::detect::actions::Action;
use crate::detect::defects::{self, Defect};
use crate::detect::hangs::{self, Hang};
use crate::detect::termination::{Termination, abandoned_polls};
use crate::graph::{EventGraph, Fingerprint, VertexKind};
use crate::matching::{Coverage, Job, Operands, Process};
use crate::store::{Exit, Provenance};
use crate::symbols::{HelperName, Symbols};
use crate::timing::compute_and_mpi;
use bincode::{Decode, Encode};
use itertools::Itertools;
use racetrace_trace::{Nanos, Rank};
use std::path::PathBuf;

#[derive(Clone, Debug, Encode, Decode)]
pub struct RunSummary {
    pub name: String,
    pub path: PathBuf,
    /// A position in [`Analysis::settings`](super::Analysis::settings).
    pub setting: usize,
    /// Runs of one setting share this number, from 0, if they communicated alike.
    pub pattern: usize,
    pub fingerprint: Fingerprint,
    pub complete: bool,
    pub provenance: Provenance,
    pub coverage: Coverage,
    pub exit: Exit,
    pub termination: Termination,
    pub(super) abandoned_polls: Vec<u64>,
    pub faults: Vec<String>,
    /// In all its jobs.
    pub ranks: usize,
    pub vertices: usize,
    pub messages: usize,
    pub unmatched_sends: usize,
    pub unmatched_receives: usize,
    /// Between MPI_Init and MPI_Finalize, summed over the main threads of the ranks.
    pub compute: Nanos,
    pub inside_mpi: Nanos,
    pub hangs: Vec<Hang>,
    pub defects: Vec<Defect>,
    /// Whether a buffer is MPI's while the program goes on.
    pub has_requests: bool,
    pub divergence: Option<Divergence>,
    pub payloads: Option<PayloadSummary>,
    pub(super) unused_helpers: Vec<HelperName>,
}

/// Where a run first differs from the one that its setting's runs are held against: a complete one if there is any.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Divergence {
    /// A position in [`Analysis::runs`](super::Analysis::runs).
    pub reference: usize,
    pub rank: Rank,
    /// What the rank did there in each.
    pub actions: [Action; 2],
    pub site: ForkSite,
}

impl RunSummary {
    pub(super) fn of(analyzed: &AnalyzedRun, setting: usize, symbols: &Symbols) -> Self {
        let run = &analyzed.run;
        let messages = run.jobs.iter().map(Job::message_count).sum();
        let sum = |count: fn(&Process) -> usize| run.processes().map(count).sum::<usize>();
        let [compute, inside_mpi] = compute_and_mpi(run);
        let mut hangs = hangs::find(run, symbols);
        let termination = Termination::of(run, &hangs, symbols);
        // In a run that was still making progress, a message without a receive is only under way.
        if matches!(termination, Termination::CutShort(_)) {
            hangs.iter_mut().for_each(|hang| (hang.unreceived, hang.cycle) = (Vec::new(), Vec::new()));
        }
        let has_requests =
            |it: &Process| it.trace.calls.iter().any(|call| Operands::of(&call.operation).request.is_some());
        let summary = Self {
            name: run.folder.name.clone(),
            path: run.folder.path.clone(),
            setting,
            pattern: 0,
            fingerprint: analyzed.graph.fingerprint(),
            complete: run.is_complete(),
            provenance: run.folder.provenance,
            coverage: run.coverage,
            exit: run.exit(),
            defects: defects::find(analyzed, &hangs, &termination, symbols),
            has_requests: run.processes().any(has_requests),
            termination,
            abandoned_polls: abandoned_polls(run),
            faults: run.faults.clone(),
            ranks: run.jobs.iter().unique_by(|job| &job.name).map(|job| job.processes.len()).sum(),
            vertices: analyzed.graph.vertices.len(),
            messages,
            unmatched_sends: sum(|process| process.sends.iter().filter(|send| !send.void).count()) - messages,
            unmatched_receives: sum(|process| process.receives.iter().filter(|it| it.takes()).count()) - messages,
            compute,
            inside_mpi,
            hangs,
            divergence: None,
            payloads: PayloadSummary::of(run),
            unused_helpers: symbols.unused_helpers(&run.stacks),
        };
        if summary.provenance.has_calls() { summary } else { summary.counted_in(&analyzed.graph) }
    }

    /// Of this segment together with the `earlier` ones, but for the fingerprint.
    pub(super) fn after(mut self, earlier: Option<Self>) -> Self {
        let Some(mut earlier) = earlier else { return self };
        for defect in std::mem::take(&mut self.defects) {
            match earlier.defects.iter_mut().find(|it| it.kind == defect.kind && it.digests() == defect.digests()) {
                Some(known) => known.calls.iter_mut().for_each(|call| {
                    call.ranks
                        .extend(defect.calls.iter().filter(|it| it.digest == call.digest).flat_map(|it| &it.ranks));
                }),
                None => earlier.defects.push(defect),
            }
        }
        earlier.defects.sort_by_key(|defect| defect.kind);
        self.abandoned_polls.retain(|digest| !earlier.abandoned_polls.contains(digest));
        Self {
            abandoned_polls: [earlier.abandoned_polls, self.abandoned_polls].concat(),
            vertices: earlier.vertices + self.vertices,
            messages: earlier.messages + self.messages,
            compute: Nanos(earlier.compute.0.saturating_add(self.compute.0)),
            inside_mpi: Nanos(earlier.inside_mpi.0.saturating_add(self.inside_mpi.0)),
            defects: earlier.defects,
            has_requests: earlier.has_requests || self.has_requests,
            ..self
        }
    }

    fn counted_in(self, graph: &EventGraph) -> Self {
        let messages = graph.message_edges().count();
        let unmatched = |kind| graph.vertices.iter().filter(|vertex| vertex.kind == kind).count() - messages;
        Self {
            ranks: graph.lanes.chunk_by(|a, b| (a.job, a.rank) == (b.job, b.rank)).count(),
            messages,
            unmatched_sends: unmatched(VertexKind::Send),
            unmatched_receives: unmatched(VertexKind::Receive),
            ..self
        }
    }
}

impl Divergence {
    pub(super) fn of(comparison: &Comparison<'_>, reference: usize, symbols: &Symbols) -> Self {
        let fork = &comparison.roots[0].fork;
        let actions = [0, 1].map(|side| Action::of_vertex(comparison.runs[side], fork.vertices[side]).located(symbols));
        let rank = fork.pair.lanes.iter().flatten().next().map_or(Rank(0), |lane| lane.rank);
        Self { reference, rank, actions, site: comparison.first_fork(symbols) }
    }
}
