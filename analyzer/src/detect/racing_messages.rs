//! The messages of a run that take part in a race.

use super::AnalyzedRun;
use super::races::{Alternative, Race};
use crate::SendId;
use crate::graph::Lane;
use crate::matching::{Job, Op, Process};
use racetrace_trace::Rank;

pub struct RacingMessages<'a> {
    analyzed: &'a AnalyzedRun,
    /// By job, rank and send.
    sends: Vec<Vec<Vec<bool>>>,
}

impl<'a> RacingMessages<'a> {
    pub fn of(analyzed: &'a AnalyzedRun) -> Self {
        let of_job = |(job, ranks): (&Job, &Vec<Vec<Race>>)| {
            let mut sends = Vec::from_iter(job.processes.iter().map(|it| vec![false; it.sends.len()]));
            for (process, races) in job.processes.iter().zip(ranks) {
                let messages = races.iter().flat_map(|race| messages_of(job, process, race));
                messages.for_each(|(rank, send)| sends[rank.index()][send.index()] = true);
            }
            sends
        };
        let sends = analyzed.run.jobs.iter().zip(&analyzed.races).map(of_job).collect();
        Self { analyzed, sends }
    }

    /// Whether the lane's send or receive is an end of one.
    pub fn include(&self, lane: &Lane, op: Op) -> bool {
        let job = &self.analyzed.run[lane.job];
        message_of(job, &job[lane.rank], op)
            .is_some_and(|(rank, send)| self.sends[lane.job.index()][rank.index()][send.index()])
    }
}

/// What the race's call got, and what it could have got.
fn messages_of<'a>(job: &'a Job, process: &'a Process, race: &Race) -> impl Iterator<Item = (Rank, SendId)> + use<'a> {
    let completed = if race.receive.is_some() { &[] } else { process.acts(race.call) };
    let got = race.receive.map(Op::Receive).into_iter().chain(completed.iter().map(|act| act.op()));
    let rival = match race.alternative {
        Alternative::Message { from, send } => Some((from, send)),
        Alternative::Request { op, .. } => message_of(job, process, op),
        Alternative::Nothing | Alternative::Swap(_) | Alternative::Neighbours | Alternative::Places => None,
    };
    got.filter_map(move |op| message_of(job, process, op)).chain(rival)
}

fn message_of(job: &Job, process: &Process, op: Op) -> Option<(Rank, SendId)> {
    match op {
        Op::Send(send) => Some((process.rank(), send)),
        Op::Receive(receive) => job.matched_send(process, receive).map(|(sender, send)| (sender.rank(), send)),
        Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => None,
    }
}
