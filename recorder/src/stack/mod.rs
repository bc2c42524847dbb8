//! Call stacks: from the place that a call came from to its site in the trace.

mod cache;
mod frames;
mod python;
pub mod unwind;

pub use cache::StackCache;
pub use frames::ModuleTable;
pub use python::{Python, PythonLine};

use crate::call::{Caller, Function, Symbol};
use crate::state::Log;
use racetrace_trace::{Frame, Site, SiteId};
use rustc_hash::FxHashMap;

/// Past this many sites or frames the tables start afresh, which keeps memory flat under deep recursion.
const MOST_SITES: usize = 1 << 14;
const MOST_FRAMES: usize = 1 << 20;

/// What a native stack says about a call.
#[derive(Clone, Copy)]
pub enum StackOrigin {
    /// The MPI library called itself.
    Library,
    Native(SiteId),
    /// Python code lies further out. `native` serves if that cannot be read.
    Python {
        native: SiteId,
        is_binding: bool,
    },
}

#[derive(Default)]
pub struct Sites {
    pub cache: StackCache<StackOrigin>,
    /// By function and return addresses.
    native: FxHashMap<(&'static str, Vec<usize>), SiteId>,
    pub interpreted: FxHashMap<(&'static str, Vec<usize>, Vec<PythonLine>), SiteId>,
    /// For each site with Python code further out, the return addresses inside that code's callee.
    pub extensions: FxHashMap<SiteId, Vec<usize>>,
    modules: ModuleTable,
    frames: usize,
}

impl Sites {
    #[inline(always)]
    pub fn recent(&self, symbol: &Symbol, caller: Caller) -> Option<StackOrigin> {
        self.cache.recent(symbol, caller).filter(|_| self.modules.is_current())
    }

    pub fn cached(&mut self, symbol: &Symbol, caller: Caller) -> Option<StackOrigin> {
        if !self.modules.is_current()
            && let Some(remains) = self.modules.drop_unloaded()
        {
            self.native.retain(|key, _| remains(&key.1));
            self.interpreted.retain(|key, _| remains(&key.1));
            self.cache = StackCache::default();
        }
        self.cache.get(symbol, caller)
    }

    pub fn native(&mut self, log: &mut Log, function: &'static Function, addresses: Vec<usize>) -> SiteId {
        let key = (function.name, addresses);
        if let Some(&site) = self.native.get(&key) {
            return site;
        }
        let site = self.define(log, function, &key.1, Vec::new());
        self.native.insert(key, site);
        site
    }

    pub fn define(&mut self, log: &mut Log, function: &Function, addresses: &[usize], outer: Vec<Frame>) -> SiteId {
        self.frames += addresses.len() + outer.len();
        if self.native.len() + self.interpreted.len() >= MOST_SITES || self.frames > MOST_FRAMES {
            self.frames = 0;
            self.native.clear();
            self.interpreted.clear();
            self.extensions.clear();
            self.cache = StackCache::default();
        }
        let frames = addresses
            .iter()
            .filter_map(|&address| self.modules.frame(address, |it| log.define_module(it)))
            .chain(outer)
            .collect();
        log.define_site(Site { function: function.name.to_owned(), frames })
    }
}
