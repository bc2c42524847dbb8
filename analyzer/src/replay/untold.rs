//! Answers for the wildcards that a crash or a hang kept from telling theirs.
//!
//! Such a receive had one of the messages that nothing else took, or none. If the receive itself
//! was fatal, its message was too long for it. So it gets the longest.

use super::pins::Giver;
use crate::job::{Job, Process};
use crate::{ReceiveId, SendId};
use racetrace_trace::{Rank, Sender};
use rustc_hash::FxHashMap;

/// By receiver and then by sender, the messages that no receive is known to have taken, oldest first.
pub(super) struct Untaken<'a> {
    job: &'a Job,
    mail: FxHashMap<Rank, Vec<(Rank, SendId)>>,
}

impl<'a> Untaken<'a> {
    pub fn of(job: &'a Job) -> Self {
        let mut mail: FxHashMap<Rank, Vec<_>> = FxHashMap::default();
        for sender in &job.processes {
            for send in sender.send_ids().filter(|&send| !sender[send].void && sender[send].receive.is_none()) {
                mail.entry(sender.outlets[sender[send].channel].peer).or_default().push((sender.rank(), send));
            }
        }
        Self { job, mail }
    }

    pub fn givers(&self, process: &Process) -> FxHashMap<ReceiveId, Giver> {
        let mut mail = self.mail.get(&process.rank()).filter(|_| !process.has_finished()).cloned().unwrap_or_default();
        let is_untold = |&id: &ReceiveId| {
            process[id].takes() && process[id].channel.is_none() && process.pattern(id).from == Sender::Any
        };
        let mut take = |receive: ReceiveId| {
            let fits = |&(_, &(from, send)): &(usize, &(Rank, SendId))| {
                let sender = &self.job[from];
                sender.outlets[sender[send].channel].seen_from_peer(from).fits(process.pattern(receive))
            };
            let mut oldest: Vec<_> = mail.iter().enumerate().filter(fits).collect();
            oldest.dedup_by_key(|(_, (from, _))| *from);
            let (place, _) =
                oldest.into_iter().max_by_key(|&(_, &(from, send))| self.job[from].outgoing(send).bytes)?;
            Some((receive, Some(mail.remove(place).0)))
        };
        process.receive_ids().filter(is_untold).filter_map(&mut take).collect()
    }
}
