//! Which operation each payload of a trace belongs to.

use super::operations::Op;
use super::process::Process;
use crate::EventId;
use racetrace_trace::{Form, Operation, Outcome, Payload, RequestId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct HashedOp {
    pub op: Op,
    pub received: bool,
    /// The call that posted what was sent, or that completed what was received.
    pub event: EventId,
    /// A position in the trace's payloads.
    pub position: u32,
}

impl Process {
    pub fn hashed_ops(&self) -> Vec<HashedOp> {
        let mut payloads = self.trace.payloads.iter().zip(0..).peekable();
        // The latest operation under each request, or of each thread's blocking call, by direction.
        let mut latest: FxHashMap<(Result<RequestId, u32>, bool), Op> = FxHashMap::default();
        let mut found = Vec::new();
        for event in self.events() {
            let thread = self[event].thread.0;
            for op in self.posted(event) {
                let owner = self.request(op).ok_or(thread);
                latest.extend((!matches!(op, Op::Receive(_))).then_some(((owner, false), op)));
                latest.extend((!matches!(op, Op::Send(_))).then_some(((owner, true), op)));
            }
            if let Operation::ReceiveClaimed { claim: Some(claim), form } = *self.operation(event) {
                let owner = if let Form::Nonblocking(request) = form { Ok(request) } else { Err(thread) };
                let claimed = latest.remove(&(Ok(claim), true));
                latest.extend(claimed.map(|op| ((owner, true), op)));
            }
            while let Some(((_, payload), position)) = payloads.next_if(|&(&(at, _), _)| at as usize == event.index()) {
                let Payload { request, received, .. } = *payload;
                if let Some(op) = latest.remove(&(request.ok_or(thread), received))
                    && self.outcome(event) != Some(&Outcome::Error)
                {
                    let event = if received { event } else { self.span(op).post };
                    found.push(HashedOp { op, received, event, position });
                }
            }
        }
        found
    }
}
