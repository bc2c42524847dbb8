//! Records that the writer accepts, but that no MPI would give.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use racetrace_synthetic::Script;
use racetrace_trace::CollectiveKind::*;
use racetrace_trace::*;

pub const KINDS: &[CollectiveKind] =
    &[Barrier, Barrier, Broadcast, Reduce, Allreduce, Scan, Gather, NeighborAlltoall, Fence, OpeningFence];

#[derive(Clone, Debug)]
pub enum Nonsense {
    Thread(u32),
    Join(u64, Vec<u32>),
    Pause { power: u32 },
    Payload { request: Option<RequestId>, received: bool, hash: u64 },
    Note(Note),
    Strand(Vec<(ThreadId, u32)>),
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
            Self::Note(note) => script.note(note),
            Self::Strand(follows) => {
                let thread = script.thread;
                script.writer().strand(thread, Some(thread.0.into()), &follows).unwrap();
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
        3 => note(ranks).prop_map(Nonsense::Note),
        1 => several(((0..3_u32).prop_map(ThreadId), number(2))).prop_map(Nonsense::Strand),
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

fn region() -> impl Strategy<Value = Region> {
    (select(vec![0, 0, 4, 8, i64::MIN, i64::MAX]), bytes()).prop_map(|(start, bytes)| Region {
        start,
        bytes,
        layout: None,
    })
}

fn access(ranks: u32) -> impl Strategy<Value = Box<Access>> {
    let updates = vec![Update::Nothing, Update::Sum, Update::Replace, Update::ReplaceIf(0), Update::Exact(NameId(0))];
    let atomic = (select(updates), any::<[bool; 2]>(), number(9), maybe(bytes())).prop_map(
        |(update, [fetches, is_float], element_bytes, operand)| {
            AccessKind::Atomic(Atomic {
                update,
                fetches,
                element: NameId(0),
                element_bytes: element_bytes.max(1),
                is_float,
                operand,
            })
        },
    );
    let kind = prop_oneof![select(vec![AccessKind::Put, AccessKind::Get]), atomic];
    (comm(), maybe(rank(ranks)), select(vec![0, 0, 1, i64::MIN]), [region(), region(), region()], kind).prop_map(
        |(window, target, displacement, [remote, origin, result], kind)| {
            Box::new(Access { window, target, displacement, remote, origin, result, kind })
        },
    )
}

fn synchronisation(ranks: u32) -> impl Strategy<Value = Synchronisation> {
    use Synchronisation::*;
    (several(rank(ranks)), maybe(rank(ranks)), any::<bool>(), 0..8_usize).prop_map(|(group, target, flag, kind)| {
        let group = Ranks::from_iter(group);
        let (lock, flush) = (Lock { target, is_exclusive: flag }, Flush { target, is_local: flag });
        [Post(group.clone()), Start(group), Complete, Wait { blocking: flag }, lock, Unlock(target), flush, Memory]
            [kind]
            .clone()
    })
}

fn note(ranks: u32) -> impl Strategy<Value = Note> {
    let window = |(id, base, bytes, is_dynamic)| Note::Window(Window { id, base, bytes, unit: 8, is_dynamic });
    let neighbours = |it: Ranks| Note::Neighbours { sources: it.clone(), destinations: it };
    prop_oneof![
        4 => (comm(), bytes(), bytes(), any::<bool>()).prop_map(window),
        1 => (number(3), bytes()).prop_map(|(access, bits)| Note::Fetched { access, bits }),
        1 => number(3).prop_map(|access| Note::ChangedOrigin { access }),
        1 => (region(), any::<bool>()).prop_map(|(region, is_received)| Note::Buffer { region, is_received }),
        1 => several(rank(ranks)).prop_map(Ranks::from_iter).prop_map(neighbours),
        1 => prop_oneof![bytes().prop_map(Note::FileOffset), maybe(number(ranks)).prop_map(Note::Place), comm().prop_map(Note::Overtaking)],
    ]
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
        3 => (access(ranks), form()).prop_map(|(access, form)| Op::Access { access, form }),
        3 => (comm(), synchronisation(ranks)).prop_map(|(window, how)| Op::Synchronise { window, how }),
        1 => request().prop_map(|request| Op::Ready { request }),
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
