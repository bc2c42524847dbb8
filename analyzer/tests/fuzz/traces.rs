//! Runs that go through the real writer, and so pass its checksums, but that no MPI would give.

use crate::{Dice, analyze_anyhow, for_seeds};
use racetrace_analyzer::Error;
use racetrace_analyzer::store::find_runs;
use racetrace_analyzer::timing::Timing;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::CollectiveKind::*;
use racetrace_trace::*;
use std::fs;
use std::path::Path;

const KINDS: [CollectiveKind; 8] = [Barrier, Barrier, Broadcast, Reduce, Allreduce, Scan, Gather, NeighborAlltoall];

/// Mostly small, so that things refer to each other.
fn number(dice: &mut Dice, limit: u32) -> u32 {
    if dice.one_in(60) { dice.pick(&[limit, 1000, u32::MAX]) } else { dice.below(limit as usize) as u32 }
}

struct Nonsense<'a> {
    dice: &'a mut Dice,
    ranks: u32,
}

impl Nonsense<'_> {
    fn rank(&mut self) -> Rank {
        Rank(number(self.dice, self.ranks))
    }

    fn request(&mut self) -> RequestId {
        RequestId(number(self.dice, 4))
    }

    fn maybe<T>(&mut self, make: impl Fn(&mut Self) -> T) -> Option<T> {
        (!self.dice.one_in(4)).then(|| make(self))
    }

    fn several<T>(&mut self, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.dice.below(4)).map(|_| make(self)).collect()
    }

    fn envelope(&mut self) -> Envelope {
        Envelope { from: self.rank(), tag: Tag(number(self.dice, 2)), bytes: self.dice.pick(&[0, 8, 8, 8, u64::MAX]) }
    }

    fn operation(&mut self) -> Operation {
        let (request, Envelope { from, tag, bytes }) = (self.request(), self.envelope());
        let (comm, blocking) = (CommId(self.dice.pick(&[0, 0, 0, 1, 2])), self.dice.one_in(2));
        let started = [Form::Nonblocking, Form::Nonblocking, Form::Persistent, Form::Partitioned];
        let form = if self.dice.one_in(3) { Form::Blocking } else { self.dice.pick(&started)(request) };
        let mode = self.dice.pick(&[SendMode::Standard, SendMode::Synchronous]);
        let send = Outgoing { comm, to: self.maybe(Self::rank), tag, bytes, mode };
        let from = self.dice.pick(&[Sender::Any, Sender::Any, Sender::Rank(from), Sender::Nobody]);
        let pattern = Pattern { comm, from, tag: self.maybe(|_| tag) };
        let quorum = self.dice.pick(&[Quorum::All, Quorum::Any, Quorum::Some]);
        let requests = match self.dice.one_in(4) {
            true => Requests::Edited(self.several(|it| (number(it.dice, 3), it.maybe(Self::request)))),
            false => Requests::Listed(self.several(|it| it.maybe(Self::request))),
        };
        let hears_only = self.dice.one_in(4).then(|| self.several(Self::rank).into_iter().collect());
        let collective =
            Collective { kind: self.dice.pick(&KINDS), comm, root: self.maybe(Self::rank), bytes, hears_only };
        let kind = self.dice.pick(&[IoKind::Open, IoKind::Read, IoKind::Write]);
        let io = Io { kind, path: NameId(0), collective: self.maybe(|_| comm), bytes, contiguous: blocking };
        match self.dice.below(21) {
            0..=2 => Operation::Send { send, form },
            3..=5 => Operation::Receive { pattern, form },
            6 => Operation::SendReceive { send, pattern, form },
            7 | 8 => Operation::Probe { pattern, blocking, claim: self.maybe(Self::request) },
            9 => Operation::ReceiveClaimed { claim: self.maybe(Self::request), form },
            10 => Operation::Start { requests: self.several(Self::request) },
            11..=13 => Operation::Complete { quorum, blocking, requests },
            14 => Operation::Peek { quorum, requests },
            15 => Operation::Cancel { request },
            16 => Operation::Free { request },
            17 | 18 => Operation::Collective { collective, form },
            19 => Operation::Io { io, form },
            _ => self.dice.pick(&[Operation::Init, Operation::Finalize, Operation::Local, Operation::Unmodelled]),
        }
    }

    fn outcome(&mut self, operation: &Operation) -> Outcome {
        let completions = self.several(|it| {
            let message = Status::Message(it.envelope());
            let status = it.dice.pick(&[Status::Done, message, message, message, Status::Cancelled, Status::Error]);
            Completion { index: number(it.dice, 3), request: it.request(), status }
        });
        let message = Outcome::Message(self.envelope());
        match operation {
            _ if self.dice.one_in(4) => self.dice.pick(&[
                Outcome::Done,
                Outcome::NotYet,
                Outcome::Error,
                message,
                Outcome::Completed(completions),
            ]),
            Operation::Complete { .. } | Operation::Peek { .. } => Outcome::Completed(completions),
            Operation::Receive { .. } | Operation::SendReceive { .. } | Operation::Probe { .. } => message,
            _ => Outcome::Done,
        }
    }

    fn act(&mut self, script: &mut Script) {
        match self.dice.below(24) {
            0 => script.thread = ThreadId(self.dice.below(3) as u32),
            1 => script.join(CommId(self.dice.pick(&[0, 1, 1, 2])), self.several(|it| it.rank().0)),
            2 => script.clock.0 = script.clock.0.saturating_add(1 << self.dice.pick(&[10, 20, 27, 57])),
            3 => {
                let payload =
                    Payload { request: self.maybe(Self::request), received: self.dice.one_in(2), hash: self.dice.0 };
                let thread = script.thread;
                script.writer().payload(thread, payload).unwrap();
            }
            _ => {
                let operation = self.operation();
                let outcome = self.outcome(&operation);
                let function = self.dice.pick(&["MPI_Waitany", "MPI_Recv", "MPI_Test"]);
                script.at(self.dice.below(3) as u32).call(function, operation, outcome);
            }
        }
    }
}

/// One rank's share of a step that all ranks draw alike: a message, a collective, a mark, or nonsense.
fn step(
    mut dice: Dice,
    rank: u32,
    ranks: u32,
    nonsense: usize,
    script: &mut Script,
    open: &mut Vec<(RequestId, Status)>,
) {
    let [from, to, tag] = [ranks, ranks, 2].map(|limit| dice.below(limit as usize) as u32);
    let (source, posts) = (dice.pick(&[None, Some(from)]), dice.one_in(2));
    script.duration.0 = dice.below(1000) as u64;
    match dice.below(10) {
        _ if dice.below(100) < nonsense => {
            if rank == to {
                Nonsense { dice: &mut dice, ranks }.act(script);
            }
        }
        0 => script.collective("MPI_Allreduce", dice.pick(&KINDS), Some(from)),
        1 => script.mark(dice.pick(&[Mark::Begin(NameId(0)), Mark::Begin(NameId(1)), Mark::End, Mark::Step(1)])),
        2 | 3 if !open.is_empty() => {
            let (array, place) = (open.iter().map(|it| Some(it.0)).collect::<Vec<_>>(), dice.below(open.len()));
            let function = dice.pick(&["MPI_Waitany", "MPI_Testany", "MPI_Waitsome"]);
            script.at(4).complete(function, &array, &[(place as u32, open.remove(place).1)]);
        }
        2 | 3 => {}
        _ => {
            match dice.below(3) {
                _ if rank != from => {}
                0 => script.at(5).ssend(to, tag),
                1 => open.push((script.at(6).isend(to, tag), Status::Done)),
                _ => script.at(7).send(to, tag),
            }
            if rank == to && posts {
                open.push((script.at(8).irecv(source, Some(tag)), script.message(from, tag)));
            } else if rank == to {
                let pattern = script.pattern(source, None);
                script.at(9).recv_by(pattern, from, tag);
            }
        }
    }
}

/// Three runs of one random program. Each may have steps swapped or left out, and may be cut short.
fn write_runs(dice: &mut Dice, folder: &Path) {
    let (ranks, nonsense) = (1 + dice.below(4) as u32, dice.pick(&[0, 5, 30, 100]));
    let program = dice.several(60, |dice| Dice(dice.below(1 << 30) as u64));
    for run in 0..3 {
        let mut steps = program.clone();
        for _ in 0..dice.below(3).min(steps.len().saturating_sub(2)) {
            let at = dice.below(steps.len() - 1);
            if dice.one_in(3) {
                steps.remove(at);
            } else {
                steps.swap(at, at + 1);
            }
        }
        let is_cut = dice.one_in(3);
        let ends: Vec<usize> =
            (0..ranks).map(|_| if is_cut { dice.below(steps.len() + 1) } else { steps.len() }).collect();
        write_run(&folder.join(format!("run{run}")), ranks, |rank, script| {
            let (mut open, (done, rest)) = (Vec::new(), steps.split_at(ends[rank as usize]));
            ["a", "b"].into_iter().for_each(|name| _ = script.name(name));
            done.iter().for_each(|dice| step(dice.clone(), rank, ranks, nonsense, script, &mut open));
            if let Some(mut dice) = rest.first().cloned() {
                script.hang("MPI_Wait", Nonsense { dice: &mut dice, ranks }.operation());
            }
        });
    }
}

/// Changes bytes of a trace's first block, and gives it the checksum that they now have.
fn mangle(dice: &mut Dice, path: &Path) {
    const FIRST_BLOCK: usize = 536;
    let mut bytes = fs::read(path).unwrap();
    let (heading, rest) = bytes[FIRST_BLOCK..].split_at_mut(8);
    let items = &mut rest[..u32::from_le_bytes(*heading.first_chunk().unwrap()) as usize];
    for _ in 0..=dice.below(2) {
        let limit = dice.pick(&[4, 4, 24, 256]);
        items[dice.below(items.len())] = dice.below(limit) as u8;
    }
    let checksum = items.iter().fold(0x811c_9dc5_u32, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    heading[4..].copy_from_slice(&checksum.to_le_bytes());
    fs::write(path, bytes).unwrap();
}

fn analyze_and_time(dice: &mut Dice, folder: &Path) {
    match analyze_anyhow(dice, folder) {
        Ok(analysis) => assert_eq!(analysis.runs.len(), 3),
        Err(Error::TooManySlices { .. }) => {}
        Err(error) => return assert!(matches!(error, Error::TooManyRanks { .. }), "{error}"),
    }
    assert!(Timing::of(&find_runs(folder).unwrap(), &|_, _| {}).is_ok());
}

#[test]
fn runs_of_random_calls_are_analysed() {
    for_seeds(60, |dice, folder| {
        write_runs(dice, folder);
        analyze_and_time(dice, folder);
    });
}

#[test]
fn traces_with_changed_bytes_under_a_right_checksum_are_analysed() {
    for_seeds(30, |dice, folder| {
        write_runs(dice, folder);
        for run in find_runs(folder).unwrap().iter().skip(dice.below(3)) {
            let path = run.trace_path(&dice.pick(&run.traces));
            mangle(dice, &path);
        }
        analyze_and_time(dice, folder);
    });
}
