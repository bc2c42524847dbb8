//! One MPI job: each rank's operations, with sends matched to receives and collectives to each other.

mod arrays;
mod channels;
mod collectives;
mod consistency;
mod operations;
mod polls;
mod process;
mod requests;
mod run;
mod vertices;

pub use arrays::with_array;
pub use channels::{Channel, Channels};
pub use collectives::{Contributors, Group, Instance};
pub use consistency::Unpaired;
pub use operations::{Act, Op, Part, Phase, Receive, ReceiveKind, Send, Span, VertexKind};
pub use polls::Poll;
pub use process::Process;
pub use requests::pattern_of;
pub use run::Run;

use crate::{ReceiveId, SendId, StackId};
use collectives::Series;
use racetrace_trace::Rank;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::ops::Index;

pub struct Job {
    pub name: String,
    /// By rank. A rank whose trace is missing has no events.
    pub processes: Vec<Process>,
    series: Vec<Series>,
    /// The call stacks at which a poll was [given up](Poll::GivenUp).
    giving_up: FxHashSet<StackId>,
}

/// A send and the receive that took it.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub sender: &'a Process,
    pub send: SendId,
    pub receiver: &'a Process,
    pub receive: ReceiveId,
}

impl Job {
    pub(crate) fn new(name: String, mut processes: Vec<Process>) -> Self {
        let partners: Vec<_> = processes.par_iter().with_max_len(1).map(|it| find_partners(it, &processes)).collect();
        processes.par_iter_mut().zip(partners).for_each(|(process, (receives, sends))| {
            process.sends.iter_mut().zip(receives).for_each(|(send, receive)| send.receive = receive);
            process.receives.iter_mut().zip(sends).for_each(|(receive, send)| receive.send = send);
        });
        let series = collectives::join(&mut processes);
        Self { name, processes, series, giving_up: FxHashSet::default() }
    }

    /// The matched pairs, by sender and then in the order of sending.
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.processes.iter().flat_map(move |sender| {
            sender.send_ids().filter_map(move |send| {
                let (receiver, receive) = self.matched_receive(sender, send)?;
                receiver.has_received(&receiver[receive]).then_some(Message { sender, send, receiver, receive })
            })
        })
    }

    /// The receive that a send is paired with. It may never have completed.
    #[inline]
    pub fn matched_receive(&self, sender: &Process, send: SendId) -> Option<(&Process, ReceiveId)> {
        let receive = sender[send].receive?;
        Some((&self[sender.outlets[sender[send].channel].peer], receive))
    }

    /// The send that a receive took or a probe found.
    #[inline]
    pub fn matched_send(&self, receiver: &Process, receive: ReceiveId) -> Option<(&Process, SendId)> {
        let send = receiver[receive].send?;
        Some((&self[receiver.inlets[receiver[receive].channel?].peer], send))
    }
}

impl Index<Rank> for Job {
    type Output = Process;

    #[inline]
    fn index(&self, rank: Rank) -> &Process {
        &self.processes[rank.index()]
    }
}

/// On one channel, the k-th send matches the k-th receive posted.
fn find_partners(process: &Process, all: &[Process]) -> (Vec<Option<ReceiveId>>, Vec<Option<SendId>>) {
    let other_end = |channel: &Channel| Some((all.get(channel.peer.index())?, channel.seen_from_peer(process.rank())));
    let receives = |channel| other_end(channel).map_or(&[][..], |(peer, channel)| peer.inlets.on(&channel));
    let sends = |channel| other_end(channel).map_or(&[][..], |(peer, channel)| peer.outlets.on(&channel));
    let receives: Vec<&[ReceiveId]> = process.outlets.all().iter().map(receives).collect();
    let sends: Vec<&[SendId]> = process.inlets.all().iter().map(sends).collect();
    let matched_receive =
        |send: &Send| receives[send.channel.index()].get(send.ordinal as usize).filter(|_| !send.void).copied();
    let matched_send = |receive: &Receive| sends[receive.channel?.index()].get(receive.ordinal as usize).copied();
    (process.sends.iter().map(matched_receive).collect(), process.receives.iter().map(matched_send).collect())
}
