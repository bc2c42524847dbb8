//! One MPI job: the operations of its ranks, and how they are matched.

use super::messages::Matching;
use super::process::Process;
use super::series::{self, Series};
use super::windows::Windows;
use crate::{ReceiveId, SendId, StackId};
use racetrace_trace::Rank;
use rustc_hash::FxHashSet;
use std::ops::Index;
use std::sync::Arc;

/// A clone shares the operations, and can be given another `matching`.
#[derive(Clone)]
pub struct Job {
    pub name: String,
    /// By rank. A rank whose trace is missing has no events.
    pub processes: Arc<[Process]>,
    pub matching: Matching,
    pub windows: Arc<Windows>,
    pub(super) series: Arc<[Series]>,
    /// The call stacks at which a poll was given up.
    pub(super) giving_up: FxHashSet<StackId>,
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
    pub(super) fn new(name: String, mut processes: Vec<Process>) -> Self {
        let (matching, series): (_, Arc<[Series]>) =
            (Matching::recorded(&processes), series::join(&mut processes).into());
        super::threads::find_unordered_senders(&mut processes);
        let windows = Arc::new(Windows::of(&mut processes, &series));
        Self { name, processes: processes.into(), matching, windows, series, giving_up: FxHashSet::default() }
    }

    pub(super) fn processes_mut(&mut self) -> &mut [Process] {
        Arc::get_mut(&mut self.processes).expect("a job is not shared until it is loaded")
    }

    /// The matched pairs, by sender and then in the order of sending.
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.processes.iter().flat_map(|sender| self.messages_of(sender))
    }

    pub fn messages_of<'a>(&'a self, sender: &'a Process) -> impl Iterator<Item = Message<'a>> {
        sender.send_ids().filter_map(move |send| {
            let (receiver, receive) = self.matched_receive(sender, send)?;
            self.has_received(receiver, receive).then_some(Message { sender, send, receiver, receive })
        })
    }

    pub fn message_count(&self) -> usize {
        self.processes.iter().map(|it| it.receive_ids().filter(|&receive| self.has_received(it, receive)).count()).sum()
    }

    /// A rank that finalized has had the messages of the requests that it freed.
    #[inline]
    fn has_received(&self, receiver: &Process, receive: ReceiveId) -> bool {
        let has_ended = receiver[receive].span.end.is_some() || receiver.has_finished();
        has_ended && receiver[receive].takes() && self.matching.send_of(receiver.rank(), receive).is_some()
    }

    /// The receive that a send is paired with. It may never have completed.
    #[inline(always)]
    pub fn matched_receive(&self, sender: &Process, send: SendId) -> Option<(&Process, ReceiveId)> {
        let receive = self.matching.receives_of(sender.rank())[send.index()]?;
        Some((&self[sender.outlets[sender[send].channel].peer], receive))
    }

    /// The send that a receive took or a probe found.
    #[inline]
    pub fn matched_send(&self, receiver: &Process, receive: ReceiveId) -> Option<(&Process, SendId)> {
        self.matching.send_of(receiver.rank(), receive).map(|(sender, send)| (&self[sender], send))
    }

    /// A rank's messages that no receive is known to have taken.
    pub fn unmatched_sends<'a>(&'a self, sender: &'a Process) -> impl Iterator<Item = SendId> {
        let receives = self.matching.receives_of(sender.rank());
        sender.send_ids().filter(move |&send| receives[send.index()].is_none() && !sender[send].void)
    }
}

impl Index<Rank> for Job {
    type Output = Process;

    #[inline]
    fn index(&self, rank: Rank) -> &Process {
        &self.processes[rank.index()]
    }
}
