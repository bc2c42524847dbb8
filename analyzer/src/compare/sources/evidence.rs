//! Gathers what single runs and pairs of runs show about each call stack, and merges it by line.

use super::caller::Standing;
use super::{Caller, Example, Source};
use crate::compare::divergence::{Comparison, Dispute, Root, RootCause};
use crate::detect::AnalyzedRun;
use crate::detect::actions::Action;
use crate::detect::races::{Contrast, Kind, Race, waiting_stacks};
use crate::store::RunFolder;
use crate::symbols::{CallPath, Place, Stack, Symbols};
use crate::{EventId, StackId, VertexId};
use bincode::{Decode, Encode};
use itertools::Itertools;
use racetrace_trace::{JobId, Rank};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default, Encode, Decode)]
pub(crate) struct Evidence {
    clues: BTreeMap<(u64, Kind), Clue>,
    /// The digests of the stacks at which a loop was seen to wait for a value in a window.
    waits: BTreeSet<u64>,
}

#[derive(Clone, Encode, Decode)]
struct Clue {
    stack: Stack,
    ranks: BTreeSet<Rank>,
    runs: BTreeSet<usize>,
    observed_in: BTreeSet<usize>,
    races: u64,
    contrast: Contrast,
    has_threads: bool,
    standing: Standing,
    example: Example<Stack>,
}

impl Evidence {
    pub fn of_run(analyzed: &AnalyzedRun, run: usize, symbols: &Symbols) -> Self {
        let waits = waiting_stacks(&analyzed.run, &analyzed.races, symbols)
            .into_iter()
            .map(|stack| analyzed.run.stack(stack).digest());
        let mut evidence = Self { waits: waits.collect(), ..Self::default() };
        for (job, ranks) in JobId::all().zip(&analyzed.races) {
            for (process, races) in analyzed.run[job].processes.iter().zip(ranks) {
                let mut sites: FxHashMap<(StackId, Kind), (&Race, u64, Contrast)> = FxHashMap::default();
                for race in races {
                    let site = sites.entry((process.stack(race.call), race.kind)).or_insert((race, 0, race.contrast));
                    let best = if race.contrast.weight() > site.0.contrast.weight() { race } else { site.0 };
                    *site = (best, site.1 + 1, site.2.or(race.contrast));
                }
                for ((stack, kind), (race, races, contrast)) in sites {
                    let actions = [
                        Action::of_race(&analyzed.run, job, process.rank(), race),
                        Action::of_alternative(&analyzed.run, job, process.rank(), race),
                    ];
                    let standing = Standing::Latent(
                        u8::MAX - race.contrast.weight(),
                        level(analyzed, job, process.rank(), race.call),
                    );
                    let example = Example { rank: process.rank(), runs: [run; 2], actions };
                    evidence
                        .add(kind, Clue { races, contrast, ..Clue::new(analyzed.run.stack(stack), standing, example) });
                }
            }
        }
        evidence
    }

    pub fn of_pair(comparison: &Comparison<'_>, runs: [usize; 2]) -> Self {
        let mut evidence = Self::default();
        comparison.roots.iter().for_each(|root| evidence.merge(Self::of_root(comparison, runs, root)));
        comparison.disputes.iter().for_each(|it| evidence.merge(Self::of_dispute(comparison.runs, runs, it, false)));
        evidence
    }

    pub fn of_root(comparison: &Comparison<'_>, runs: [usize; 2], root: &Root<'_>) -> Self {
        let mut evidence = Self::default();
        match root.cause {
            RootCause::Choice(it) => return Self::of_dispute(comparison.runs, runs, &comparison.disputes[it], true),
            RootCause::Program => evidence.add_program(comparison, runs, root),
            RootCause::Unknown => {}
        }
        evidence
    }

    /// For a segment that begins at this causal level.
    #[must_use]
    pub fn later_by(mut self, levels: u32) -> Self {
        for clue in self.clues.values_mut() {
            let (Standing::First(level) | Standing::Observed(level) | Standing::Latent(_, level)) = &mut clue.standing;
            *level = level.saturating_add(levels);
        }
        self
    }

    pub fn merge(&mut self, other: Self) {
        self.waits.extend(other.waits);
        other.clues.into_iter().for_each(|((_, kind), clue)| self.add(kind, clue));
    }

    /// Such a loop ends with the same value whichever comes first, unless runs have shown otherwise.
    pub fn excuse_waits(&mut self) {
        self.clues.retain(|&(digest, kind), clue| {
            kind != Kind::AccessOrder || !self.waits.contains(&digest) || !matches!(clue.standing, Standing::Latent(..))
        });
    }

    pub fn is_empty(&self) -> bool {
        self.clues.is_empty()
    }

    pub fn blames(&self, digest: u64) -> bool {
        self.clues.range((digest, Kind::MatchOrder)..=(digest, Kind::Program)).next().is_some()
    }

    pub fn into_sources(self, symbols: &Symbols, folders: &[RunFolder]) -> Vec<Source> {
        let mut lines: BTreeMap<_, Vec<(CallPath, u64, Clue)>> = BTreeMap::new();
        for ((digest, kind), clue) in self.clues.into_iter().sorted_by_key(|(_, clue)| Reverse(clue.races)) {
            let path = symbols.path(&clue.stack);
            let key = (kind, clue.stack.call.clone(), path.own().clone(), path.library_place().cloned());
            lines.entry(key).or_default().push((path, digest, clue));
        }
        let excerpt = |runs: &[usize], place: &Place| symbols.excerpt_in_run(&folders[*runs.first()?].path, place);
        let source = |((kind, call, place, _), stacks)| {
            let mut callers = callers(stacks, symbols);
            callers.iter_mut().for_each(|caller| caller.excerpt = excerpt(&caller.runs, caller.line()));
            Source { kind, call, excerpt: excerpt(&callers[0].runs, &place), place, callers, joint_confirmation: None }
        };
        lines.into_iter().map(source).collect()
    }

    /// `is_cause` tells that the runs first differ because of it.
    pub fn of_dispute(both: [&AnalyzedRun; 2], runs: [usize; 2], dispute: &Dispute<'_>, is_cause: bool) -> Self {
        let (analyzed, lane, answer) = (both[0], dispute.lanes[0], dispute.answers[0]);
        let action = |side: usize| {
            let (lane, answer) = (dispute.lanes[side], dispute.answers[side]);
            Action::of_answer(&both[side].run, lane.job, lane.rank, answer.call, answer.receive)
        };
        let stack = analyzed.run.stack(analyzed.process(lane.job, lane.rank).stack(answer.call));
        let example = Example { rank: lane.rank, runs, actions: [0, 1].map(action) };
        let standing = if is_cause { Standing::First } else { Standing::Observed };
        let clue = Clue::new(stack, standing(level(analyzed, lane.job, lane.rank, answer.call)), example);
        Self { clues: BTreeMap::from([((stack.digest(), answer.kind), clue)]), ..Self::default() }
    }

    fn add_program(&mut self, comparison: &Comparison<'_>, runs: [usize; 2], root: &Root<'_>) {
        let (both, vertices) = (comparison.runs, root.fork.vertices);
        // Where one run makes a call that the other skips, blame that call and not the one after it.
        let is_extra = |side: usize| {
            let (Some(own), Some(theirs)) = (vertices[side], vertices[1 - side]) else {
                return vertices[side].is_some();
            };
            let site = |side: usize, vertex: VertexId| {
                both[side].graph.stacks[both[side].graph[vertex].stack.index()].digest()
            };
            let later = root.fork.pair.compared(side).skip_while(|&index| index <= own.index());
            later.take(LOOKAHEAD).any(|index| site(side, VertexId::new(index)) == site(1 - side, theirs))
        };
        let side = usize::from(vertices[0].is_none() || !is_extra(0) && is_extra(1));
        let (Some(vertex), analyzed) = (vertices[side], both[side]) else { return };
        let lane = analyzed.graph.lane_of(vertex);
        let process = analyzed.process(lane.job, lane.rank);
        let call = analyzed.op_of(vertex).map_or(analyzed.graph[vertex].event, |op| process.span(op).post);
        let example = Example {
            rank: lane.rank,
            runs,
            actions: [0, 1].map(|side| Action::of_vertex(both[side], vertices[side])),
        };
        self.add(
            Kind::Program,
            Clue {
                has_threads: process.threads > 1,
                ..Clue::new(analyzed.run.stack(process.stack(call)), Standing::First(root.level), example)
            },
        );
    }

    fn add(&mut self, kind: Kind, clue: Clue) {
        match self.clues.get_mut(&(clue.stack.digest(), kind)) {
            Some(known) => known.absorb(clue),
            None => drop(self.clues.insert((clue.stack.digest(), kind), clue)),
        }
    }
}

fn callers(stacks: Vec<(CallPath, u64, Clue)>, symbols: &Symbols) -> Vec<Caller> {
    let places = Vec::from_iter(CallPath::parting_places(stacks.iter().map(|it| &it.0)).into_iter().cloned());
    let mut callers: BTreeMap<Place, (Clue, Vec<CallPath>, Vec<u64>)> = BTreeMap::new();
    for (place, (path, digest, clue)) in places.into_iter().zip(stacks) {
        if let Some((merged, paths, digests)) = callers.get_mut(&place) {
            merged.absorb(clue);
            paths.push(path);
            digests.push(digest);
        } else {
            callers.insert(place, (clue, vec![path], vec![digest]));
        }
    }
    let caller = |(place, (clue, paths, digests)): (_, (Clue, Vec<CallPath>, _))| Caller {
        place,
        stacks: paths.iter().unique().cloned().collect(),
        paths,
        digests,
        ranks: clue.ranks.into_iter().collect(),
        runs: clue.runs.into_iter().collect(),
        observed_in: clue.observed_in.into_iter().collect(),
        races: clue.races,
        contrast: clue.contrast,
        has_threads: clue.has_threads,
        starves: false,
        example: clue.example.located(symbols),
        excerpt: None,
        confirmation: None,
        standing: clue.standing,
    };
    callers.into_iter().map(caller).collect()
}

/// How many vertices a run may insert before it rejoins the other.
const LOOKAHEAD: usize = 8;

fn level(analyzed: &AnalyzedRun, job: JobId, rank: Rank, call: EventId) -> u32 {
    analyzed.order(job).level(crate::causality::Node::enter(analyzed.process(job, rank), call))
}

impl Clue {
    fn new(stack: &Stack, standing: Standing, example: Example<Stack>) -> Self {
        let (ranks, runs) = (BTreeSet::from([example.rank]), BTreeSet::from(example.runs));
        let observed_in = if matches!(standing, Standing::Latent(..)) { BTreeSet::new() } else { runs.clone() };
        Self {
            stack: stack.clone(),
            ranks,
            runs,
            observed_in,
            races: 0,
            contrast: Contrast::default(),
            has_threads: false,
            standing,
            example,
        }
    }

    fn absorb(&mut self, other: Self) {
        self.ranks.extend(other.ranks);
        self.runs.extend(other.runs);
        self.observed_in.extend(other.observed_in);
        self.races += other.races;
        self.has_threads |= other.has_threads;
        self.contrast = self.contrast.or(other.contrast);
        if other.standing < self.standing {
            (self.standing, self.example) = (other.standing, other.example);
        }
    }
}

impl Example<Stack> {
    fn located(self, symbols: &Symbols) -> Example {
        Example { rank: self.rank, runs: self.runs, actions: self.actions.map(|action| action.located(symbols)) }
    }
}
