//! Numbers a run's call sites, and puts stretches of code into words.

use super::regions::{RegionId, Regions};
use super::{CodeSection, Site};
use crate::EventId;
use crate::ids::FxIndexSet;
use crate::matching::{Process, Run};
use crate::symbols::{Stack, Symbols};

/// An MPI function at one of the user's lines, whatever stack led there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineId(pub u32);

/// What a stretch of code starts or ends at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Boundary {
    Call(LineId),
    Begin(RegionId),
    End(RegionId),
    Step,
    /// The start or the end of the thread's records.
    Edge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stretch {
    Between { from: Boundary, to: Boundary, region: RegionId },
    Inside { call: LineId, region: RegionId },
}

impl Stretch {
    pub fn region(&self) -> RegionId {
        let (Self::Between { region, .. } | Self::Inside { region, .. }) = *self;
        region
    }

    /// The call that it is part of or ends at. One that ends at a mark may lead up to another call in each pass.
    pub fn line(&self) -> Option<LineId> {
        match *self {
            Self::Inside { call, .. } | Self::Between { to: Boundary::Call(call), .. } => Some(call),
            Self::Between { .. } => None,
        }
    }
}

pub struct Lines {
    sites: FxIndexSet<Site>,
    of_stack: Vec<LineId>,
}

impl Lines {
    pub fn of(run: &Run, symbols: &Symbols) -> Self {
        let mut sites = FxIndexSet::default();
        let number = |stack: &Stack| {
            LineId(sites.insert_full(Site { call: stack.call.clone(), place: symbols.place(stack) }).0 as u32)
        };
        let of_stack = run.stacks.iter().map(number).collect();
        Self { sites, of_stack }
    }

    #[inline]
    pub fn of_call(&self, process: &Process, event: EventId) -> LineId {
        self.of_stack[process.stack(event).index()]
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
        let region = self.regions.path(stretch.region());
        let within = region.as_ref().map_or(String::new(), |path| format!(" in “{path}”"));
        match stretch {
            Stretch::Inside { call, .. } => {
                let site = self.lines.site(call);
                let description = format!("{site}{within}");
                CodeSection { description, region, from: Some(site.clone()), to: Some(site), in_mpi: true }
            }
            Stretch::Between { from, to, region: id } => {
                let description = match &region {
                    Some(path) if (from, to) == (Boundary::Begin(id), Boundary::End(id)) => format!("“{path}”"),
                    _ => format!("the code from {} to {}{within}", self.words(from, "start"), self.words(to, "end")),
                };
                let site =
                    |boundary| if let Boundary::Call(line) = boundary { Some(self.lines.site(line)) } else { None };
                CodeSection { description, region, from: site(from), to: site(to), in_mpi: false }
            }
        }
    }

    fn words(&self, boundary: Boundary, edge: &str) -> String {
        let name = |region: RegionId| &self.regions.tree[region.0 as usize].1;
        match boundary {
            Boundary::Call(line) => self.lines.site(line).to_string(),
            Boundary::Begin(region) => format!("the start of “{}”", name(region)),
            Boundary::End(region) => format!("the end of “{}”", name(region)),
            Boundary::Step => "the start of a step".to_owned(),
            Boundary::Edge => format!("the {edge} of the thread"),
        }
    }
}
