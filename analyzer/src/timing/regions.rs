//! Reads the marks of all ranks as one tree of regions, and tells where each mark leaves its thread.

use super::grown;
use super::last_steps::LastSteps;
use crate::ids::FxIndexSet;
use crate::matching::Process;
use bincode::{Decode, Encode};
use racetrace_trace::{Mark, TimedMark};

/// Regions below this depth count towards their ancestor. Only marks that are never ended get there.
const MAX_DEPTH: usize = 64;

/// A path of nested regions. The default is the outside of all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct RegionId(pub u32);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegionContext {
    pub region: RegionId,
    pub step: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Regions {
    /// Each region's parent and own name. A parent comes before its children.
    pub tree: Vec<(RegionId, String)>,
    /// By rank and mark: the context of the mark's thread after it.
    pub contexts: Vec<Vec<RegionContext>>,
}

#[derive(Default)]
struct Thread {
    open: Vec<RegionId>,
    /// The current step, and how many regions were open when it began.
    step: Option<(u64, usize)>,
}

impl Regions {
    /// The regions of the `earlier` segments keep their ids. A segment needs the `last_steps` of its whole run, by rank.
    pub fn of<'a>(processes: &'a [Process], earlier: &'a Self, last_steps: Option<&[LastSteps]>) -> Self {
        let known = earlier.tree.iter().skip(1).map(|(parent, name)| (*parent, Some(name)));
        let mut tree = FxIndexSet::from_iter([(RegionId(0), None)].into_iter().chain(known));
        let of_rank = |process @ Process { trace, .. }: &'a Process| {
            let last_steps = last_steps.map_or_else(|| LastSteps::of(trace), |all| all[process.rank().index()].clone());
            follow(&trace.marks, &last_steps, |parent, name| {
                RegionId(tree.insert_full((parent, Some(&trace.names[name]))).0 as u32)
            })
        };
        let contexts = processes.iter().map(of_rank).collect();
        let tree = tree.into_iter().map(|(parent, name)| (parent, name.cloned().unwrap_or_default())).collect();
        Self { tree, contexts }
    }

    /// Numbers the regions in the tree of a further segment.
    pub fn adopt(&mut self, tree: Vec<(RegionId, String)>) {
        let mut known = FxIndexSet::from_iter(self.tree.drain(..).skip(1));
        let mut ids = vec![RegionId(0)];
        for (parent, name) in tree.into_iter().skip(1) {
            ids.push(RegionId(1 + known.insert_full((ids[parent.0 as usize], name)).0 as u32));
        }
        self.tree = [Default::default()].into_iter().chain(known).collect();
    }

    /// `None` outside all regions.
    pub fn path(&self, region: RegionId) -> Option<String> {
        let (parent, name) = self.tree.get(region.0 as usize).filter(|_| region != RegionId(0))?;
        Some(self.path(*parent).map_or_else(|| name.clone(), |outer| format!("{outer} / {name}")))
    }
}

fn follow(
    marks: &[TimedMark],
    last_steps: &LastSteps,
    mut child: impl FnMut(RegionId, usize) -> RegionId,
) -> Vec<RegionContext> {
    let (mut threads, mut contexts) = (Vec::<Thread>::new(), Vec::with_capacity(marks.len()));
    for mark in marks {
        let thread = grown(&mut threads, mark.thread.index());
        let innermost = |thread: &Thread| thread.open.last().copied().unwrap_or_default();
        match mark.mark {
            Mark::Begin(_) if thread.open.len() >= MAX_DEPTH => thread.open.push(innermost(thread)),
            Mark::Begin(name) => thread.open.push(child(innermost(thread), name.0 as usize)),
            Mark::End => {
                thread.open.pop();
                thread.step = thread.step.filter(|&(_, depth)| depth <= thread.open.len());
            }
            Mark::Step(number) => thread.step = Some((number, thread.open.len())),
        }
        let step = thread.step.map(|(number, _)| number).filter(|_| !last_steps.is_over_at(mark));
        contexts.push(RegionContext { region: innermost(thread), step });
    }
    contexts
}
