//! One run's payload hashes, each under a name that it has in every run.

use crate::EventId;
use crate::causality::{Node, Point};
use crate::digest::Digest;
use crate::matching::{Channel, HashedOp, Op, Process, Run};
use racetrace_trace::{FloatSums, JobId, Rank};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

/// Names what a rank sent or received in the k-th message of a channel, or in the k-th collective
/// of a communicator. The order of events on different channels does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Datum(u64);

#[derive(Clone, Copy)]
pub(super) struct Hashed {
    pub job: JobId,
    pub rank: Rank,
    pub op: Op,
    pub received: bool,
    /// The call that posted what was sent, or that completed what was received.
    pub event: EventId,
    pub hash: u64,
    /// A position in the trace's payloads.
    position: u32,
}

impl Hashed {
    pub fn process<'a>(&self, run: &'a Run) -> &'a Process {
        &run[self.job][self.rank]
    }

    pub fn sums<'a>(&self, run: &'a Run) -> Option<&'a FloatSums> {
        self.process(run).trace.payloads[self.position as usize].1.sums.as_deref()
    }

    pub fn node(&self) -> Node {
        Node { rank: self.rank, point: if self.received { Point::Exit(self.event) } else { Point::Enter(self.event) } }
    }
}

pub(super) fn of(run: &Run) -> impl Iterator<Item = (Datum, Hashed)> {
    let processes =
        run.jobs.iter().zip(JobId::all()).flat_map(|(job, number)| job.processes.iter().map(move |it| (number, it)));
    processes.flat_map(|(job, process)| {
        of_process(job, process).into_iter().filter_map(move |hashed| Some((name(process, &hashed)?, hashed)))
    })
}

/// How many of a run's operations moved data that the recorder could not read.
pub(crate) fn unhashed(run: &Run) -> usize {
    let in_process = |process: &Process| {
        let hashed: FxHashSet<Op> = of_process(JobId(0), process).into_iter().map(|hashed| hashed.op).collect();
        let sends = process.send_ids().filter(|&id| !process[id].void).map(Op::Send);
        let receives = process.receive_ids().filter(|&id| process[id].is_delivered()).map(Op::Receive);
        let parts = process.part_ids().filter(|&id| process.collective(id).bytes > 0).map(Op::Part);
        sends.chain(receives).chain(parts).filter(|op| process.span(*op).end.is_some() && !hashed.contains(op)).count()
    };
    run.processes().map(in_process).sum()
}

fn of_process(job: JobId, process: &Process) -> Vec<Hashed> {
    let hashed = |HashedOp { op, received, event, position }| {
        let hash = process.trace.payloads[position as usize].1.hash;
        Hashed { job, rank: process.rank(), op, received, event, hash, position }
    };
    process.hashed_ops().into_iter().map(hashed).collect()
}

/// `None` for a message that went nowhere, or whose place on its channel is unknown.
fn name(process: &Process, hashed: &Hashed) -> Option<Datum> {
    let start = Digest::default().with(hashed.job.0).with(hashed.rank.0).with(hashed.received);
    let message = |Channel { comm, peer, tag, partition }, ordinal: u32| {
        Datum(start.with(comm.0).with(peer.0).with(tag.0).with(partition).with(ordinal).0)
    };
    match hashed.op {
        Op::Send(id) if !process[id].void => Some(message(process.outlets[process[id].channel], process[id].ordinal)),
        Op::Receive(id) if process.uncertain_from.is_none_or(|from| hashed.event < from) => {
            Some(message(process.inlets[process[id].channel?], process[id].ordinal))
        }
        Op::Part(id) => {
            let series = start.with(process.collective(id).comm.0).with(process.persistent_number(id));
            Some(Datum(series.with(process[id].ordinal).0))
        }
        Op::Send(_) | Op::Receive(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => None,
    }
}
