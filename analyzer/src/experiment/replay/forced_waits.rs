//! `forced-waits.json` in a witness's folder: the calls that were made to wait as long as MPI allows, and
//! the times at which accesses were made to complete.

use crate::Error;
use crate::EventId;
use crate::detect::prediction::BlockedCall;
use crate::matching::{Job, Op, Process, Run};
use crate::store::files::{self, Versioned};
use racetrace_trace::plan::{CompletionTimes, StrictCalls};
use racetrace_trace::{CommId, Form, JobId, Operation, Rank};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FILE_NAME: &str = "forced-waits.json";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ForcedWaits {
    format: u32,
    job: JobId,
    ranks: BTreeMap<Rank, StrictCalls>,
    pub completion: Option<CompletionTimes>,
}

impl Versioned for ForcedWaits {
    const FORMAT: u32 = 2;
}

impl ForcedWaits {
    /// `None` if one of the waits is of a call that cannot be made to wait.
    pub fn of(job: &Job, number: JobId, chain: &[BlockedCall]) -> Option<Self> {
        let mut ranks: BTreeMap<Rank, StrictCalls> = BTreeMap::new();
        for blocked in chain.iter().filter(|it| it.is_optional) {
            let (process, span) = (&job[blocked.rank], job[blocked.rank].span(blocked.op));
            let chosen = match (blocked.op, process.operation(span.origin)) {
                (_, Operation::Send { form: Form::Partitioned(_), .. }) => return None,
                (_, Operation::Send { .. }) => Some(span.origin),
                (_, Operation::SendReceive { .. }) if process.function(span.origin) == "MPI_Sendrecv" => {
                    Some(span.origin)
                }
                // Libraries let the members of a constructor agree on the new communicator, so it waits anyway.
                (_, Operation::Collective { collective, .. }) if collective.kind.is_constructor() => None,
                (Op::Part(part), operation) if !process.operation(blocked.call).is_poll() => {
                    let comm = counted_collective(operation)?;
                    let earlier = process.events().take(span.post.index());
                    let ordinal = earlier.filter(|&it| counted_collective(process.operation(it)) == Some(comm)).count();
                    for &member in &job.instance(process, part)?.group().members {
                        ranks.entry(member).or_default().collectives.push((comm, ordinal as u64));
                    }
                    (span.post != blocked.call).then_some(blocked.call)
                }
                _ => return None,
            };
            ranks.entry(blocked.rank).or_default().calls.extend(chosen.map(|call| by_function(process, call)));
        }
        Some(Self { format: Self::FORMAT, job: number, ranks, completion: None })
    }

    pub fn completing_at(times: &CompletionTimes) -> Self {
        Self { format: Self::FORMAT, completion: Some(times.clone()), ..Self::default() }
    }

    pub fn load(run: &Run) -> Result<Self, Error> {
        Ok(files::read_findings(&run.folder.path.join(FILE_NAME))?.unwrap_or_default())
    }

    pub fn store(&self, run: &Run) -> Result<(), Error> {
        if self.ranks.is_empty() && self.completion.is_none() {
            Ok(())
        } else {
            files::write_json(&run.folder.path.join(FILE_NAME), self)
        }
    }

    pub fn on(&self, job: JobId, rank: Rank) -> StrictCalls {
        self.ranks.get(&rank).filter(|_| job == self.job).cloned().unwrap_or_default()
    }
}

/// The communicator, if the recorder counts the call among its collectives.
fn counted_collective(operation: &Operation) -> Option<CommId> {
    let Operation::Collective { collective, form: Form::Blocking | Form::Nonblocking(_) } = operation else {
        return None;
    };
    (!collective.kind.is_constructor() && !collective.kind.is_on_window()).then_some(collective.comm)
}

fn by_function(process: &Process, call: EventId) -> (String, u64) {
    let earlier = process.events().take(call.index()).filter(|&it| process.function(it) == process.function(call));
    (process.function(call).to_owned(), earlier.count() as u64)
}
