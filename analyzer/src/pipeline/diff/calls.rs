//! Judges what changed at call sites that are known to belong together.

use super::census::{Caller, Census, Site};
use super::significance;
use super::significance::CONVINCING_RUNS;
use super::tally::{Link, Tally};
use crate::symbols::{Excerpt, Place, PlaceName};
use crate::timing::Spread;
use itertools::Itertools;
use racetrace_trace::Rank;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Removed,
    Count,
    Bytes,
    Partners,
}

/// Each pair is before and after.
#[derive(Clone, Debug)]
pub struct Change {
    pub kind: ChangeKind,
    pub call: String,
    /// In the later build, unless the call was removed.
    pub place: Place,
    /// Several on a side if they cannot be told apart, as in a loop that was unrolled.
    pub places: [Vec<Place>; 2],
    /// Those through which it changed most, innermost first.
    pub callers: Vec<Place>,
    /// Whether the later side still has the call, but not from these callers.
    pub has_lost_callers: bool,
    /// Whether each call stack that changed passes through an allowed place.
    pub is_allowed: bool,
    /// If so, it does not count as a change.
    pub may_be_luck: bool,
    pub excerpt: Option<Excerpt>,
    /// Those on which it changed.
    pub ranks: Vec<Rank>,
    pub scope: Scope,
    pub calls: [Spread; 2],
    pub bytes: [Spread; 2],
    /// The links that only that side has, if the partners changed.
    pub links: [Vec<Link>; 2],
}

/// Whose calls and bytes a [`Change`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    AllRanks,
    /// The sums are equal, and this rank's share changed most.
    Rank(Rank),
    /// The number of ranks differs, and all of them make the same calls here.
    EachRank,
}

/// The sites of each side that are one call in the program.
#[derive(Clone, Default)]
pub(super) struct Pair<'a>(pub [Vec<&'a Site>; 2]);

pub(super) struct Judge<'a> {
    pub censuses: [&'a Census; 2],
    /// Whether that side's runs reached their end.
    pub complete: [bool; 2],
    pub same_ranks: bool,
    pub allowed: &'a [PlaceName],
    pub has_races: bool,
    /// The earlier runs agree with each other and have no race, so that one later run that differs is a change.
    pub is_steady: bool,
}

impl<'a> Pair<'a> {
    pub fn merged(pairs: impl IntoIterator<Item = Self>) -> Self {
        let (before, after): (Vec<_>, Vec<_>) = pairs.into_iter().map(|Self([a, b])| (a, b)).unzip();
        Self([before.concat(), after.concat()])
    }

    /// The later side, if it has the call.
    pub fn shown_side(&self) -> usize {
        usize::from(!self.0[1].is_empty())
    }

    pub fn shown(&self) -> &'a Site {
        self.0[self.shown_side()][0]
    }

    pub fn is_one_sided(&self) -> bool {
        self.0.iter().any(Vec::is_empty)
    }

    fn shares(&self, side: usize, run: usize) -> BTreeMap<Rank, [u64; 2]> {
        let mut shares = BTreeMap::<Rank, [u64; 2]>::new();
        for (&rank, own) in self.0[side].iter().flat_map(|site| site.tallies[run].shares.iter()) {
            let sum = shares.entry(rank).or_default();
            *sum = [0, 1].map(|amount| sum[amount].saturating_add(own[amount]));
        }
        shares
    }

    fn links(&self, side: usize, run: usize) -> BTreeSet<Link> {
        self.0[side].iter().flat_map(|site| site.tallies[run].links.iter().copied()).collect()
    }
}

impl Judge<'_> {
    /// By side and run, a figure summed over the pair's sites.
    pub fn samples(&self, pair: &Pair<'_>, figure: impl Fn(&Tally) -> f64) -> [Vec<f64>; 2] {
        self.by_run(|side, run| pair.0[side].iter().fold(0.0, |sum, site| sum + figure(&site.tallies[run])))
    }

    fn by_run<T>(&self, value: impl Fn(usize, usize) -> T) -> [Vec<T>; 2] {
        [0, 1].map(|side| (0..self.censuses[side].runs).map(|run| value(side, run)).collect())
    }

    /// Whether the absence of a change means that its number of calls is the same.
    pub fn compares_counts(&self, pair: &Pair<'_>) -> bool {
        let is_comparable = |site: &&Site| !site.is_timed && (self.same_ranks || site.is_global);
        self.complete == [true; 2] && pair.0.iter().flatten().all(is_comparable)
    }

    pub fn changes(&self, pair: &Pair<'_>) -> Vec<Change> {
        let whole = |kind| self.describe(pair, kind, Scope::AllRanks);
        if pair.is_one_sided() {
            return Vec::from_iter(self.presence(pair).map(whole));
        }
        if !self.same_ranks || self.complete != [true; 2] {
            let has_changed = self.compares_counts(pair) && self.differs(&self.amounts(pair, Scope::EachRank, 0));
            return Vec::from_iter(has_changed.then(|| self.describe(pair, ChangeKind::Count, Scope::EachRank)));
        }
        let [calls, bytes] = [0, 1].map(|amount| self.amounts(pair, Scope::AllRanks, amount));
        let has_other_count = self.compares_counts(pair) && self.differs(&calls);
        // Twice the calls move twice the bytes, which is no second change.
        let sizes = self.by_run(|side, run| bytes[side][run] / calls[side][run].max(1.0));
        let has_other_bytes = self.differs(&bytes) && (!has_other_count || self.differs(&sizes));
        let mut changes = Vec::from_iter(has_other_count.then(|| whole(ChangeKind::Count)));
        changes.extend(has_other_bytes.then(|| whole(ChangeKind::Bytes)));
        changes.extend(self.partners(pair));
        if changes.is_empty() {
            changes.extend(self.redistribution(pair));
        }
        changes
    }

    fn presence(&self, pair: &Pair<'_>) -> Option<ChangeKind> {
        let (side, site) = (pair.shown_side(), pair.shown());
        // Whether a loop gets to its second poll is a matter of timing.
        let is_like = |other: &Site| other.call == site.call && other.place.function == site.place.function;
        if !self.complete[1 - side] || site.is_timed && self.censuses[1 - side].sites().any(is_like) {
            return None;
        }
        let is_always = self.amounts(pair, Scope::AllRanks, 0)[side].iter().all(|&calls| calls > 0.0);
        (is_always || self.is_steady && !site.is_timed).then_some([ChangeKind::Removed, ChangeKind::Added][side])
    }

    /// `amount` is 0 for calls and 1 for bytes.
    fn amounts(&self, pair: &Pair<'_>, scope: Scope, amount: usize) -> [Vec<f64>; 2] {
        let of_rank = |rank| self.samples(pair, |it| it.shares.get(&rank).map_or(0.0, |share| share[amount] as f64));
        match scope {
            Scope::AllRanks => self.samples(pair, |tally| [tally.calls, tally.bytes][amount] as f64),
            Scope::Rank(rank) => of_rank(rank),
            Scope::EachRank => of_rank(Rank(0)),
        }
    }

    fn differs(&self, samples: &[Vec<f64>; 2]) -> bool {
        match self.is_exact(samples) {
            true => samples[1].iter().any(|&value| value != samples[0][0]),
            false => significance::differ(samples),
        }
    }

    /// Whether any difference from the first run counts.
    fn is_exact<T: PartialEq>(&self, samples: &[Vec<T>; 2]) -> bool {
        samples[0].iter().all_equal() && (self.is_steady || samples[1].iter().all_equal())
    }

    fn partners(&self, pair: &Pair<'_>) -> Option<Change> {
        let all = self.by_run(|side, run| pair.links(side, run));
        let is_comparable = self.is_exact(&all) && !pair.shown().is_timed;
        let (before, after) = (&all[0][0], all[1].iter().find(|&it| is_comparable && *it != all[0][0])?);
        let links = [(before, after), (after, before)].map(|(own, other)| Vec::from_iter(own - other));
        let ranks = links.iter().flatten().map(|&(rank, _)| rank).sorted().dedup().collect();
        Some(Change { ranks, links, ..self.describe(pair, ChangeKind::Partners, Scope::AllRanks) })
    }

    /// The same work on other ranks. A race can do that too, as in a task farm.
    fn redistribution(&self, pair: &Pair<'_>) -> Option<Change> {
        let all = self.by_run(|side, run| pair.shares(side, run));
        let may_be_luck = self.has_races && all.iter().any(|runs| runs.len() < CONVINCING_RUNS);
        if may_be_luck || !self.compares_counts(pair) || !all.iter().all(|runs| runs.iter().all_equal()) {
            return None;
        }
        [ChangeKind::Count, ChangeKind::Bytes].into_iter().enumerate().find_map(|(amount, kind)| {
            let (rank, _) = shifts([&all[0][0], &all[1][0]], amount).into_iter().rev().max_by_key(|&(_, by)| by)?;
            Some(self.describe(pair, kind, Scope::Rank(rank)))
        })
    }

    fn describe(&self, pair: &Pair<'_>, kind: ChangeKind, scope: Scope) -> Change {
        let spreads = |amount| self.amounts(pair, scope, amount).map(|sample| Spread::of(sample.into_iter()));
        let amount = usize::from(kind == ChangeKind::Bytes);
        let [before, after] = self.by_run(|side, run| pair.shares(side, run));
        let shifted = before.iter().zip(after.iter().cycle()).chain(before.iter().cycle().zip(&after));
        let ranks = shifted.flat_map(|(before, after)| shifts([before, after], amount)).map(|(rank, _)| rank);
        let changed = self.changed_callers(pair, amount);
        let (side, site, caller) = changed[0];
        let site = if side == pair.shown_side() { site } else { pair.shown() };
        let is_named = |place: &Place| self.allowed.iter().any(|name| name.names(place));
        Change {
            kind,
            call: site.call.clone(),
            places: pair.0.each_ref().map(|sites| sites.iter().map(|site| site.place.clone()).collect()),
            place: site.place.clone(),
            callers: caller.stack[1..].to_vec(),
            has_lost_callers: side != pair.shown_side(),
            is_allowed: is_named(&site.place) || changed.iter().all(|(_, _, caller)| caller.stack.iter().any(is_named)),
            may_be_luck: false,
            excerpt: site.excerpt.clone(),
            ranks: ranks.sorted().dedup().collect(),
            scope,
            calls: spreads(0),
            bytes: spreads(1),
            links: Default::default(),
        }
    }

    /// A site inside a wrapper says little without its callers. Each comes with its side, the later side's and
    /// the most changed first. If no sum has changed, it could be any of them.
    fn changed_callers<'s>(&self, pair: &Pair<'s>, amount: usize) -> Vec<(usize, &'s Site, &'s Caller)> {
        let mut all = Vec::new();
        let mut sums = FxHashMap::<&[String], [u64; 2]>::default();
        for (side, &site) in [1, 0].into_iter().flat_map(|side| pair.0[side].iter().map(move |site| (side, site))) {
            for caller in &site.callers {
                let sum = &mut sums.entry(&caller.name).or_default()[side];
                *sum = sum.saturating_add(caller.amounts[amount]);
                all.push((side, site, caller));
            }
        }
        let size = |caller: &Caller| {
            let [before, after] = [0, 1].map(|side| sums[&caller.name[..]][side] / self.censuses[side].runs as u64);
            before.abs_diff(after)
        };
        let later_names = FxHashSet::from_iter(all.iter().filter(|it| it.0 == 1).map(|it| &it.2.name));
        all.retain(|&(side, _, caller)| side == 1 || !later_names.contains(&caller.name));
        if all.iter().any(|it| size(it.2) > 0) {
            all.retain(|it| size(it.2) > 0);
        }
        all.sort_by_key(|&(side, _, caller)| Reverse((side, size(caller))));
        all
    }
}

/// The ranks whose `amount` differs, and by how much.
fn shifts(shares: [&BTreeMap<Rank, [u64; 2]>; 2], amount: usize) -> Vec<(Rank, u64)> {
    let of = |side: usize, rank| shares[side].get(&rank).map_or(0, |share| share[amount]);
    let ranks = shares[0].keys().merge(shares[1].keys()).dedup();
    ranks.map(|&rank| (rank, of(0, rank).abs_diff(of(1, rank)))).filter(|&(_, by)| by > 0).collect()
}
