//! Where the data of two runs differ, by the hashes of `record --payloads`. `docs/payloads.md`
//! gives the rules.

mod hashes;
#[cfg(test)]
mod tests;

pub use hashes::Datum;
pub(crate) use hashes::unhashed;

use crate::EventId;
use crate::causality::{Fold, Node, NodeMap, UNKNOWN};
use crate::compare::divergence::{self, Dispute};
use crate::detect::AnalyzedRun;
use crate::matching::{Op, Process, Run};
use crate::symbols::{Place, Symbols};
use bincode::{Decode, Encode};
use hashes::Hashed;
use racetrace_trace::{CollectiveKind, JobId, Rank};
use rustc_hash::FxHashMap;
use serde::Serialize;

/// All that two runs both sent or both received, and that differs.
pub struct Differences<'a> {
    runs: [&'a AnalyzedRun; 2],
    differing: Vec<(Datum, [Hashed; 2])>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Encode, Decode)]
#[serde(rename_all = "kebab-case")]
pub enum DataCause {
    /// A rank sent other data, though all that it had received was equal, and came in the same order.
    Computed,
    /// It sent other data after a choice that the runs answered differently.
    Race,
    /// A reduction made another result of equal inputs.
    Reduction,
    /// Equal data was sent, and other data was found in the receive buffer.
    Transfer,
    /// Its past is not wholly on record.
    Unknown,
}

/// A difference with no other in its causal past.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Difference {
    pub cause: DataCause,
    /// The call that names the buffer.
    pub at: PayloadCall,
    pub received: bool,
    /// The choice, if the cause is a race.
    pub race: Option<PayloadCall>,
}

/// One of the first run's calls.
#[derive(Clone, Debug, Encode, Decode)]
pub struct PayloadCall {
    pub rank: Rank,
    /// The MPI function.
    pub function: String,
    /// Innermost first, and never empty.
    pub stack: Vec<Place>,
}

pub(crate) fn has_payloads(run: &Run) -> bool {
    run.processes().any(|process| !process.trace.payloads.is_empty())
}

impl<'a> Differences<'a> {
    /// `None` unless both runs have payloads.
    pub fn of(runs: [&'a AnalyzedRun; 2]) -> Option<Self> {
        if !runs.iter().all(|analyzed| has_payloads(&analyzed.run)) {
            return None;
        }
        let theirs: FxHashMap<Datum, Hashed> = hashes::of(&runs[1].run).collect();
        let differ = |(datum, own): (Datum, Hashed)| {
            theirs.get(&datum).filter(|other| other.hash != own.hash).map(|&other| (datum, [own, other]))
        };
        Some(Self { runs, differing: hashes::of(&runs[0].run).filter_map(differ).collect() })
    }

    pub fn data(&self) -> impl ExactSizeIterator<Item = Datum> {
        self.differing.iter().map(|&(datum, _)| datum)
    }

    /// Sets aside what is known to vary anyway, such as the times that a program gathers.
    pub fn ignore(&mut self, varies: impl Fn(Datum) -> bool) {
        self.differing.retain(|&(datum, _)| !varies(datum));
    }

    /// `None` if the data are equal.
    pub fn first(&self, symbols: &Symbols) -> Option<Difference> {
        let analyzed = self.runs[0];
        // Levels grow along every causal edge, so the lowest has none of the others in its past.
        let lateness = |&&(_, [own, _]): &&(Datum, [Hashed; 2])| (own.job, analyzed.order(own.job).level(own.node()));
        let &(_, pair @ [own, _]) = self.differing.iter().min_by_key(lateness)?;
        let call = |rank, event| PayloadCall::of(analyzed, own.job, rank, event, symbols);
        let (cause, race) = self.cause(pair);
        let origin = analyzed.process(own.job, own.rank).span(own.op).origin;
        let race = race.map(|(rank, event)| call(rank, event));
        Some(Difference { cause, at: call(own.rank, origin), received: own.received, race })
    }

    /// With a race comes its call in the first run.
    fn cause(&self, pair @ [own, _]: [Hashed; 2]) -> (DataCause, Option<(Rank, EventId)>) {
        let outlines = self.runs.map(|analyzed| divergence::Outline::of(&analyzed.graph, analyzed.run.is_complete()));
        let disputes = divergence::disputes(self.runs, &outlines[0].pairs(&outlines[1]));
        let pasts = [0, 1].map(|side| dispute_in_past(self.runs[side], side, &pair[side], &disputes));
        if let (false, Some(position)) = (own.received, pasts.iter().find_map(|past| past.ok().flatten())) {
            let Dispute { lanes, answers } = disputes[position];
            return (DataCause::Race, Some((lanes[0].rank, answers[0].call)));
        }
        let has_gaps = |analyzed: &&AnalyzedRun| {
            unhashed(&analyzed.run) > 0 || analyzed.run.processes().any(Process::threads_share_a_channel)
        };
        let process = self.runs[0].process(own.job, own.rank);
        let cause = match own.op {
            _ if pasts.iter().any(Result::is_err) || self.runs.iter().any(has_gaps) => DataCause::Unknown,
            _ if !own.received => DataCause::Computed,
            Op::Part(part) if reduces(process.collective(part).kind) => DataCause::Reduction,
            Op::Send(_) | Op::Receive(_) | Op::Part(_) | Op::Io(_) => DataCause::Transfer,
        };
        (cause, None)
    }
}

impl PayloadCall {
    fn of(analyzed: &AnalyzedRun, job: JobId, rank: Rank, event: EventId, symbols: &Symbols) -> Self {
        let stack = analyzed.run.stack(analyzed.process(job, rank).stack(event));
        Self { rank, function: stack.call.clone(), stack: symbols.places(stack) }
    }
}

fn reduces(kind: CollectiveKind) -> bool {
    use CollectiveKind::*;
    matches!(kind, Reduce | Allreduce | ReduceScatter | Scan | Exscan)
}

/// The past of a moment is partly missing from the traces.
#[derive(Clone, Copy)]
struct Gap;

/// The position of the likeliest culprit among the disputed choices that come before `hashed`:
/// one that raced, on the same rank, as late as possible.
fn dispute_in_past(
    analyzed: &AnalyzedRun,
    side: usize,
    hashed: &Hashed,
    disputes: &[Dispute],
) -> Result<Option<usize>, Gap> {
    let known = |dispute: &Dispute| {
        let process = analyzed.process(hashed.job, dispute.lanes[side].rank);
        Node::exit(process, dispute.answers[side].known_from(process))
    };
    let mut ranked: Vec<usize> = (0..disputes.len()).filter(|&at| disputes[at].lanes[side].job == hashed.job).collect();
    ranked.sort_by_key(|&at| {
        (disputes[at].raced(), known(&disputes[at]).rank == hashed.rank, known(&disputes[at]).point)
    });
    let merits: FxHashMap<Node, u32> = ranked.iter().map(|&at| known(&disputes[at])).zip(1..).collect();
    let step = |node: Node| Fold::AtLeast(merits.get(&node).copied().unwrap_or(0));
    let job = &analyzed.run[hashed.job];
    let mut values = NodeMap::new(job);
    analyzed.order(hashed.job).fold_past(job, &mut values, std::iter::once(hashed.node()), step);
    let merit = values.get(hashed.node()).filter(|&merit| merit != UNKNOWN).ok_or(Gap)?;
    Ok(merit.checked_sub(1).map(|place| ranked[place as usize]))
}
