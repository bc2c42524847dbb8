//! Readies the other ends of a rank's next messages, for a pass that visits its operations about in order.
//!
//! Each lies in the tables of another rank, so without this a pass waits for memory twice for every message.

use super::{Job, Process, Receive, Send};
use crate::{ReceiveId, SendId};
use prefetch_index::prefetch_index;

/// How many operations ahead each step of the way is fetched.
pub(crate) const LOOKAHEAD: usize = 32;

impl Job {
    /// `follow` fetches what the pass needs beyond the send itself.
    #[inline(always)]
    pub(crate) fn prefetch_sends_after(&self, process: &Process, receive: ReceiveId, follow: impl Fn(&Process, &Send)) {
        let ahead = |distance| {
            let index = Some(receive.index() + distance).filter(|&it| it < process.receives.len())?;
            self.matched_send(process, ReceiveId::new(index))
        };
        ahead(2 * LOOKAHEAD).into_iter().for_each(|(sender, send)| prefetch_index(&sender.sends, send.index()));
        ahead(LOOKAHEAD).into_iter().for_each(|(sender, send)| follow(sender, &sender[send]));
    }

    #[inline(always)]
    pub(crate) fn prefetch_receives_after(&self, process: &Process, send: SendId, follow: impl Fn(&Process, &Receive)) {
        let ahead = |distance| {
            let index = Some(send.index() + distance).filter(|&it| it < process.sends.len())?;
            self.matched_receive(process, SendId::new(index))
        };
        ahead(2 * LOOKAHEAD).into_iter().for_each(|(to, receive)| prefetch_index(&to.receives, receive.index()));
        ahead(LOOKAHEAD).into_iter().for_each(|(to, receive)| follow(to, &to[receive]));
    }
}
