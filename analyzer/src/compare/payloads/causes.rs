//! Why data differ where no other differing data account for it.

use super::hashes::{Hashed, unhashed};
use crate::causality::{Fold, Node, NodeMap, Point, UNKNOWN};
use crate::compare::divergence::{self, Dispute, Outline};
use crate::detect::AnalyzedRun;
use crate::matching::{Op, Process};
use crate::{EventId, VertexId};
use bincode::{Decode, Encode};
use racetrace_trace::{CollectiveKind, JobId, Rank};
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Encode, Decode, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DataCause {
    /// A rank sent other data, though what it had received was equal, explained or allowed, and came in the same order.
    Computed,
    /// It sent other data after a choice that the runs answered differently.
    Race,
    /// A reduction made another result of equal inputs.
    Reduction,
    /// Equal data was sent, and other data was found in the receive buffer.
    Transfer,
    /// Its past is not wholly on record, or had other calls in the two runs.
    Unknown,
}

pub(super) struct Causes<'a> {
    disputes: Vec<Dispute<'a>>,
    pasts: [Pasts<'a>; 2],
    has_gaps: bool,
}

/// What came before each call, in one of the two runs.
struct Pasts<'a> {
    analyzed: &'a AnalyzedRun,
    /// The first call of each rank that is not as in the other run.
    forks: FxHashMap<(JobId, Rank), EventId>,
    /// For each rank, its disputes: when the answer became known, and the dispute's position.
    disputes: FxHashMap<(JobId, Rank), Vec<(EventId, usize)>>,
    /// One more than the position of a dispute in the past of each node.
    witnesses: FxHashMap<JobId, NodeMap>,
}

impl<'a> Causes<'a> {
    pub fn new(runs: [&'a AnalyzedRun; 2], outlines: &'a [Outline; 2]) -> Self {
        let pairs = outlines[0].pairs(&outlines[1]);
        let disputes = divergence::disputes(runs, &pairs);
        let mut pasts = runs.map(|analyzed| Pasts {
            analyzed,
            forks: FxHashMap::default(),
            disputes: FxHashMap::default(),
            witnesses: FxHashMap::default(),
        });
        let [own, theirs] = runs.map(|analyzed| &analyzed.graph.vertices);
        let forks = pairs
            .iter()
            .filter_map(|it| Some((it, it.first_difference(|a, b| own[a].identity == theirs[b].identity)?)));
        for (side, past) in pasts.iter_mut().enumerate() {
            for (pair, shared) in forks.clone() {
                let Some((lane, vertex)) = pair.lanes[side].zip(pair.compared(side).nth(shared)) else { continue };
                let event = runs[side].graph[VertexId::new(vertex)].event;
                past.forks.entry((lane.job, lane.rank)).and_modify(|it| *it = event.min(*it)).or_insert(event);
            }
            for (position, Dispute { lanes, answers }) in disputes.iter().enumerate() {
                let (job, rank) = (lanes[side].job, lanes[side].rank);
                let known = answers[side].known_from(runs[side].process(job, rank));
                past.disputes.entry((job, rank)).or_default().push((known, position));
            }
        }
        let is_unsure = |process: &Process| process.uncertain_from.is_some() || process.threads_share_a_channel();
        let has_gaps = runs.iter().any(|it| unhashed(&it.run) > 0 || it.run.processes().any(is_unsure));
        Self { disputes, pasts, has_gaps }
    }

    /// For received data of which no sent part differs: the cause, if the operation alone can have made the difference.
    pub fn within_operation(&self, sides: &[Hashed; 2]) -> Option<DataCause> {
        use CollectiveKind::*;
        let collective = |side: usize, part| sides[side].process(&self.pasts[side].analyzed.run).collective(part);
        match sides.map(|side| side.op) {
            _ if !sides[0].received || self.is_off_record(sides) => None,
            [Op::Part(own), Op::Part(theirs)] => {
                let reduces = matches!(collective(0, own).kind, Reduce | Allreduce | ReduceScatter | Scan | Exscan);
                (reduces && collective(0, own) == collective(1, theirs)).then_some(DataCause::Reduction)
            }
            [Op::Receive(_), _] => Some(DataCause::Transfer),
            [Op::Send(_) | Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_), _] => None,
        }
    }

    /// With a race comes its call in the first run.
    pub fn of(&mut self, sides: &[Hashed; 2]) -> (DataCause, Option<(Rank, EventId)>) {
        if let Some(cause) = self.within_operation(sides) {
            return (cause, None);
        }
        let forks = [0, 1].map(|side| self.pasts[side].forks.get(&(sides[side].job, sides[side].rank)).copied());
        let has_forked = |side: usize| forks[side].is_some_and(|fork| fork <= sides[side].event);
        let had_forked = |side: usize| forks[side].is_some_and(|fork| fork < sides[side].event);
        // Another rank's race reaches this one only through other data or other calls, and not through a barrier.
        let own = (0..2).find_map(|side| self.pasts[side].own_dispute(&sides[side]));
        let other = || (0..2).find_map(|side| self.pasts[side].dispute_before(&sides[side]));
        if let Some(position) = own.or_else(|| (0..2).any(has_forked).then(other)?) {
            let Dispute { lanes, answers } = self.disputes[position];
            return (DataCause::Race, Some((lanes[0].rank, answers[0].call)));
        }
        let cause = match () {
            () if self.is_off_record(sides) || (0..2).any(had_forked) => DataCause::Unknown,
            () if sides[0].received => DataCause::Transfer,
            () => DataCause::Computed,
        };
        (cause, None)
    }

    fn is_off_record(&self, sides: &[Hashed; 2]) -> bool {
        let level = |side: usize| self.pasts[side].analyzed.order(sides[side].job).level(sides[side].node());
        self.has_gaps || (0..2).map(level).any(|level| level == UNKNOWN)
    }
}

impl Pasts<'_> {
    /// The latest whose answer the rank knew when it sent the data.
    fn own_dispute(&self, hashed: &Hashed) -> Option<usize> {
        let own = self.disputes.get(&(hashed.job, hashed.rank)).filter(|_| !hashed.received)?;
        own.iter().filter(|&&(known, _)| known < hashed.event).max().map(|&(_, position)| position)
    }

    /// Any that happens before the data.
    fn dispute_before(&mut self, hashed: &Hashed) -> Option<usize> {
        let step = |node: Node| {
            let own = self.disputes.get(&(hashed.job, node.rank)).into_iter().flatten();
            let here = own.filter(|&&(known, _)| node.point == Point::Exit(known));
            Fold::AtLeast(here.map(|&(_, position)| 1 + position as u32).max().unwrap_or(0))
        };
        let job = &self.analyzed.run[hashed.job];
        let values = self.witnesses.entry(hashed.job).or_insert_with(|| NodeMap::new(job));
        self.analyzed.order(hashed.job).fold_past(job, values, std::iter::once(hashed.node()), step);
        Some(values.get(hashed.node()).filter(|&found| found != UNKNOWN)?.checked_sub(1)? as usize)
    }
}
