//! The collectives that a rank has finished, by which the sends of different ranks are put into rounds.

use crate::EventId;
use crate::matching::{Job, Process};
use racetrace_trace::CommId;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

/// By rank. Few races ask, so each is made on demand.
pub(super) struct Rounds(Vec<OnceLock<Ends>>);

/// The calls that ended collectives, in order: by communicator, or under `None` if all ranks took part.
type Ends = FxHashMap<Option<CommId>, Vec<EventId>>;

#[derive(Clone, Copy)]
pub(super) struct Round {
    /// The same on all members of the communicator.
    pub number: usize,
    /// The call that ended the round before.
    pub after: Option<EventId>,
}

impl Rounds {
    pub fn of(job: &Job) -> Self {
        Self(vec![OnceLock::new(); job.processes.len()])
    }

    /// That of a call on `comm`.
    pub fn at(&self, job: &Job, process: &Process, comm: CommId, call: EventId) -> Round {
        let ends = self.0[process.rank().index()].get_or_init(|| ends(job, process));
        let earlier = [None, Some(comm)]
            .map(|key| ends.get(&key).map_or(&[][..], |it| &it[..it.partition_point(|&end| end < call)]));
        Round {
            number: earlier.iter().map(|it| it.len()).sum(),
            after: earlier.iter().flat_map(|it| it.last()).max().copied(),
        }
    }
}

fn ends(job: &Job, process: &Process) -> Ends {
    let mut ends = Ends::default();
    for part in process.part_ids() {
        let is_global = job.instance(process, part).is_some_and(|it| it.group().members.len() == job.processes.len());
        let key = Some(process.collective(part).comm).filter(|_| !is_global);
        ends.entry(key).or_default().extend(process[part].span.end);
    }
    ends.values_mut().for_each(|calls| calls.sort_unstable());
    ends
}
