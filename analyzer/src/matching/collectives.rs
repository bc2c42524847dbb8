//! One collective of a job, with the part that each member has in it.

use super::job::Job;
use super::process::Process;
use super::series::{CommGroup, Series};
use crate::digest::Digest;
use crate::{EventId, PartId};
use racetrace_trace::{Collective, Note};

/// One collective, as one of its members sees it.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    job: &'a Job,
    series: &'a Series,
    /// With `ordinal`, names the collective within the job.
    pub series_number: u32,
    pub ordinal: u32,
    pub group_rank: u32,
    /// That member's arguments.
    pub collective: &'a Collective,
}

impl Job {
    pub fn series_count(&self) -> usize {
        self.series.len()
    }

    /// In the order of their numbers, each with the parts of its members by group rank.
    pub fn all_series(&self) -> impl Iterator<Item = (&CommGroup, Vec<(&Process, &[PartId])>)> {
        self.series.iter().map(|series| {
            let members = series.group.members.iter().zip(&series.own).map_while(|(rank, own)| {
                let process = self.processes.get(rank.index())?;
                Some((process, own.map_or(&[][..], |own| &process.series[own as usize].parts)))
            });
            (&*series.group, members.collect())
        })
    }

    /// `None` if the communicator is unknown.
    #[inline(always)]
    pub fn instance(&self, process: &Process, part: PartId) -> Option<Instance<'_>> {
        let (series_number, group_rank) = process.series[process[part].series as usize].group_rank?;
        let series = &self.series[series_number as usize];
        let (ordinal, collective) = (process[part].ordinal, self[process.rank()].collective(part));
        Some(Instance { job: self, series, series_number, ordinal, group_rank, collective })
    }
}

impl Process {
    /// A digest of what a constructor chose, if it was free to order ranks or neighbours.
    pub fn topology(&self, call: EventId) -> Option<u64> {
        let of_note = |note: &Note| match note {
            Note::Place(place) => Some(place.map_or(u64::MAX, u64::from)),
            Note::Neighbours { sources, destinations } => {
                Some(Digest::of(sources.iter().chain(destinations.iter()).map(|it| u64::from(it.0))))
            }
            _ => None,
        };
        self.notes(call).filter_map(of_note).reduce(|all, next| Digest(all).with(next).0)
    }

    /// Zero, or k if the part is a start of its communicator's k-th persistent collective.
    pub fn persistent_number(&self, part: PartId) -> u32 {
        self.series[self[part].series as usize].persistent
    }
}

impl<'a> Instance<'a> {
    pub fn group(&self) -> &'a CommGroup {
        &self.series.group
    }

    /// `None` if that member never posted its part, as far as its trace tells.
    #[inline]
    pub fn part(&self, group_rank: u32) -> Option<(&'a Process, PartId)> {
        let own = self.series.own[group_rank as usize]?;
        let process = &self.job[self.group().members[group_rank as usize]];
        Some((process, *process.series[own as usize].parts.get(self.ordinal as usize)?))
    }
}
