//! Numbers a run's call sites, and tells which code a stretch is.

use super::regions::{RegionId, Regions};
use super::{Boundary, CodeSection, Site};
use crate::ids::FxIndexSet;
use crate::matching::{Process, Run};
use crate::symbols::{CallPath, Stack, Symbols};
use crate::{EventId, StackId};
use bincode::{Decode, Encode};

/// An MPI function at one of the user's lines, whatever stack led there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct LineId(pub u32);

pub type BoundaryId = Boundary<LineId, RegionId>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub enum Stretch {
    Between { from: BoundaryId, to: BoundaryId, region: RegionId },
    Inside { call: LineId, region: RegionId },
}

impl Stretch {
    pub fn region(&self) -> RegionId {
        let (Self::Between { region, .. } | Self::Inside { region, .. }) = *self;
        region
    }
}

#[derive(Default, Clone)]
pub struct Lines {
    sites: FxIndexSet<Site>,
    of_stack: Vec<(LineId, CallPath)>,
}

impl Lines {
    /// The lines of the run's `earlier` segments keep their ids.
    pub fn of(run: &Run, symbols: &Symbols, earlier: Self) -> Self {
        let mut sites = earlier.sites;
        let number = |stack: &Stack| {
            let path = symbols.path(stack);
            (LineId(sites.insert_full(Site { call: stack.call.clone(), place: path.own().clone() }).0 as u32), path)
        };
        let of_stack = run.stacks.iter().map(number).collect();
        Self { sites, of_stack }
    }

    pub fn into_sites(self) -> Vec<Site> {
        self.sites.into_iter().collect()
    }

    /// Numbers the lines of a further segment.
    pub fn adopt(&mut self, sites: Vec<Site>) {
        self.sites.extend(sites);
    }

    #[inline]
    pub fn of_stack(&self, stack: StackId) -> LineId {
        self.of_stack[stack.index()].0
    }

    pub fn path(&self, stack: StackId) -> &CallPath {
        &self.of_stack[stack.index()].1
    }

    #[inline]
    pub fn of_call(&self, process: &Process, event: EventId) -> LineId {
        self.of_stack(process.stack(event))
    }

    pub fn site(&self, line: LineId) -> Site {
        self.sites[line.0 as usize].clone()
    }
}

pub struct Legend<'a> {
    pub lines: &'a Lines,
    pub regions: Regions,
}

impl Legend<'_> {
    pub fn code(&self, stretch: Stretch) -> CodeSection {
        let name = |region: RegionId| self.regions.tree[region.0 as usize].1.clone();
        let named = |boundary| match boundary {
            Boundary::Call(line) => Boundary::Call(self.lines.site(line)),
            Boundary::Begin(region) => Boundary::Begin(name(region)),
            Boundary::End(region) => Boundary::End(name(region)),
            Boundary::Step => Boundary::Step,
            Boundary::Edge => Boundary::Edge,
        };
        let (from, to, in_mpi) = match stretch {
            Stretch::Inside { call, .. } => (Boundary::Call(call), Boundary::Call(call), true),
            Stretch::Between { from, to, .. } => (from, to, false),
        };
        CodeSection { region: self.regions.path(stretch.region()), from: named(from), to: named(to), in_mpi }
    }
}
