//! The constructors that were free to order the ranks, or a rank's neighbours.

use super::{Alternative, Kind, Race};
use crate::EventId;
use crate::matching::{Operands, Process};
use itertools::Itertools;
use racetrace_trace::Note;

pub(super) fn races(process: &Process) -> impl Iterator<Item = Race> {
    process.trace.notes.iter().filter_map(|(call, note)| {
        let call = EventId::new(*call as usize);
        let alternative = match note {
            Note::Neighbours { sources, destinations }
                if [sources, destinations].iter().any(|it| !it.iter().all_equal()) =>
            {
                Alternative::Neighbours
            }
            Note::Place(_) if has_company(process, call) => Alternative::Places,
            _ => return None,
        };
        Some(Race::plain(Kind::Topology, call, alternative))
    })
}

/// Whether the call is a collective of several ranks.
fn has_company(process: &Process, call: EventId) -> bool {
    Operands::of(process.operation(call)).collective.is_some_and(|collective| {
        let defined = process.trace.communicators.iter().find(|comm| comm.id == collective.comm);
        defined.map_or(process.trace.header.world_size as usize, |comm| comm.local.len()) > 1
    })
}
