//! Which of a rank's acts make a vertex of the event graph, and which wait for others.

use super::{Act, Op, Phase, Process, VertexKind};
use crate::EventId;
use racetrace_trace::{CollectiveKind, Form, Operation, SendMode};

impl Process {
    pub(super) fn mark_acts(&mut self) {
        for index in 0..self.acts.len() {
            let act = self.acts[index];
            (self.acts[index].vertex, self.acts[index].waits) = (self.vertex_kind(act), self.waits(act));
        }
    }

    #[inline]
    fn waits(&self, act: Act) -> bool {
        act.phase != Phase::Post
            && !matches!(act.op(), Op::Send(send) if self.outgoing(send).mode != SendMode::Synchronous)
    }

    #[inline]
    fn vertex_kind(&self, act: Act) -> Option<VertexKind> {
        match (act.op(), act.phase) {
            (Op::Send(send), Phase::Post) => (!self[send].void).then_some(VertexKind::Send),
            (Op::Receive(receive), Phase::End) => self[receive].is_delivered().then_some(VertexKind::Receive),
            (Op::Part(part), phase) => {
                let is_blocking = matches!(
                    self.origin(&self[part].span).operation,
                    Operation::Collective { form: Form::Blocking, .. }
                );
                let is_barrier = self.collective(part).kind == CollectiveKind::Barrier;
                match (phase, is_blocking) {
                    (Phase::Post, false) => Some(VertexKind::CollectivePost),
                    (Phase::Post, true) | (Phase::End, false) if is_barrier => Some(VertexKind::Barrier),
                    (Phase::Post, true) | (Phase::End, false) => Some(VertexKind::Collective),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn makes_vertex(&self, event: EventId) -> bool {
        match self.acts(event) {
            [] => matches!(self.operation(event), Operation::Init | Operation::Finalize),
            acts => acts.iter().any(|act| act.vertex.is_some()),
        }
    }

    /// The rank's calls by thread, and each thread's in program order.
    pub fn events_by_thread(&self) -> Vec<EventId> {
        let mut events: Vec<EventId> = self.events().collect();
        if self.threads > 1 {
            events.sort_by_key(|&event| self[event].thread);
        }
        events
    }
}
