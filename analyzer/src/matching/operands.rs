//! The arguments of a call by their role, whichever kind of call carries them.

use racetrace_trace::{Access, Collective, Form, Io, Operation, Outgoing, Pattern, Quorum, RequestId, Requests};

#[derive(Clone, Copy, Default)]
pub struct Operands<'a> {
    pub send: Option<&'a Outgoing>,
    /// What it receives or probes for.
    pub pattern: Option<&'a Pattern>,
    pub collective: Option<&'a Collective>,
    pub io: Option<&'a Io>,
    pub access: Option<&'a Access>,
    /// The request that it makes, or the claim of a matched probe.
    pub request: Option<RequestId>,
    /// The requests that it waits for or tests.
    pub array: Option<(Quorum, &'a Requests)>,
}

impl<'a> Operands<'a> {
    #[inline(always)]
    pub fn of(operation: &'a Operation) -> Self {
        let making = |form: &Form| match *form {
            Form::Blocking => Self::default(),
            Form::Nonblocking(id) | Form::Persistent(id) | Form::Partitioned(id) => {
                Self { request: Some(id), ..Self::default() }
            }
        };
        match operation {
            Operation::Send { send, form } => Self { send: Some(send), ..making(form) },
            Operation::Receive { pattern, form } => Self { pattern: Some(pattern), ..making(form) },
            Operation::SendReceive { send, pattern, form } => {
                Self { send: Some(send), pattern: Some(pattern), ..making(form) }
            }
            Operation::Probe { pattern, claim, .. } => {
                Self { pattern: Some(pattern), request: *claim, ..Self::default() }
            }
            Operation::ReceiveClaimed { form, .. } => making(form),
            Operation::Collective { collective, form } => Self { collective: Some(collective), ..making(form) },
            Operation::Io { io, form } => Self { io: Some(io), ..making(form) },
            Operation::Access { access, form } => Self { access: Some(access), ..making(form) },
            Operation::Complete { quorum, requests, .. } | Operation::Peek { quorum, requests } => {
                Self { array: Some((*quorum, requests)), ..Self::default() }
            }
            Operation::Init
            | Operation::Finalize
            | Operation::Abort { .. }
            | Operation::Start { .. }
            | Operation::Cancel { .. }
            | Operation::Free { .. }
            | Operation::Synchronise { .. }
            | Operation::Ready { .. }
            | Operation::Local
            | Operation::Unmodelled => Self::default(),
        }
    }
}

#[inline]
pub fn pattern_of(operation: &Operation) -> Option<&Pattern> {
    Operands::of(operation).pattern
}

/// Whether MPI has a choice in such a call that is not one of messages.
pub fn is_completion_choice(operation: &Operation) -> bool {
    operation.is_choice() && pattern_of(operation).is_none()
}
