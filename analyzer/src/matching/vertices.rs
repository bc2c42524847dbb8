//! Which of a rank's acts make a vertex of the event graph.

use super::operations::{Act, Op, Phase, VertexKind};
use super::process::Process;
use crate::EventId;
use racetrace_trace::{CollectiveKind, Operation};

impl Process {
    pub(super) fn mark_vertices(&mut self) {
        for index in 0..self.acts.len() {
            let act = self.acts[index];
            self.acts[index].vertex = self.vertex_kind(act);
            if let Op::Send(send) = act.op() {
                self.acts[index].send_mode = Some(self.outgoing(send).mode);
            }
        }
    }

    #[inline]
    fn vertex_kind(&self, act: Act) -> Option<VertexKind> {
        match act.op() {
            Op::Send(send) => (act.phase == Phase::Post && !self[send].void).then_some(VertexKind::Send),
            Op::Receive(id) => (act.phase == Phase::End && self[id].is_delivered()).then_some(VertexKind::Receive),
            Op::Part(part) => {
                let is_blocking = self.request(act.op()).is_none();
                let is_barrier = self.collective(part).kind == CollectiveKind::Barrier;
                match (act.phase, is_blocking) {
                    (Phase::Post, false) => Some(VertexKind::CollectivePost),
                    (Phase::Post, true) | (Phase::End, false) if is_barrier => Some(VertexKind::Barrier),
                    (Phase::Post, true) | (Phase::End, false) => Some(VertexKind::Collective),
                    (Phase::End, true) | (Phase::Notice, _) => None,
                }
            }
            Op::Access(access) => (act.phase == Phase::Post && !self[access].is_retried).then_some(VertexKind::Access),
            Op::Io(_) | Op::Epoch(_) => None,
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
