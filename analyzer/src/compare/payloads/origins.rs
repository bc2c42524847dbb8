//! Tells the differences that have a cause of their own from those that may follow from them.
//!
//! Once a rank has received differing data, whatever it sends may follow from those. That is not so if they are
//! explained or allowed, and a barrier or an equal message passes nothing on.

use super::causes::{Causes, DataCause};
use super::differing::{Differing, Size};
use super::flow::{Flow, Standing};
use super::growth::{self, GrowthPoint};
use super::hashes::Hashed;
use crate::compare::divergence::Outline;
use crate::detect::AnalyzedRun;
use crate::symbols::{CallPath, PlaceName, Symbols};
use crate::{EventId, StackId};
use bincode::{Decode, Encode};
use indexmap::IndexMap;
use racetrace_trace::Rank;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Where the data of two runs differ.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct DataFindings {
    /// The earliest first. Empty if the data are equal, apart from those that are explained.
    pub origins: Vec<Origin>,
    /// How many other differences may follow from them.
    pub following: usize,
    pub explained: usize,
    /// Among the differences that are neither explained nor at an allowed call, as is `growth`.
    pub largest: Option<Size>,
    pub growth: Vec<GrowthPoint>,
}

/// The differences at one call stack that no others account for.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Origin {
    /// The first that is not allowed, or else the first.
    pub first: Difference,
    pub ranks: BTreeSet<Rank>,
    pub count: usize,
    /// Whether each of them is allowed, by its call or by its race.
    pub is_allowed: bool,
}

/// A difference that no other accounts for.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Difference {
    pub cause: DataCause,
    /// The call that names the buffer.
    pub at: PayloadCall,
    pub received: bool,
    /// The choice, if the cause is a race.
    pub race: Option<PayloadCall>,
    pub size: Option<Size>,
    /// How far along the run it is, from 0 to 1.
    pub progress: f64,
}

/// One of the first run's calls.
#[derive(Clone, Debug, Encode, Decode)]
pub struct PayloadCall {
    pub rank: Rank,
    /// The MPI function.
    pub function: String,
    /// Innermost first, and never empty.
    pub stack: CallPath,
}

/// The first run's calls, as a user names them.
struct Calls<'a> {
    analyzed: &'a AnalyzedRun,
    symbols: &'a Symbols,
    allowed: &'a [PlaceName],
    is_allowed: FxHashMap<StackId, bool>,
}

/// `all` is in causal order.
pub(super) fn find(
    runs: [&AnalyzedRun; 2],
    all: &[Differing],
    allowed: &[PlaceName],
    symbols: &Symbols,
) -> DataFindings {
    let mut findings =
        DataFindings { explained: all.iter().filter(|it| it.is_explained).count(), ..Default::default() };
    if findings.explained == all.len() {
        return findings;
    }
    let run = &runs[0].run;
    let outlines = runs.map(|analyzed| Outline::of(&analyzed.graph, analyzed.run.is_complete()));
    let mut causes = Causes::new(runs, &outlines);
    let mut calls = Calls { analyzed: runs[0], symbols, allowed, is_allowed: FxHashMap::default() };
    let mut flow = Flow::new(run, all, |it| match () {
        () if it.is_explained => Standing::Explained,
        () if calls.allows(calls.stack_of(&it.sides[0])) => Standing::Allowed,
        () => Standing::Spreading,
    });
    let (mut origins, mut sizes) = (IndexMap::<StackId, Origin>::new(), Vec::new());
    // The ranks whose state may differ for a reason that is already listed.
    let mut reached = FxHashSet::default();
    for differing in all {
        let (own, mut is_origin) = (&differing.sides[0], false);
        let (size, progress) = (differing.size(runs), growth::progress(run, own));
        let may_follow =
            || reached.contains(&(own.job, own.rank)) && causes.within_operation(&differing.sides).is_none();
        let standing = match flow.inherited(differing) {
            Some(standing) if own.received || !differing.is_explained => standing,
            _ if differing.is_explained => Standing::Explained,
            _ if may_follow() => Standing::Spreading,
            _ => {
                is_origin = true;
                let (cause, race) = causes.of(&differing.sides);
                let race = race.map(|(rank, event)| (rank, calls.stack(own, rank, event)));
                let stack = calls.stack_of(own);
                let (allows_call, allows_race) = (calls.allows(stack), race.is_some_and(|(_, it)| calls.allows(it)));
                let is_allowed = allows_call || allows_race;
                let first = || {
                    let (at, race) = (calls.call(own.rank, stack), race.map(|(rank, stack)| calls.call(rank, stack)));
                    Difference { cause, at, received: own.received, race, size, progress }
                };
                let new = || Origin { first: first(), ranks: BTreeSet::new(), count: 0, is_allowed };
                let origin = origins.entry(stack).or_insert_with(new);
                if origin.is_allowed && !is_allowed {
                    (origin.first, origin.is_allowed) = (first(), false);
                }
                origin.ranks.insert(own.rank);
                origin.count += 1;
                // To allow a race is to accept all that follows from it, so that is not searched.
                let standing = if allows_call && !allows_race { Standing::Allowed } else { Standing::Spreading };
                reached.extend((race.is_some() && standing == Standing::Spreading).then_some((own.job, own.rank)));
                standing
            }
        };
        flow.settle(differing, standing);
        if standing == Standing::Spreading {
            reached.extend(own.received.then_some((own.job, own.rank)));
            findings.following += usize::from(!is_origin);
            findings.largest = Size::larger(findings.largest, size);
            sizes.extend(size.map(|size| (progress, size)));
        }
    }
    DataFindings { origins: origins.into_values().collect(), growth: growth::of(sizes), ..findings }
}

impl Calls<'_> {
    /// That of the call that names the buffer.
    fn stack_of(&self, hashed: &Hashed) -> StackId {
        self.stack(hashed, hashed.rank, hashed.process(&self.analyzed.run).span(hashed.op).origin)
    }

    /// Of a call in the same job as `hashed`.
    fn stack(&self, hashed: &Hashed, rank: Rank, event: EventId) -> StackId {
        self.analyzed.process(hashed.job, rank).stack(event)
    }

    fn allows(&mut self, stack: StackId) -> bool {
        let is_named = || {
            let path = self.symbols.path(self.analyzed.run.stack(stack));
            self.allowed.iter().any(|name| name.is_on(&path))
        };
        !self.allowed.is_empty() && *self.is_allowed.entry(stack).or_insert_with(is_named)
    }

    fn call(&self, rank: Rank, stack: StackId) -> PayloadCall {
        let stack = self.analyzed.run.stack(stack);
        PayloadCall { rank, function: stack.call.clone(), stack: self.symbols.path(stack) }
    }
}
