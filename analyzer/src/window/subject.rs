//! A run, made ready for windows to be cut from it.

use super::Call;
use crate::compare::divergence::Outline;
use crate::detect::AnalyzedRun;
use crate::detect::races::{Alternative, Race};
use crate::graph::Lane;
use crate::matching::{Job, Op, Process};
use crate::store::RunFolder;
use crate::symbols::Symbols;
use crate::timing::{Timeline, timelines};
use crate::{Error, EventId, SendId, StackId, VertexId};
use racetrace_trace::{JobId, Rank};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::sync::Arc;

pub(super) struct Subject<'a> {
    pub analyzed: AnalyzedRun,
    pub outline: Outline,
    pub timelines: Vec<Timeline>,
    lanes: FxHashMap<u64, usize>,
    /// The job, sender and send of each message that raced.
    racing: FxHashSet<(JobId, Rank, SendId)>,
    calls: Vec<OnceCell<Arc<Call>>>,
    symbols: &'a Symbols,
}

/// A vertex, named so that another run's counterpart has the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub key: u64,
    /// How many vertices of its lane come before it.
    pub after: usize,
}

impl<'a> Subject<'a> {
    pub fn load(folder: &RunFolder, symbols: &'a Symbols) -> Result<Self, Error> {
        symbols.load_stored(&folder.path);
        let analyzed = AnalyzedRun::of(folder)?;
        let timelines = timelines(&analyzed.run);
        let mut racing = FxHashSet::default();
        for (number, (job, ranks)) in JobId::all().zip(analyzed.run.jobs.iter().zip(&analyzed.races)) {
            for (process, races) in job.processes.iter().zip(ranks) {
                let messages = races.iter().flat_map(|race| messages_of(job, process, race));
                racing.extend(messages.map(|(rank, send)| (number, rank, send)));
            }
        }
        let outline = Outline::of(&analyzed.graph, analyzed.run.is_complete());
        let lanes = outline.keys.iter().copied().zip(0..).collect();
        let calls = vec![OnceCell::new(); analyzed.graph.stacks.len()];
        Ok(Self { analyzed, outline, timelines, lanes, racing, calls, symbols })
    }

    pub fn lane(&self, key: u64) -> Option<&Lane> {
        self.lanes.get(&key).map(|&lane| &self.outline.lanes[lane])
    }

    /// `None` if the run is an event graph without traces.
    pub fn process(&self, lane: &Lane) -> Option<&Process> {
        self.analyzed.run.jobs.get(lane.job.index()).map(|job| &job[lane.rank])
    }

    pub fn keyed_lanes(&self) -> impl Iterator<Item = (u64, &Lane)> {
        self.outline.keys.iter().copied().zip(&self.outline.lanes)
    }

    pub fn position(&self, vertex: VertexId) -> Position {
        let lane = Lane::holding(&self.outline.lanes, vertex.index());
        Position { key: self.outline.keys[lane], after: vertex.index() - self.outline.lanes[lane].vertices.start }
    }

    /// The other end of the message of the vertex at a position.
    pub fn partner(&self, position: Position) -> Option<Position> {
        let vertex = self.lane(position.key)?.vertices.clone().nth(position.after)?;
        Some(self.position(self.analyzed.graph.vertices[vertex].partner?))
    }

    pub fn call(&self, stack: StackId) -> Arc<Call> {
        let resolve = || {
            let stack = &self.analyzed.graph.stacks[stack.index()];
            Arc::new(Call { function: stack.call.clone(), place: self.symbols.place(stack) })
        };
        self.calls[stack.index()].get_or_init(resolve).clone()
    }

    pub fn races(&self, lane: &Lane, op: Op) -> bool {
        let job = &self.analyzed.run[lane.job];
        message_of(job, &job[lane.rank], op).is_some_and(|(rank, send)| self.racing.contains(&(lane.job, rank, send)))
    }

    /// The call that a lane never returned from, or the poll that it kept repeating.
    pub fn blocked_call(&self, lane: &Lane) -> Option<EventId> {
        let process = self.process(lane)?;
        process.blocked_calls().find(|&call| process[call].thread == lane.thread)
    }
}

/// What the race's call got, and what it could have got.
fn messages_of<'a>(job: &'a Job, process: &'a Process, race: &Race) -> impl Iterator<Item = (Rank, SendId)> + use<'a> {
    let completed = if race.receive.is_some() { &[] } else { process.acts(race.call) };
    let got = race.receive.map(Op::Receive).into_iter().chain(completed.iter().map(|act| act.op()));
    let rival = match race.alternative {
        Alternative::Message { from, send } => Some((from, send)),
        Alternative::Request { op, .. } => message_of(job, process, op),
        Alternative::Nothing => None,
    };
    got.filter_map(move |op| message_of(job, process, op)).chain(rival)
}

fn message_of(job: &Job, process: &Process, op: Op) -> Option<(Rank, SendId)> {
    match op {
        Op::Send(send) => Some((process.rank(), send)),
        Op::Receive(receive) => job.matched_send(process, receive).map(|(sender, send)| (sender.rank(), send)),
        Op::Part(_) | Op::Io(_) => None,
    }
}
