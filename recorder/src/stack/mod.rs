//! Call stacks: from the place that a call came from to its site in the trace.

mod cache;
pub mod modules;
mod python;
mod unwind;

pub use python::Python;

use crate::intercept::{Caller, Function, Symbol};
use crate::state::{Log, Process, Thread};
use cache::StackCache;
use python::Line;
use racetrace_trace::{Frame, ModuleId, Site, SiteId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Past this many sites the tables start afresh, which keeps memory flat under deep recursion.
const MOST_SITES: usize = 1 << 14;

/// In the paths of the modules that call MPI straight from Python code: mpi4py, and what ctypes and cffi call through.
const BINDINGS: [&str; 4] = ["/mpi4py/", "/libffi", "/_ctypes.", "/_cffi_backend."];

/// What a native stack says about a call.
#[derive(Clone, Copy)]
enum Origin {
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
    cache: StackCache<Origin>,
    /// By function and return addresses.
    native: FxHashMap<(&'static str, Vec<usize>), SiteId>,
    interpreted: FxHashMap<(&'static str, Vec<usize>, Vec<Line>), SiteId>,
    /// For each site with Python code further out, the return addresses inside that code's callee.
    extensions: FxHashMap<SiteId, Vec<usize>>,
    /// Each with its load bias.
    modules: Vec<(Range<usize>, usize, ModuleId)>,
}

impl Process {
    /// `None` for a call that the MPI library makes itself.
    #[inline(always)]
    pub fn site(&self, thread: &Thread, symbol: &Symbol, caller: Caller) -> Option<SiteId> {
        let recent = self.lock_as(thread).sites.cache.recent(symbol, caller);
        if let Some(Origin::Native(site)) = recent { Some(site) } else { self.site_in_full(thread, symbol, caller) }
    }

    #[inline(never)]
    fn site_in_full(&self, thread: &Thread, symbol: &Symbol, caller: Caller) -> Option<SiteId> {
        let cached = self.lock_as(thread).sites.cache.get(symbol, caller);
        match cached.unwrap_or_else(|| self.origin(symbol, caller)) {
            Origin::Library => None,
            Origin::Native(site) => Some(site),
            Origin::Python { native, is_binding } => {
                // Collecting garbage may call MPI, and such a call comes before this one.
                let inside = thread.inside.take();
                let site = self.python_site(symbol.function, native, is_binding);
                thread.inside.set(inside);
                Some(site.unwrap_or(native))
            }
        }
    }

    #[cold]
    fn origin(&self, symbol: &Symbol, caller: Caller) -> Origin {
        let function = symbol.function;
        let mut callers = unwind::callers(caller);
        let interpreter = self.python.as_ref().map_or(0..0, |python| python.addresses.clone());
        let extension = callers.iter().position(|frame| interpreter.contains(&frame.return_address));
        // The interpreter's own frames say nothing, and vary as it specialises the code.
        callers.truncate(extension.map_or(usize::MAX, |frames| frames + 1));
        let addresses: Vec<usize> = callers.iter().map(|frame| frame.return_address).collect();
        let recording = &mut *self.lock();
        let (sites, log) = (&mut recording.sites, &mut recording.log);
        let origin = if self.mpi.is_own_call(symbol, caller.return_address) {
            Origin::Library
        } else if let Some(frames) = extension {
            let module = modules::containing(caller.return_address);
            let is_binding = module.is_some_and(|loaded| BINDINGS.iter().any(|part| loaded.module.path.contains(part)));
            let native = sites.native(log, function, addresses.clone());
            sites.extensions.insert(native, if is_binding { Vec::new() } else { addresses[..frames].to_vec() });
            Origin::Python { native, is_binding }
        } else {
            Origin::Native(sites.native(log, function, addresses))
        };
        sites.cache.insert(symbol, &callers, origin);
        origin
    }

    /// Our lock is never held while Python runs.
    #[inline(never)]
    fn python_site(&self, function: &'static Function, native: SiteId, is_binding: bool) -> Option<SiteId> {
        let python = self.python.as_ref()?.attach(is_binding)?;
        let lines = Some(python.lines()).filter(|lines| !lines.is_empty())?;
        let key = (function.name, self.lock().sites.extensions.get(&native)?.clone(), lines);
        if let Some(&site) = self.lock().sites.interpreted.get(&key) {
            return Some(site);
        }
        let outer: Vec<Frame> = key.2.iter().map(|&line| python.describe(line)).collect();
        let recording = &mut *self.lock();
        let site = recording.sites.define(&mut recording.log, function, &key.1, outer);
        recording.sites.interpreted.insert(key, site);
        Some(site)
    }
}

impl Sites {
    pub fn native(&mut self, log: &mut Log, function: &'static Function, addresses: Vec<usize>) -> SiteId {
        let key = (function.name, addresses);
        if let Some(&site) = self.native.get(&key) {
            return site;
        }
        let site = self.define(log, function, &key.1, Vec::new());
        self.native.insert(key, site);
        site
    }

    fn define(&mut self, log: &mut Log, function: &Function, addresses: &[usize], outer: Vec<Frame>) -> SiteId {
        if self.native.len() + self.interpreted.len() >= MOST_SITES {
            self.native.clear();
            self.interpreted.clear();
            self.extensions.clear();
            self.cache = StackCache::default();
        }
        let frames = addresses.iter().filter_map(|&address| self.frame(log, address)).chain(outer).collect();
        log.define_site(Site { function: function.name.to_owned(), frames })
    }

    /// `None` for code that was generated at run time.
    fn frame(&mut self, log: &mut Log, address: usize) -> Option<Frame> {
        let (bias, module) = match self.modules.iter().find(|(addresses, ..)| addresses.contains(&address)) {
            Some(&(_, bias, module)) => (bias, module),
            None => {
                let loaded = modules::containing(address)?;
                let module = log.define_module(loaded.module);
                self.modules.push((loaded.addresses, loaded.bias, module));
                (loaded.bias, module)
            }
        };
        Some(Frame::Native { module, return_offset: address.wrapping_sub(bias) as u64 })
    }
}
