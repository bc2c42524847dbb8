//! Which send meets which receive. It lies over the ranks' operations, so that another matching can be tried.

use super::channels::{Channel, Channels};
use super::operations::{Receive, Send};
use super::process::Process;
use crate::{ChannelId, ReceiveId, SendId};
use racetrace_trace::Rank;
use rayon::prelude::*;

#[derive(Clone)]
pub struct Matching {
    /// By sender and send, one of the receiver's receives.
    receives: Vec<Vec<Option<ReceiveId>>>,
    /// By receiver and receive.
    sends: Vec<Vec<Option<(Rank, SendId)>>>,
}

impl Matching {
    /// The one that the traces tell: on one channel, the k-th send matches the k-th receive posted.
    pub(super) fn recorded(all: &[Process]) -> Self {
        let of_rank = |process: &Process| {
            let receives = other_ends(process, &process.outlets, |rank| Some(&all.get(rank.index())?.inlets));
            let sends = other_ends(process, &process.inlets, |rank| Some(&all.get(rank.index())?.outlets));
            let receive_of =
                |send: &Send| receives[send.channel.index()].get(send.ordinal as usize).filter(|_| !send.void).copied();
            let send_of = |receive: &Receive| {
                let channel = receive.channel?;
                Some((process.inlets[channel].peer, *sends[channel.index()].get(receive.ordinal as usize)?))
            };
            (process.sends.iter().map(receive_of).collect(), process.receives.iter().map(send_of).collect())
        };
        let (receives, sends) = all.par_iter().with_max_len(1).map(of_rank).unzip();
        Self { receives, sends }
    }

    /// By send, the receive that each of a rank's sends is paired with. That receive may never have completed.
    #[inline]
    pub fn receives_of(&self, sender: Rank) -> &[Option<ReceiveId>] {
        &self.receives[sender.index()]
    }

    /// The send that a receive took or a probe found.
    #[inline]
    pub fn send_of(&self, receiver: Rank, receive: ReceiveId) -> Option<(Rank, SendId)> {
        self.sends[receiver.index()][receive.index()]
    }

    /// Gives a receive another message. The former partners of both are left unmatched.
    pub fn pair(&mut self, (sender, send): (Rank, SendId), (receiver, receive): (Rank, ReceiveId)) {
        if let Some(former) = self.receives[sender.index()][send.index()].take() {
            self.sends[receiver.index()][former.index()] = None;
        }
        if let Some((rank, former)) = self.sends[receiver.index()][receive.index()].replace((sender, send)) {
            self.receives[rank.index()][former.index()] = None;
        }
        self.receives[sender.index()][send.index()] = Some(receive);
    }
}

/// By channel of `own`, the operations at its other end.
fn other_ends<'a, Own: Copy, Other: Copy + 'a>(
    process: &Process,
    own: &Channels<Own>,
    of_peer: impl Fn(Rank) -> Option<&'a Channels<Other>>,
) -> Vec<&'a [Other]> {
    let ends = || own.all().iter().map(|it: &Channel| (of_peer(it.peer), it.seen_from_peer(process.rank())));
    // Each step of a look-up waits for memory. In a loop of its own, many wait at once.
    let guesses = Vec::from_iter(ends().map(|(peer, channel)| peer?.guess(&channel)));
    let members = |((peer, channel), guess): ((Option<&'a Channels<Other>>, Channel), Option<ChannelId>)| {
        peer.zip(guess)
            .map_or(&[][..], |(peer, id)| if peer[id] == channel { peer.members(id) } else { peer.on(&channel) })
    };
    ends().zip(guesses).map(members).collect()
}
