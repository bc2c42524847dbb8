//! Every record and variant of format 1, in the bytes that the first release wrote. The bytes must never change.

use racetrace_trace::*;
use std::path::Path;

const HEADER: &[u8] = b"\x00\x01\x04\x01h\x09\x01l\x01p\x0a\x0b\x0c";
/// A module, a site with a frame of each kind, a name and an intercommunicator.
const DEFINITIONS: &[u8] = b"\x01\x00\x01m\x02\xaa\xbb\
    \x01\x01\x01f\x02\x00\x00\x05\x01\x01g\x01s\x06\
    \x01\x02\x01n\
    \x01\x03\x07\x01\x03\x03\x02\x01\x02\x00\x01";
/// Enter, at site 0.
const ENTER: &[u8] = &[3, 0];
const EXIT: &[u8] = &[4];
const DELAY: &[u8] = &[1];
const END: &[u8] = &[9];

const ID: RequestId = RequestId(6);
const SEND: Outgoing = Outgoing { comm: CommId(7), to: Some(Rank(2)), tag: Tag(3), bytes: 4, mode: SendMode::Standard };
const PATTERN: Pattern = Pattern { comm: CommId(7), from: Sender::Rank(Rank(2)), tag: Some(Tag(3)) };
const ENVELOPE: Envelope = Envelope { from: Rank(2), tag: Tag(3), bytes: 4 };

fn read_items(items: &[&[u8]]) -> Trace {
    let items = [HEADER, DEFINITIONS, &items.concat(), END].concat();
    let checksum = items.iter().fold(0x811c_9dc5_u32, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let words = |words: [u32; 2]| words.map(u32::to_le_bytes).concat();
    let file = [b"RACETRC\n".to_vec(), words([1, !1]), vec![0; 512], words([items.len() as u32, checksum]), items];
    let trace = parse(Path::new("trace"), &file.concat()).unwrap();
    assert_eq!(trace.ending, Ending::Closed);
    trace
}

#[track_caller]
fn assert_operation(bytes: &[u8], operation: Operation) {
    assert_eq!(read_items(&[ENTER, bytes, DELAY]).calls, [Call::new(SiteId(0), operation)]);
}

#[track_caller]
fn assert_outcome(bytes: &[u8], outcome: Outcome) {
    assert_eq!(read_items(&[ENTER, &[0], DELAY, EXIT, bytes, DELAY]).outcomes, [outcome]);
}

fn ranks(list: &[u32]) -> Ranks {
    list.iter().copied().map(Rank).collect()
}

#[test]
fn the_header_and_the_definitions() {
    let trace = read_items(&[]);
    let header = Header {
        rank: Rank(1),
        world_size: 4,
        host: "h".into(),
        process_id: 9,
        library: "l".into(),
        program: "p".into(),
        build: 10,
        monotonic_origin: 11,
        realtime_origin: 12,
        ..Header::default()
    };
    assert_eq!(trace.header, header);
    assert_eq!(trace.modules, [Module { path: "m".into(), build_id: vec![0xaa, 0xbb] }]);
    let frames = vec![
        Frame::Native { module: ModuleId(0), return_offset: 5 },
        Frame::Interpreted { function: "g".into(), file: "s".into(), line: 6 },
    ];
    assert_eq!(trace.sites, [Site { function: "f".into(), frames: frames.into() }]);
    assert_eq!(trace.names, ["n"]);
    assert_eq!(trace.communicators, [Communicator { id: CommId(7), local: ranks(&[3, 1]), remote: ranks(&[2]) }]);
}

#[test]
fn calls_without_messages() {
    assert_operation(&[0], Operation::Init);
    assert_operation(&[1], Operation::Finalize);
    assert_operation(&[2, 5], Operation::Abort { code: -3 });
    assert_operation(&[15], Operation::Local);
    assert_operation(&[16], Operation::Unmodelled);
}

#[test]
fn sends_receives_and_probes() {
    let modes = [SendMode::Standard, SendMode::Synchronous, SendMode::Buffered, SendMode::Ready];
    for (number, mode) in (0..).zip(modes) {
        let send = Outgoing { mode, ..SEND };
        assert_operation(&[3, 7, 1, 2, 3, 4, number, 0], Operation::Send { send, form: Form::Blocking });
    }
    for (number, form) in (1..).zip([Form::Nonblocking(ID), Form::Persistent(ID), Form::Partitioned(ID)]) {
        assert_operation(&[4, 7, 0, 2, 1, 3, number, 6], Operation::Receive { pattern: PATTERN, form });
    }
    for (number, from) in (1..).zip([Sender::Any, Sender::Nobody]) {
        let pattern = Pattern { from, tag: None, ..PATTERN };
        assert_operation(&[6, 7, number, 0, 0, 1, 6], Operation::Probe { pattern, blocking: false, claim: Some(ID) });
    }
    let exchange = Operation::SendReceive { send: SEND, pattern: PATTERN, form: Form::Blocking };
    assert_operation(&[5, 7, 1, 2, 3, 4, 0, 7, 0, 2, 1, 3, 0], exchange);
    assert_operation(&[7, 1, 6, 0], Operation::ReceiveClaimed { claim: Some(ID), form: Form::Blocking });
}

#[test]
fn calls_on_requests() {
    assert_operation(&[8, 2, 6, 5], Operation::Start { requests: vec![ID, RequestId(5)] });
    for (number, quorum) in (0..).zip([Quorum::All, Quorum::Any, Quorum::Some]) {
        let requests = Requests::Listed(vec![None, Some(ID)]);
        assert_operation(&[9, number, 1, 0, 2, 0, 1, 6], Operation::Complete { quorum, blocking: true, requests });
    }
    let requests = Requests::Edited(vec![(5, Some(ID))]);
    assert_operation(&[10, 2, 1, 1, 5, 1, 6], Operation::Peek { quorum: Quorum::Some, requests });
    assert_operation(&[11, 6], Operation::Cancel { request: ID });
    assert_operation(&[12, 6], Operation::Free { request: ID });
}

#[test]
fn collectives() {
    use CollectiveKind::*;
    let rooted = [Barrier, Broadcast, Scatter, Gather, Reduce];
    let others = [Allgather, Allreduce, Alltoall, ReduceScatter, Scan, Exscan, NeighborAllgather, NeighborAlltoall];
    for (number, kind) in (0..).zip([&rooted[..], &others, &[SplitCommunicator, CreateCommunicator]].concat()) {
        let collective =
            Collective { kind, comm: CommId(7), root: Some(Rank(2)), bytes: 4, hears_only: Some(ranks(&[3])) };
        let operation = Operation::Collective { collective, form: Form::Blocking };
        assert_operation(&[13, number, 7, 1, 2, 4, 1, 1, 3, 0, 1, 0], operation);
    }
}

#[test]
fn file_operations() {
    use IoKind::*;
    for (number, kind) in (0..).zip([Open, Close, SetView, Read, Write, Other]) {
        let io =
            Io { kind, path: NameId(0), collective: Some(CommId(7)), bytes: 4, contiguous: true, shared_pointer: None };
        assert_operation(&[14, number, 0, 1, 7, 4, 1, 0], Operation::Io { io, form: Form::Blocking });
    }
}

#[test]
fn outcomes() {
    assert_outcome(&[0], Outcome::Done);
    assert_outcome(&[1], Outcome::NotYet);
    assert_outcome(&[2, 2, 3, 4], Outcome::Message(ENVELOPE));
    let completed = |status| Outcome::Completed(vec![Completion { index: 5, request: ID, status }]);
    assert_outcome(&[3, 1, 5, 6, 0], completed(Status::Done));
    assert_outcome(&[3, 1, 5, 6, 1, 2, 3, 4], completed(Status::Message(ENVELOPE)));
    assert_outcome(&[3, 1, 5, 6, 2], completed(Status::Cancelled));
    assert_outcome(&[3, 1, 5, 6, 3], completed(Status::Error));
    assert_outcome(&[4], Outcome::Error);
}

#[test]
fn marks_payloads_and_repeats() {
    let marks: &[u8] = &[7, 0, 0, 1, 7, 1, 1, 7, 2, 8, 1];
    let trace = read_items(&[marks, ENTER, &[0], DELAY, EXIT, &[1], DELAY, &[8, 1, 6, 0, 9], &[6, 2, 3, 4, 50]]);
    let marks: Vec<_> = trace.marks.iter().map(|timed| (timed.mark, timed.time.0)).collect();
    assert_eq!(marks, [(Mark::Begin(NameId(0)), 1), (Mark::End, 2), (Mark::Step(8), 3)]);
    assert_eq!(trace.payloads, [(0, Payload { request: Some(ID), received: false, hash: 9, sums: None })]);
    assert_eq!(trace.repeats, [(0, Repeats { count: 2, inside: Nanos(3), spinning: Nanos(4), end: Nanos(50) })]);
}

#[test]
fn threads_and_symbols() {
    let (to_thread_3, forget_symbols): (&[u8], &[u8]) = (&[2, 3], &[5]);
    let (first, again): (&[u8], &[u8]) = (&[3, 0, 0, 1, 4, 0, 2], &[16, 251, 0, 1, 17, 4]);
    let trace = read_items(&[first, to_thread_3, again, forget_symbols, &[3, 0, 1, 1, 4, 0, 1], again]);
    let events: Vec<_> = trace.events.iter().map(|it| (it.call, it.thread.0, it.entry.0, it.exit.0)).collect();
    assert_eq!(events, [(0, 0, 1, 3), (0, 3, 256, 260), (1, 3, 261, 262), (1, 3, 518, 522)]);
}
