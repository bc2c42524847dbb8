//! What the writer is given, the reader gives back; and of a damaged file, nothing else.

use proptest::prelude::*;
use racetrace_trace::*;
use std::fs;
use std::path::Path;
use tempfile::TempDir;

const THREADS: usize = 3;

/// A thread's next step: it enters a call, or leaves the one that it is in.
#[derive(Clone, Debug)]
struct Step {
    thread: usize,
    operation: Operation,
    outcome: Outcome,
    delay: u64,
}

/// An event in plain values.
type Plain = (Operation, Option<Outcome>, Nanos, Nanos);

fn pattern(tag: u32) -> Pattern {
    Pattern { comm: CommId::WORLD, from: Sender::Any, tag: Some(Tag(tag)) }
}

fn poll(tag: u32) -> Operation {
    Operation::Probe { pattern: pattern(tag), blocking: false, claim: None }
}

fn receive(tag: u32) -> Operation {
    Operation::Receive { pattern: pattern(tag), form: Form::Blocking }
}

fn message(bytes: u64) -> Outcome {
    Outcome::Message(Envelope { from: Rank(1), tag: Tag(0), bytes })
}

fn steps(length: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Step>> {
    let operation = prop_oneof![4 => (0..2_u32).prop_map(poll), 1 => (0..400_u32).prop_map(receive)];
    let envelope = || (0..3_u32, 0..3_u64).prop_map(|(tag, bytes)| Envelope { from: Rank(1), tag: Tag(tag), bytes });
    let status = prop_oneof![
        Just(Status::Done),
        Just(Status::Cancelled),
        Just(Status::Error),
        envelope().prop_map(Status::Message)
    ];
    let completion = (0..3_u32, 0..3_u32, status).prop_map(|(index, id, status)| Completion {
        index,
        request: RequestId(id),
        status,
    });
    let outcome = prop_oneof![
        8 => Just(Outcome::NotYet),
        1 => (0..300_u64).prop_map(message),
        1 => envelope().prop_map(Outcome::Message),
        1 => prop::collection::vec(completion, 0..5).prop_map(Outcome::Completed),
    ];
    let delay = prop_oneof![1..300_u64, 12_470..12_490_u64, 1..1_u64 << 40];
    let step = (0..THREADS, operation, outcome, delay);
    let step = step.prop_map(|(thread, operation, outcome, delay)| Step { thread, operation, outcome, delay });
    prop::collection::vec(step, length)
}

struct Recording {
    folder: TempDir,
    writer: Writer,
    site: SiteId,
    now: Nanos,
    given: [Vec<Plain>; THREADS],
}

impl Recording {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let header = Header { rank: Rank(1), world_size: 2, host: "node".to_owned(), ..Header::default() };
        let mut writer = Writer::create(&folder.path().join("trace"), header).unwrap();
        let site = writer.define_site(Site { function: "MPI_Recv".to_owned(), frames: [].into() }).unwrap();
        Self { folder, writer, site, now: Nanos(0), given: Default::default() }
    }

    fn take(&mut self, step: Step) {
        self.now.0 += step.delay;
        let (thread, given) = (ThreadId(step.thread as u32), &mut self.given[step.thread]);
        if let Some((operation, outcome @ None, _, exit)) = given.last_mut() {
            let answer =
                if step.outcome == Outcome::NotYet && !operation.is_poll() { Outcome::Done } else { step.outcome };
            self.writer.exit(thread, &answer, self.now).unwrap();
            (*outcome, *exit) = (Some(answer), self.now);
        } else {
            self.writer.enter(thread, &Call::new(self.site, step.operation.clone()), self.now).unwrap();
            given.push((step.operation, None, self.now, self.now));
        }
    }

    fn call(&mut self, thread: usize, operation: Operation, outcome: Outcome) {
        let step = Step { thread, operation, outcome, delay: 100 };
        self.take(step.clone());
        self.take(step);
    }

    /// The file as the death of the process would leave it now.
    fn bytes(&self) -> Vec<u8> {
        fs::read(self.folder.path().join("trace")).unwrap()
    }

    fn finish(self) -> (Vec<u8>, [Vec<Plain>; THREADS]) {
        self.writer.finish().unwrap();
        (fs::read(self.folder.path().join("trace")).unwrap(), self.given)
    }
}

fn parsed(bytes: &[u8]) -> Result<Trace, ReadError> {
    parse(Path::new("trace"), bytes)
}

/// A thread's events, each with the number of failed polls counted after it.
fn found(trace: &Trace, thread: usize) -> Vec<(Plain, u64)> {
    let events = (0..).zip(&trace.events).filter(|(_, event)| event.thread == ThreadId(thread as u32));
    let plain =
        |event: &Event| (trace.call(event).operation.clone(), trace.outcome(event).cloned(), event.entry, event.exit);
    events
        .map(|(position, event)| (plain(event), trace.repeats_after(position).map_or(0, |repeats| repeats.count)))
        .collect()
}

/// The obvious form of the writer's rule: a poll that has failed since the thread last did anything
/// else is only counted when it fails again, and is not written before it returns.
fn folded(given: &[Plain]) -> Vec<(Plain, u64)> {
    let (mut events, mut failed): (Vec<(Plain, u64)>, Vec<&Operation>) = Default::default();
    for event @ (operation, outcome, ..) in given {
        match (failed.contains(&operation), outcome) {
            (true, Some(Outcome::NotYet)) => events.last_mut().unwrap().1 += 1,
            (true, None) => {}
            (_, outcome) => {
                events.push((event.clone(), 0));
                if *outcome == Some(Outcome::NotYet) { failed.push(operation) } else { failed.clear() }
            }
        }
    }
    events
}

#[track_caller]
fn assert_holds(bytes: &[u8], given: &[Vec<Plain>; THREADS], ending: Ending) {
    let trace = parsed(bytes).unwrap();
    assert_eq!(trace.ending, ending);
    for (thread, given) in given.iter().enumerate() {
        assert!(found(&trace, thread) == folded(given), "thread {thread}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_call_of_every_thread_is_read_back_whether_or_not_the_file_was_closed(steps in steps(0..3000)) {
        let mut recording = Recording::new();
        steps.into_iter().for_each(|step| recording.take(step));
        assert_holds(&recording.bytes(), &recording.given, Ending::Open);
        let (bytes, given) = recording.finish();
        assert_holds(&bytes, &given, Ending::Closed);
    }
}

fn sample() -> Recording {
    let mut recording = Recording::new();
    for round in 0..220 {
        recording.call(0, receive(round % 7), message(u64::from(round % 5)));
        recording.call(1, poll(0), Outcome::NotYet);
    }
    recording
}

#[track_caller]
fn assert_a_prefix_at_most(bytes: &[u8], whole: &Trace) -> Option<Ending> {
    let trace = parsed(bytes).ok()?;
    assert_eq!(trace.header, whole.header);
    assert!(trace.events.len() <= whole.events.len());
    for (event, true_event) in trace.events.iter().zip(&whole.events) {
        assert_eq!(
            (trace.call(event), event.thread, event.entry),
            (whole.call(true_event), true_event.thread, true_event.entry)
        );
        assert!(
            trace.outcome(event).is_none()
                || (trace.outcome(event), event.exit) == (whole.outcome(true_event), true_event.exit)
        );
    }
    Some(trace.ending)
}

#[test]
fn damage_at_any_byte_is_noticed_and_yields_no_wrong_event() {
    let (bytes, _) = sample().finish();
    let whole = parsed(&bytes).unwrap();
    assert!(bytes.len() > 1700, "the sample must span several blocks");
    for place in 0..bytes.len() {
        for mask in [0x01, 0xff] {
            let mut damaged = bytes.clone();
            damaged[place] ^= mask;
            let ending = assert_a_prefix_at_most(&damaged, &whole);
            assert!(matches!(ending, None | Some(Ending::Damaged(_))), "byte {place}, mask {mask}: {ending:?}");
        }
        let ending = assert_a_prefix_at_most(&bytes[..place], &whole);
        assert!(matches!(ending, None | Some(Ending::Damaged(_))), "cut at {place}: {ending:?}");
    }
}

#[test]
fn a_death_between_copying_and_committing_leaves_a_sound_trace() {
    let mut recording = Recording::new();
    for tag in 0..150 {
        let (before, given) = (recording.bytes(), recording.given.clone());
        recording.take(Step { thread: 0, operation: receive(tag), outcome: message(tag.into()), delay: 1 << 33 });
        // The first word that changed is the block's head, which is stored last.
        let mut torn = recording.bytes();
        let head = before.iter().zip(&torn).position(|(old, new)| old != new).unwrap() / 8 * 8;
        torn[head..head + 8].copy_from_slice(&before[head..head + 8]);
        assert_holds(&torn, &given, Ending::Open);
    }
}

#[test]
fn a_million_failed_polls_take_a_few_bytes() {
    let size_with = |polls: u64| {
        let mut recording = Recording::new();
        let call = Call::new(recording.site, poll(0));
        for number in 0..polls {
            recording.writer.enter(ThreadId(0), &call, Nanos(100 * number)).unwrap();
            recording.writer.exit(ThreadId(0), &Outcome::NotYet, Nanos(100 * number + 30)).unwrap();
        }
        let (bytes, _) = recording.finish();
        (bytes.len(), parsed(&bytes).unwrap().repeats)
    };
    let ((one, _), (million, repeats)) = (size_with(1), size_with(1_000_001));
    assert!(million - one <= 24, "{million} bytes against {one}");
    let (inside, spinning, end) = (Nanos(30_000_000), Nanos(70_000_000), Nanos(100_000_030));
    assert_eq!(repeats, [(0, Repeats { count: 1_000_000, inside, spinning, end })]);
}

#[test]
fn a_loop_with_new_tags_in_each_step_repeats_its_symbols() {
    let mut recording = Recording::new();
    for step in 0..1000 {
        for (tag, from) in (0..8).map(|from| (10 * step + from % 2, from)) {
            let (tag, from) = (Tag(tag), Rank(from));
            let pattern = Pattern { comm: CommId::WORLD, from: Sender::Rank(from), tag: Some(tag) };
            let receive = Operation::Receive { pattern, form: Form::Blocking };
            recording.call(0, receive, Outcome::Message(Envelope { from, tag, bytes: 4 }));
        }
    }
    let (bytes, given) = recording.finish();
    assert_holds(&bytes, &given, Ending::Closed);
    assert!(bytes.len() < 5 * 8000, "{} bytes", bytes.len());
}

#[test]
fn a_long_trace_grows_ever_more_seldom_and_each_call_changes_its_window() {
    let (mut recording, mut lengths) = (Recording::new(), std::collections::BTreeSet::new());
    let path = recording.folder.path().join("trace");
    for _ in 0..600 {
        recording.writer.define_name("x".repeat(50_000)).unwrap();
        let before = read_window(&path).unwrap();
        recording.call(0, receive(0), message(1));
        assert!(read_window(&path).unwrap() != before);
        lengths.insert(fs::metadata(&path).unwrap().len());
    }
    assert!(lengths.len() < 40 && lengths.last() < Some(&34_000_000), "{lengths:?}");
}

#[test]
fn a_poll_in_progress_outlives_the_forgetting_of_symbols() {
    let mut recording = Recording::new();
    recording.call(1, poll(0), Outcome::NotYet);
    let step = Step { thread: 1, operation: poll(0), outcome: message(1), delay: 1 };
    recording.take(step.clone());
    (0..40_000).rev().for_each(|tag| recording.call(0, receive(tag), message(tag.into())));
    recording.take(step);
    let (bytes, given) = recording.finish();
    assert_holds(&bytes, &given, Ending::Closed);
}

#[test]
fn definitions_marks_and_payloads_are_read_back() {
    let mut recording = Recording::new();
    let module = Module { path: "/bin/app".to_owned(), build_id: vec![1, 2] };
    let native = Frame::Native { module: recording.writer.define_module(module.clone()).unwrap(), return_offset: 9 };
    let interpreted = Frame::Interpreted { function: "main".to_owned(), file: "app.py".to_owned(), line: 3 };
    // Longer than the writer's window.
    let site = Site { function: "x".repeat(3 << 20), frames: [native, interpreted].into() };
    recording.writer.define_site(site.clone()).unwrap();
    let communicator =
        Communicator { id: CommId(7), local: [1, 0].map(Rank).into_iter().collect(), remote: Ranks::default() };
    recording.writer.define_communicator(communicator.clone()).unwrap();
    let mark = Mark::Begin(recording.writer.define_name("sweep".to_owned()).unwrap());
    recording.call(0, receive(0), message(1));
    let mut sums = racetrace_trace::FloatSums::new(racetrace_trace::FloatFormat::Double);
    [1.5, -1e-3, f64::NAN].iter().for_each(|number| sums.extend(&number.to_le_bytes()));
    let payload = Payload { request: None, received: true, hash: 5, sums: Some(sums.into()) };
    recording.writer.payload(ThreadId(0), payload.clone()).unwrap();
    recording.writer.mark(ThreadId(2), mark, Nanos(777)).unwrap();
    let path = recording.folder.path().join("trace");
    assert_eq!(read_header(&path).unwrap().host, "node");

    let trace = read(&path).unwrap();
    assert!(trace.sites[1] == site);
    assert_eq!(
        (trace.modules, trace.communicators, trace.names),
        (vec![module], vec![communicator], vec!["sweep".to_owned()])
    );
    assert_eq!(trace.payloads, [(0, payload)]);
    assert_eq!(trace.marks, [TimedMark { mark, thread: ThreadId(2), time: Nanos(777), events_before: 1 }]);
}

#[test]
fn a_list_of_ranks_keeps_its_order_and_a_regular_one_stays_small() {
    let ranks = [5, 3, 1, 0, 9, 10, 11, 4].map(Rank);
    let list: Ranks = ranks.into_iter().collect();
    assert!(list.iter().eq(ranks));
    for rank in (0..13).map(Rank) {
        assert_eq!(list.position(rank), ranks.iter().position(|&listed| listed == rank));
    }
    let even: Ranks = (0..100_000).map(|rank| Rank(2 * rank)).collect();
    assert!(bincode::encode_to_vec(even, bincode::config::standard()).unwrap().len() < 10);
}
