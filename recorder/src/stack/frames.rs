//! Turns return addresses into the frames of one file, and defines each module there at its first use.

use crate::host::modules::{self, Loaded};
use racetrace_trace::{Frame, Module, ModuleId};

#[derive(Default)]
pub struct ModuleTable {
    known: Vec<(Loaded, Option<ModuleId>)>,
    generation: usize,
}

impl ModuleTable {
    /// Whether an address still means what it did.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.generation == modules::generation()
    }

    /// Makes it current. If any module has gone, it gives a test for whether addresses are all in those that remain.
    pub fn drop_unloaded(&mut self) -> Option<impl Fn(&[usize]) -> bool + use<>> {
        self.generation = modules::generation();
        let gone = Vec::from_iter(self.known.extract_if(.., |it| !it.0.is_still_loaded()).map(|it| it.0.addresses));
        (!gone.is_empty()).then_some(move |all: &[usize]| !all.iter().any(|it| gone.iter().any(|at| at.contains(it))))
    }

    /// `None` for code that was generated at run time.
    pub fn containing(&mut self, address: usize) -> Option<&Loaded> {
        self.entry(address).map(|(loaded, _)| &*loaded)
    }

    /// The recorder's own frames, which lie around an OpenMP region, are left out.
    pub fn frame(&mut self, address: usize, define: impl FnOnce(Module) -> ModuleId) -> Option<Frame> {
        let own_code = modules::generation as *const () as usize;
        let (loaded, id) = self.entry(address).filter(|it| cfg!(test) || !it.0.addresses.contains(&own_code))?;
        let module = *id.get_or_insert_with(|| define(loaded.module.clone()));
        Some(Frame::Native { module, return_offset: address.wrapping_sub(loaded.bias) as u64 })
    }

    fn entry(&mut self, address: usize) -> Option<&mut (Loaded, Option<ModuleId>)> {
        let known = self.known.iter().position(|(loaded, _)| loaded.addresses.contains(&address));
        if known.is_none() {
            self.known.push((modules::containing(address)?, None));
        }
        let place = known.unwrap_or(self.known.len() - 1);
        self.known.get_mut(place)
    }
}
