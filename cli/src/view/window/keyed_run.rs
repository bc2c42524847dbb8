//! A run whose lanes and vertices go by names that their counterparts in another run share.

use super::CallLabel;
use racetrace_analyzer::compare::divergence::Outline;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::graph::Lane;
use racetrace_analyzer::matching::Process;
use racetrace_analyzer::symbols::Symbols;
use racetrace_analyzer::timing::Timeline;
use racetrace_analyzer::{EventId, StackId, VertexId};
use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

pub(super) struct KeyedRun<'a> {
    pub analyzed: &'a AnalyzedRun,
    pub timelines: &'a [Timeline],
    pub outline: Outline,
    lanes: HashMap<u64, usize>,
    calls: Vec<OnceCell<Rc<CallLabel>>>,
    symbols: &'a Symbols,
}

/// A vertex, named so that another run's counterpart has the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub key: u64,
    /// How many vertices of its lane come before it.
    pub after: usize,
}

impl<'a> KeyedRun<'a> {
    pub fn new(analyzed: &'a AnalyzedRun, timelines: &'a [Timeline], symbols: &'a Symbols) -> Self {
        let outline = Outline::of(&analyzed.graph, analyzed.run.is_complete());
        let lanes = outline.keys.iter().copied().zip(0..).collect();
        Self { analyzed, timelines, outline, lanes, calls: vec![OnceCell::new(); analyzed.graph.stacks.len()], symbols }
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

    pub fn call(&self, stack: StackId) -> Rc<CallLabel> {
        let resolve = || {
            let stack = &self.analyzed.graph.stacks[stack.index()];
            Rc::new(CallLabel { function: stack.call.clone(), place: self.symbols.place(stack) })
        };
        self.calls[stack.index()].get_or_init(resolve).clone()
    }

    /// Whether the lane's last vertex is that of `call`.
    pub fn ends_with(&self, lane: &Lane, call: EventId) -> bool {
        self.analyzed.graph.vertices[lane.vertices.clone()].last().is_some_and(|vertex| vertex.event == call)
    }

    /// The call that a lane never returned from, or the poll that it kept repeating.
    pub fn blocked_call(&self, lane: &Lane) -> Option<EventId> {
        let process = self.process(lane)?;
        process.blocked_calls().find(|&call| process[call].thread == lane.thread)
    }
}
