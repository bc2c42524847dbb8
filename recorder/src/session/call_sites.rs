//! Finds the site of a call in progress, from its native stack and its Python stack.

use super::Recorder;
use crate::call::{Caller, Function, Symbol};
use crate::host::modules;
use crate::stack::{Python, StackOrigin, unwind};
use crate::state::ThreadState;
use racetrace_trace::{Frame, SiteId};

/// In the paths of the modules that call MPI straight from Python code: mpi4py, and what ctypes and cffi call through.
const BINDINGS: [&str; 4] = ["/mpi4py/MPI.", "/libffi", "/_ctypes.", "/_cffi_backend."];

impl Recorder {
    /// `None` for a call that the MPI library makes itself.
    #[inline(always)]
    pub fn site(&self, thread: &ThreadState, symbol: &Symbol, caller: Caller) -> Option<SiteId> {
        let recent = self.lock_as(thread).sites.recent(symbol, caller);
        if let Some(StackOrigin::Native(site)) = recent {
            Some(site)
        } else {
            self.site_in_full(thread, symbol, caller)
        }
    }

    #[inline(never)]
    fn site_in_full(&self, thread: &ThreadState, symbol: &Symbol, caller: Caller) -> Option<SiteId> {
        let cached = self.lock_as(thread).sites.cached(symbol, caller);
        match cached.unwrap_or_else(|| self.origin(symbol, caller)) {
            StackOrigin::Library => None,
            StackOrigin::Native(site) => Some(site),
            StackOrigin::Python { native, is_binding } => {
                // Collecting garbage may call MPI, and such a call comes before this one.
                let inside = thread.inside.take();
                let site = self.python_site(symbol.function, native, is_binding);
                thread.inside.set(inside);
                Some(site.unwrap_or(native))
            }
        }
    }

    #[cold]
    fn origin(&self, symbol: &Symbol, caller: Caller) -> StackOrigin {
        let function = symbol.function;
        let mut callers = unwind::callers(caller);
        let interpreter = self.python.as_ref().map_or(0..0, Python::addresses);
        let extension = callers.iter().position(|frame| interpreter.contains(&frame.return_address));
        // The interpreter's own frames say nothing, and vary as it specialises the code.
        callers.truncate(extension.map_or(usize::MAX, |frames| frames + 1));
        let addresses: Vec<usize> = callers.iter().map(|frame| frame.return_address).collect();
        let recording = &mut *self.lock();
        let (sites, log) = (&mut recording.sites, &mut recording.log);
        let origin = if symbol.is_internal_call(self.mpi, caller.return_address) {
            StackOrigin::Library
        } else if let Some(frames) = extension {
            let module = modules::containing(caller.return_address);
            let is_binding = module.is_some_and(|loaded| BINDINGS.iter().any(|part| loaded.module.path.contains(part)));
            let native = sites.native(log, function, addresses.clone());
            sites.extensions.insert(native, if is_binding { Vec::new() } else { addresses[..frames].to_vec() });
            StackOrigin::Python { native, is_binding }
        } else {
            StackOrigin::Native(sites.native(log, function, addresses))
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
