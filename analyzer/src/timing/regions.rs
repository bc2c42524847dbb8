//! Reads the marks of all ranks as one tree of regions, and tells where each mark leaves its thread.

use super::grown;
use crate::ids::FxIndexSet;
use crate::matching::Process;
use bincode::{Decode, Encode};
use racetrace_trace::{Mark, Operation, TimedMark};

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
    /// The positions of the marks since the latest step began, and of those in the step before.
    in_step: Vec<usize>,
    in_previous_step: Vec<usize>,
}

impl Regions {
    /// The regions of the `earlier` segments keep their ids.
    pub fn of<'a>(processes: &'a [Process], earlier: &'a Self) -> Self {
        let known = earlier.tree.iter().skip(1).map(|(parent, name)| (*parent, Some(name)));
        let mut tree = FxIndexSet::from_iter([(RegionId(0), None)].into_iter().chain(known));
        let of_rank = |process @ Process { trace, .. }: &'a Process| {
            let last = process.events().next_back().map(|last| process.operation(last));
            let goes_on = process.has_finished() && matches!(last, Some(Operation::Collective { .. }));
            follow(&trace.marks, goes_on, |parent, name| {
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

/// The trace `goes_on` if another segment follows.
fn follow(
    marks: &[TimedMark],
    goes_on: bool,
    mut child: impl FnMut(RegionId, usize) -> RegionId,
) -> Vec<RegionContext> {
    let (mut threads, mut contexts) = (Vec::<Thread>::new(), Vec::with_capacity(marks.len()));
    for (position, mark) in marks.iter().enumerate() {
        let thread = grown(&mut threads, mark.thread.index());
        thread.in_step.push(position);
        let innermost = |thread: &Thread| thread.open.last().copied().unwrap_or_default();
        match mark.mark {
            Mark::Begin(_) if thread.open.len() >= MAX_DEPTH => thread.open.push(innermost(thread)),
            Mark::Begin(name) => thread.open.push(child(innermost(thread), name.0 as usize)),
            Mark::End => {
                thread.open.pop();
                thread.step = thread.step.filter(|&(_, depth)| depth <= thread.open.len());
            }
            Mark::Step(number) => {
                thread.in_step.pop();
                thread.in_previous_step = std::mem::take(&mut thread.in_step);
                thread.in_previous_step.retain(|_| thread.step.is_some());
                thread.step = Some((number, thread.open.len()));
            }
        }
        contexts.push(RegionContext { region: innermost(thread), step: thread.step.map(|(number, _)| number) });
    }
    // No mark ends the last step. It is taken to be over once it has repeated the step before it.
    for Thread { in_step, in_previous_step, .. } in threads.into_iter().filter(|_| !goes_on) {
        let same =
            in_previous_step.iter().zip(&in_step).take_while(|&(&a, &b)| contexts[a].region == contexts[b].region);
        if !in_previous_step.is_empty() && same.count() == in_previous_step.len() {
            in_step[in_previous_step.len() - 1..].iter().for_each(|&position| contexts[position].step = None);
        }
    }
    contexts
}
