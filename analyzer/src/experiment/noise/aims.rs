//! For a race of one run: which sends to hold, and for how long, so that its rival comes first.

use super::{Hold, LONGEST_HOLD, MOST_HOLDS};
use crate::causality::{HappensBefore, Node, Search};
use crate::detect::races::{Alternative, Race};
use crate::digest::Digest;
use crate::matching::{Job, Op, Process};
use crate::{EventId, ReceiveId, SendId};
use std::time::Duration;

/// Covers the spread of the ranks' exits from MPI_Init, which stand in for a common clock, and a
/// time slice of a busy machine.
const MARGIN: Duration = Duration::from_millis(10);
/// A hold is this much longer than the rival was behind.
const SLACK: f64 = 1.5;
/// How many of a rank's receives are searched for the messages that beat a rival.
const MOST_RECEIVES: usize = 4 * MOST_HOLDS;

/// A send, with its rank.
type Sent<'a> = (&'a Process, SendId);

pub(super) struct Aimer<'a> {
    job: &'a Job,
    search: Search<'a>,
}

impl<'a> Aimer<'a> {
    pub fn new(job: &'a Job, order: &'a HappensBefore) -> Self {
        Self { job, search: Search::new(job, order) }
    }

    /// The send that the race's other answer takes. `None` if that is no message.
    pub fn rival(&self, process: &'a Process, race: &Race) -> Option<Sent<'a>> {
        match race.alternative {
            Alternative::Message { from, send } => Some((&self.job[from], send)),
            Alternative::Request { op: Op::Receive(receive), .. } => self.job.matched_send(process, receive),
            _ => None,
        }
    }

    /// `None` if no hold can help, or one would be too long.
    pub fn holds(&mut self, process: &'a Process, race: &Race) -> Option<Vec<Hold>> {
        let rival = self.rival(process, race);
        if rival.is_none() && race.alternative != Alternative::Nothing {
            return None;
        }
        let receives = answered_by(process, race);
        let winners: Vec<Sent> =
            receives.iter().filter_map(|&receive| self.job.matched_send(process, receive)).collect();
        // The rival must be there, and the call must be looking, before a winner arrives.
        let due = rival.map_or(Duration::ZERO, posted).max(since_init(process, race.call));
        let mut held = winners.clone();
        if let Some(rival) = rival {
            if winners.iter().any(|&winner| self.follows(rival, winner)) {
                return None;
            }
            let successors = self.successors(process, race, *receives.first()?, rival);
            held.extend(successors.into_iter().filter(|&other| !self.follows(rival, other)));
        }
        // Holding a send holds all that its thread does later, so a rank needs only its earliest.
        held.sort_by_key(|&(sender, send)| (sender.rank(), send));
        held.dedup_by_key(|(sender, _)| sender.rank());
        let hold = |sent @ (sender, send): Sent| {
            let delay = due.saturating_sub(posted(sent)).mul_f64(SLACK) + MARGIN;
            let channel = sender.outlets[sender[send].channel];
            Hold { from: sender.rank(), channel, ordinal: sender[send].ordinal, delay }
        };
        // A rank that sleeps before its own send cannot make the call.
        let others = held.into_iter().filter(|(sender, _)| sender.rank() != process.rank());
        let holds: Vec<Hold> = others.take(MOST_HOLDS).map(hold).collect();
        (!holds.is_empty() && holds.iter().all(|hold| hold.delay <= LONGEST_HOLD)).then_some(holds)
    }

    /// The other sends that would win in the winner's place: those that later receives of the same
    /// kind took before the rival was taken.
    fn successors(&self, process: &'a Process, race: &Race, won: ReceiveId, rival: Sent) -> Vec<Sent<'a>> {
        let taken = self.job.matched_receive(rival.0, rival.1).and_then(|(_, receive)| process[receive].answered());
        let competes = |&id: &ReceiveId| {
            let (Some(end), Some(channel)) = (process[id].answered(), process[id].channel) else { return false };
            let is_alike = match race.receive {
                Some(receive) => id > receive && process.inlets[channel].fits(process.pattern(receive)),
                None => end > race.call && process.stack(end) == process.stack(race.call),
            };
            is_alike && taken.is_none_or(|taken| end <= taken)
        };
        let near = process.receive_ids().skip(won.index().saturating_sub(MOST_HOLDS)).take(MOST_RECEIVES);
        near.filter(competes).filter_map(|receive| self.job.matched_send(process, receive)).collect()
    }

    /// Whether holding `earlier` would hold `later` too.
    fn follows(&mut self, later: Sent, (sender, send): Sent) -> bool {
        let (post, later_post) = (sender[send].span.post, later.0[later.1].span.post);
        if later.0.rank() == sender.rank() {
            return later_post >= post;
        }
        let same_thread = |&event: &EventId| sender[event].thread == sender[post].thread;
        let before = (0..post.index()).rev().map(EventId::new).find(same_thread);
        before.is_some_and(|before| {
            self.search.follows(Node::enter(later.0, later_post), Node::exit(sender, before), Some(before)).is_some()
        })
    }
}

/// The receives and probes whose messages made the answer that the race got.
pub(super) fn answered_by(process: &Process, race: &Race) -> Vec<ReceiveId> {
    let ended = process.acts(race.call).iter().filter_map(|act| match act.op() {
        Op::Receive(receive) => Some(receive),
        Op::Send(_) | Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => None,
    });
    race.receive.map_or_else(|| ended.collect(), |receive| vec![receive])
}

/// Names a message alike in every run.
pub(super) fn message_name((sender, send): Sent) -> u64 {
    let channel = sender.outlets[sender[send].channel];
    let ends = Digest::default().with(sender.rank().0).with(channel.peer.0);
    ends.with(channel.comm.0).with(channel.tag.0).with(sender[send].ordinal).0
}

fn posted((sender, send): Sent) -> Duration {
    since_init(sender, sender[send].span.post)
}

fn since_init(process: &Process, event: EventId) -> Duration {
    Duration::from_nanos(process[event].entry.since(process[EventId::new(0)].exit).0)
}
