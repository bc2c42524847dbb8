//! Makes the stacks of a trace's sites. The process keeps one copy of each module and stack, however many ranks, runs and
//! segments have it.

use super::stack::{Module, RawFrame, Stack};
use crate::ids::FxIndexMap;
use racetrace_trace::{Frame, InputSite, Inputs, Site, Trace};
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

#[derive(Default)]
struct Known {
    /// By the module and the build of its program.
    modules: FxIndexMap<(racetrace_trace::Module, u64), Arc<Module>>,
    /// By the site, and the position in `modules` of each native frame's.
    stacks: FxHashMap<(Site, Vec<u32>), Stack>,
}

impl Stack {
    /// By site.
    pub fn all_of(trace: &Trace) -> Vec<Self> {
        stacks(&trace.sites, &trace.modules, trace.header.build)
    }

    pub fn of_input(inputs: &Inputs, site: &InputSite) -> Self {
        let build = inputs.rank.as_ref().map_or(0, |&(_, build)| build);
        stacks(std::slice::from_ref(&site.site), &inputs.modules, build).remove(0)
    }
}

fn stacks(sites: &[Site], modules: &[racetrace_trace::Module], build: u64) -> Vec<Stack> {
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let known = &mut *KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let number = |module: &racetrace_trace::Module| {
        let entry = known.modules.entry((module.clone(), build));
        let number = entry.index() as u32;
        entry.or_insert_with(|| Arc::new(Module::new(module, build)));
        number
    };
    let numbers = Vec::from_iter(modules.iter().map(number));
    let raw = |frame: &Frame| match frame.clone() {
        Frame::Native { module, return_offset } => {
            RawFrame::Native { module: known.modules[numbers[module.index()] as usize].clone(), return_offset }
        }
        Frame::Interpreted { function, file, line } => RawFrame::Interpreted { function, file, line },
    };
    let module_of = |frame: &Frame| match frame {
        Frame::Native { module, .. } => Some(numbers[module.index()]),
        Frame::Interpreted { .. } => None,
    };
    let stack = |site: &Site| {
        let entry = known.stacks.entry((site.clone(), site.frames.iter().filter_map(module_of).collect()));
        entry.or_insert_with(|| Stack::new(site.function.clone(), site.frames.iter().map(raw).collect())).clone()
    };
    sites.iter().map(stack).collect()
}
