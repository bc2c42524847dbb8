//! Writes runs that never happened, through the real writer, for tests and benchmarks.
//!
//! It panics when it cannot write.

mod windows;

use racetrace_trace::{
    Call, Collective, CollectiveKind, CommId, Communicator, Completion, DataArguments, Envelope, Form, Frame, Header,
    Mark, NameId, Nanos, Operation, Outcome, Outgoing, Pattern, Quorum, Rank, RequestId, Requests, SendMode, Sender,
    Site, SiteId, Status, Tag, ThreadId, TraceName, Writer,
};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;
use std::fs;
use std::path::Path;

/// Writes a run into `folder`. Each rank enters MPI_Init at time 0, does what `program` says, and
/// finalizes unless it was [cut](Script::cut).
pub fn write_run(folder: &Path, ranks: u32, program: impl Fn(u32, &mut Script)) {
    fs::create_dir_all(folder).unwrap();
    let mut exit = json!({ "code": 0 });
    for rank in 0..ranks {
        let header = Header { rank: Rank(rank), world_size: ranks, ..Header::default() };
        let mut script = Script::create(folder, "1", header);
        program(rank, &mut script);
        if !script.finish() {
            exit = json!("timed-out");
        }
    }
    write_manifest(folder, &json!({ "exit": exit }));
}

/// Rounds of a gather on rank 0, with a barrier after each. In round `turn` it takes the message of `early` first.
pub fn racing_gather(ranks: u32, rounds: u32, turn: u32, early: u32) -> impl Fn(u32, &mut Script) {
    move |rank, script| {
        script.duration = Nanos(2_000);
        for round in 0..rounds {
            let first = if round == turn { early } else { 1 };
            let senders = [first].into_iter().chain((1..ranks).filter(|&from| from != first));
            match rank {
                0 => senders.for_each(|from| script.at(10).recv_any(from, 0)),
                _ => script.at(20).send(0, 0),
            }
            script.at(30).barrier();
        }
    }
}

/// Takes the analyzer's `Manifest`, which this crate cannot name because the analyzer's unit tests depend on it.
pub fn write_manifest(folder: &Path, manifest: &impl Serialize) {
    let mut manifest = json!(manifest);
    manifest["format"] = json!(2);
    fs::write(folder.join("manifest.json"), manifest.to_string()).unwrap();
}

/// One rank's calls. The public fields apply to all calls that follow.
pub struct Script {
    pub comm: CommId,
    pub bytes: u64,
    pub data: DataArguments,
    pub thread: ThreadId,
    /// When the next call is entered.
    pub clock: Nanos,
    /// How long a call takes.
    pub duration: Nanos,
    line: u32,
    is_cut: bool,
    writer: Writer,
    sites: FxHashMap<(&'static str, u32), SiteId>,
    requests: u32,
    free_requests: Vec<RequestId>,
    accesses: u32,
    /// The name of the type in the window.
    integer: NameId,
}

impl Script {
    pub fn create(folder: &Path, job: &str, header: Header) -> Self {
        Self::starting_at(folder, job, header, Nanos(0))
    }

    /// A rank that leaves MPI_Init at `start`.
    pub fn starting_at(folder: &Path, job: &str, header: Header, start: Nanos) -> Self {
        let name = TraceName { job: job.to_owned(), rank: header.rank };
        let mut script = Self {
            comm: CommId::WORLD,
            bytes: 8,
            data: DataArguments::default(),
            thread: ThreadId(0),
            clock: Nanos(0),
            duration: start,
            line: 0,
            is_cut: false,
            writer: Writer::create(&folder.join(name.to_string()), header).unwrap(),
            sites: FxHashMap::default(),
            requests: 0,
            free_requests: Vec::new(),
            accesses: 0,
            integer: NameId(0),
        };
        script.call("MPI_Init", Operation::Init, Outcome::Done);
        script.duration = Nanos(0);
        script
    }

    /// Finalizes unless the rank was cut, and tells whether it did.
    pub fn finish(mut self) -> bool {
        if self.is_cut {
            return false;
        }
        (self.thread, self.line) = (ThreadId(0), 0);
        self.call("MPI_Finalize", Operation::Finalize, Outcome::Done);
        self.writer.finish().unwrap();
        true
    }

    /// The calls that follow are on this line of `app.c`.
    pub fn at(&mut self, line: u32) -> &mut Self {
        self.line = line;
        self
    }

    pub fn call(&mut self, function: &'static str, operation: Operation, outcome: Outcome) {
        self.enter(function, operation);
        self.clock.0 += self.duration.0;
        self.writer.exit(self.thread, &outcome, self.clock).unwrap();
    }

    /// The rank is killed between calls.
    pub fn cut(&mut self) {
        self.is_cut = true;
    }

    /// The rank is killed inside this call.
    pub fn hang(&mut self, function: &'static str, operation: Operation) {
        self.enter(function, operation);
        self.cut();
    }

    pub fn mark(&mut self, mark: Mark) {
        self.writer.mark(self.thread, mark, self.clock).unwrap();
    }

    pub fn name(&mut self, name: &str) -> NameId {
        self.writer.define_name(name.to_owned()).unwrap()
    }

    /// Defines a communicator, and uses it from here on.
    pub fn join(&mut self, id: CommId, members: impl IntoIterator<Item = u32>) {
        let local = members.into_iter().map(Rank).collect();
        self.writer.define_communicator(Communicator { id, local, remote: Default::default() }).unwrap();
        self.comm = id;
    }

    pub fn writer(&mut self) -> &mut Writer {
        &mut self.writer
    }

    pub fn request(&mut self) -> RequestId {
        self.free_requests.pop().unwrap_or_else(|| {
            self.requests += 1;
            RequestId(self.requests - 1)
        })
    }

    pub fn outgoing(&self, to: u32, tag: u32, mode: SendMode) -> Outgoing {
        Outgoing { comm: self.comm, to: Some(Rank(to)), tag: Tag(tag), bytes: self.bytes, mode }
    }

    /// `None` is a wildcard.
    pub fn pattern(&self, from: Option<u32>, tag: Option<u32>) -> Pattern {
        Pattern { comm: self.comm, from: from.map_or(Sender::Any, |from| Sender::Rank(Rank(from))), tag: tag.map(Tag) }
    }

    pub fn envelope(&self, from: u32, tag: u32) -> Envelope {
        Envelope { from: Rank(from), tag: Tag(tag), bytes: self.bytes }
    }

    pub fn message(&self, from: u32, tag: u32) -> Status {
        Status::Message(self.envelope(from, tag))
    }

    pub fn send(&mut self, to: u32, tag: u32) {
        let send = self.outgoing(to, tag, SendMode::Standard);
        self.call("MPI_Send", Operation::Send { send, form: Form::Blocking }, Outcome::Done);
    }

    pub fn ssend(&mut self, to: u32, tag: u32) {
        let send = self.outgoing(to, tag, SendMode::Synchronous);
        self.call("MPI_Ssend", Operation::Send { send, form: Form::Blocking }, Outcome::Done);
    }

    pub fn isend(&mut self, to: u32, tag: u32) -> RequestId {
        let (send, request) = (self.outgoing(to, tag, SendMode::Standard), self.request());
        self.call("MPI_Isend", Operation::Send { send, form: Form::Nonblocking(request) }, Outcome::Done);
        request
    }

    pub fn recv(&mut self, from: u32, tag: u32) {
        self.recv_by(self.pattern(Some(from), Some(tag)), from, tag);
    }

    /// Receives from any source, and gets the message of `from`.
    pub fn recv_any(&mut self, from: u32, tag: u32) {
        self.recv_by(self.pattern(None, Some(tag)), from, tag);
    }

    pub fn recv_by(&mut self, pattern: Pattern, from: u32, tag: u32) {
        let outcome = Outcome::Message(self.envelope(from, tag));
        self.call("MPI_Recv", Operation::Receive { pattern, form: Form::Blocking }, outcome);
    }

    pub fn irecv(&mut self, from: Option<u32>, tag: Option<u32>) -> RequestId {
        let (pattern, request) = (self.pattern(from, tag), self.request());
        self.call("MPI_Irecv", Operation::Receive { pattern, form: Form::Nonblocking(request) }, Outcome::Done);
        request
    }

    /// `found` is the sender and tag, or `None` if the probe fails.
    pub fn iprobe(&mut self, from: Option<u32>, tag: Option<u32>, found: Option<(u32, u32)>) {
        let outcome = found.map_or(Outcome::NotYet, |(from, tag)| Outcome::Message(self.envelope(from, tag)));
        self.call(
            "MPI_Iprobe",
            Operation::Probe { pattern: self.pattern(from, tag), blocking: false, claim: None },
            outcome,
        );
    }

    pub fn wait(&mut self, request: RequestId, status: Status) {
        self.complete("MPI_Wait", &[Some(request)], &[(0, status)]);
    }

    /// `None` if the test fails.
    pub fn test(&mut self, request: RequestId, status: Option<Status>) {
        self.complete("MPI_Test", &[Some(request)], status.map(|status| (0, status)).as_slice());
    }

    pub fn cancel(&mut self, request: RequestId) {
        self.call("MPI_Cancel", Operation::Cancel { request }, Outcome::Done);
    }

    /// Any call of the Wait and Test families, with the places that it completes. With none, it fails.
    pub fn complete(&mut self, function: &'static str, array: &[Option<RequestId>], completed: &[(u32, Status)]) {
        let quorum = match &function["MPI_Wait".len()..] {
            "any" => Quorum::Any,
            "some" => Quorum::Some,
            _ => Quorum::All,
        };
        let completion = |&(index, status)| Completion { index, request: array[index as usize].unwrap(), status };
        let completions: Vec<Completion> = completed.iter().map(completion).collect();
        self.free_requests.extend(completions.iter().rev().map(|completion| completion.request));
        let (blocking, requests) = (function.starts_with("MPI_Wait"), Requests::Listed(array.to_vec()));
        let outcome = if completions.is_empty() { Outcome::NotYet } else { Outcome::Completed(completions) };
        self.call(function, Operation::Complete { quorum, blocking, requests }, outcome);
    }

    pub fn barrier(&mut self) {
        self.collective("MPI_Barrier", CollectiveKind::Barrier, None);
    }

    pub fn collective(&mut self, function: &'static str, kind: CollectiveKind, root: Option<u32>) {
        let bytes = if kind == CollectiveKind::Barrier { 0 } else { self.bytes };
        let collective = Collective { kind, comm: self.comm, root: root.map(Rank), bytes, hears_only: None };
        self.call(function, Operation::Collective { collective, form: Form::Blocking }, Outcome::Done);
    }

    fn enter(&mut self, function: &'static str, operation: Operation) {
        let site = *self.sites.entry((function, self.line)).or_insert_with(|| {
            let frame = Frame::Interpreted { function: "main".to_owned(), file: "app.c".to_owned(), line: self.line };
            self.writer.define_site(Site { function: function.to_owned(), frames: [frame].into() }).unwrap()
        });
        self.writer.enter(self.thread, &Call { site, operation, data: self.data.clone() }, self.clock).unwrap();
    }
}
