//! Records that the writer accepts, but that no MPI would give.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use racetrace_synthetic::Script;
use racetrace_trace::CollectiveKind::*;
use racetrace_trace::*;

pub const KINDS: &[CollectiveKind] = &[Barrier, Barrier, Broadcast, Reduce, Allreduce, Scan, Gather, NeighborAlltoall];

#[derive(Clone, Debug)]
pub enum Nonsense {
    Thread(u32),
    Join(u64, Vec<u32>),
    Pause { power: u32 },
    Payload { request: Option<RequestId>, received: bool, hash: u64 },
    Call { line: u32, function: &'static str, call: Box<(Operation, Outcome)> },
}

impl Nonsense {
    pub fn write(self, script: &mut Script) {
        match self {
            Self::Thread(thread) => script.thread = ThreadId(thread),
            Self::Join(comm, members) => script.join(CommId(comm), members),
            Self::Pause { power } => script.clock.0 = script.clock.0.saturating_add(1 << power),
            Self::Payload { request, received, hash } => {
                let thread = script.thread;
                script.writer().payload(thread, Payload { request, received, hash, sums: None }).unwrap();
            }
            Self::Call { line, function, call } => script.at(line).call(function, call.0, call.1),
        }
    }
}

pub fn nonsense(ranks: u32) -> BoxedStrategy<Nonsense> {
    let call = (0..3_u32, select(vec!["MPI_Waitany", "MPI_Recv", "MPI_Test"]), call(ranks));
    let payload = (maybe(request()), any::<bool>(), any::<u64>());
    prop_oneof![
        1 => (0..3_u32).prop_map(Nonsense::Thread),
        1 => (select(vec![0, 1, 1, 2]), several(number(ranks))).prop_map(|(id, members)| Nonsense::Join(id, members)),
        1 => select(vec![10, 20, 27, 57]).prop_map(|power| Nonsense::Pause { power }),
        1 => payload.prop_map(|(request, received, hash)| Nonsense::Payload { request, received, hash }),
        20 => call.prop_map(|(line, function, call)| Nonsense::Call { line, function, call: Box::new(call) }),
    ]
    .boxed()
}

/// Mostly small, so that things refer to each other.
fn number(limit: u32) -> impl Strategy<Value = u32> {
    prop_oneof![59 => 0..limit, 1 => select(vec![limit, 1000, u32::MAX])]
}

fn rank(ranks: u32) -> impl Strategy<Value = Rank> {
    number(ranks).prop_map(Rank)
}

fn request() -> impl Strategy<Value = RequestId> {
    number(4).prop_map(RequestId)
}

fn maybe<S: Strategy>(value: S) -> impl Strategy<Value = Option<S::Value>> {
    option::weighted(0.75, value)
}

fn several<S: Strategy>(value: S) -> impl Strategy<Value = Vec<S::Value>> {
    vec(value, 0..4)
}

fn bytes() -> impl Strategy<Value = u64> {
    select(vec![0, 8, 8, 8, u64::MAX])
}

fn envelope(ranks: u32) -> impl Strategy<Value = Envelope> {
    (rank(ranks), number(2), bytes()).prop_map(|(from, tag, bytes)| Envelope { from, tag: Tag(tag), bytes })
}

fn form() -> impl Strategy<Value = Form> {
    prop_oneof![
        2 => Just(Form::Blocking),
        2 => request().prop_map(Form::Nonblocking),
        1 => request().prop_map(Form::Persistent),
        1 => request().prop_map(Form::Partitioned),
    ]
}

fn comm() -> impl Strategy<Value = CommId> {
    select(vec![0, 0, 0, 1, 2]).prop_map(CommId)
}

fn outgoing(ranks: u32) -> impl Strategy<Value = Outgoing> {
    let parts =
        (comm(), maybe(rank(ranks)), number(2), bytes(), select(vec![SendMode::Standard, SendMode::Synchronous]));
    parts.prop_map(|(comm, to, tag, bytes, mode)| Outgoing { comm, to, tag: Tag(tag), bytes, mode })
}

fn pattern(ranks: u32) -> impl Strategy<Value = Pattern> {
    let from = prop_oneof![2 => Just(Sender::Any), 1 => rank(ranks).prop_map(Sender::Rank), 1 => Just(Sender::Nobody)];
    (comm(), from, maybe(number(2))).prop_map(|(comm, from, tag)| Pattern { comm, from, tag: tag.map(Tag) })
}

fn array() -> impl Strategy<Value = (Quorum, Requests)> {
    let requests = prop_oneof![
        1 => several((number(3), maybe(request()))).prop_map(Requests::Edited),
        3 => several(maybe(request())).prop_map(Requests::Listed),
    ];
    (select(vec![Quorum::All, Quorum::Any, Quorum::Some]), requests)
}

fn collective(ranks: u32) -> impl Strategy<Value = Collective> {
    let hears_only = option::weighted(0.25, several(rank(ranks)).prop_map(|ranks| ranks.into_iter().collect()));
    (select(KINDS), comm(), maybe(rank(ranks)), bytes(), hears_only)
        .prop_map(|(kind, comm, root, bytes, hears_only)| Collective { kind, comm, root, bytes, hears_only })
}

fn io() -> impl Strategy<Value = Io> {
    (select(vec![IoKind::Open, IoKind::Read, IoKind::Write]), maybe(comm()), bytes(), any::<bool>()).prop_map(
        |(kind, collective, bytes, contiguous)| Io {
            kind,
            path: NameId(0),
            collective,
            bytes,
            contiguous,
            shared_pointer: contiguous.then_some(CommId(0)),
        },
    )
}

pub fn operation(ranks: u32) -> BoxedStrategy<Operation> {
    use Operation as Op;
    let (send, pattern, claim) = (|| outgoing(ranks), || pattern(ranks), || maybe(request()));
    let probe = (pattern(), any::<bool>(), claim());
    let (send_receive, complete) = ((send(), pattern(), form()), (array(), any::<bool>()));
    prop_oneof![
        3 => (send(), form()).prop_map(|(send, form)| Op::Send { send, form }),
        3 => (pattern(), form()).prop_map(|(pattern, form)| Op::Receive { pattern, form }),
        1 => send_receive.prop_map(|(send, pattern, form)| Op::SendReceive { send, pattern, form }),
        2 => probe.prop_map(|(pattern, blocking, claim)| Op::Probe { pattern, blocking, claim }),
        1 => (claim(), form()).prop_map(|(claim, form)| Op::ReceiveClaimed { claim, form }),
        1 => several(request()).prop_map(|requests| Op::Start { requests }),
        3 => complete.prop_map(|((quorum, requests), blocking)| Op::Complete { quorum, blocking, requests }),
        1 => array().prop_map(|(quorum, requests)| Op::Peek { quorum, requests }),
        1 => request().prop_map(|request| Op::Cancel { request }),
        1 => request().prop_map(|request| Op::Free { request }),
        2 => (collective(ranks), form()).prop_map(|(collective, form)| Op::Collective { collective, form }),
        1 => (io(), form()).prop_map(|(io, form)| Op::Io { io, form }),
        1 => select(vec![Op::Init, Op::Finalize, Op::Local, Op::Unmodelled]),
    ]
    .boxed()
}

/// Mostly with an outcome of the kind that fits its operation.
fn call(ranks: u32) -> impl Strategy<Value = (Operation, Outcome)> {
    let others = select(vec![Status::Done, Status::Cancelled, Status::Error]);
    let status = prop_oneof![envelope(ranks).prop_map(Status::Message), others];
    let completion =
        (number(3), request(), status).prop_map(|(index, request, status)| Completion { index, request, status });
    let outcomes = (envelope(ranks).prop_map(Outcome::Message), several(completion).prop_map(Outcome::Completed));
    (operation(ranks), outcomes, option::weighted(0.25, 0..5_usize)).prop_map(
        |(operation, (message, completed), odd)| {
            let outcome = match (odd, &operation) {
                (Some(odd), _) => [Outcome::Done, Outcome::NotYet, Outcome::Error, message, completed][odd].clone(),
                (_, Operation::Complete { .. } | Operation::Peek { .. }) => completed,
                (_, Operation::Receive { .. } | Operation::SendReceive { .. } | Operation::Probe { .. }) => message,
                _ => Outcome::Done,
            };
            (operation, outcome)
        },
    )
}
