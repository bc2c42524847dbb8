//! Turns return addresses into the frames of one file, and defines each module there at its first use.

use crate::host::modules::{self, Loaded};
use racetrace_trace::{Frame, Module, ModuleId};

#[derive(Default)]
pub struct ModuleTable(Vec<(Loaded, Option<ModuleId>)>);

impl ModuleTable {
    /// `None` for code that was generated at run time.
    pub fn containing(&mut self, address: usize) -> Option<&Loaded> {
        self.entry(address).map(|(loaded, _)| &*loaded)
    }

    pub fn frame(&mut self, address: usize, define: impl FnOnce(Module) -> ModuleId) -> Option<Frame> {
        let (loaded, id) = self.entry(address)?;
        let module = *id.get_or_insert_with(|| define(loaded.module.clone()));
        Some(Frame::Native { module, return_offset: address.wrapping_sub(loaded.bias) as u64 })
    }

    fn entry(&mut self, address: usize) -> Option<&mut (Loaded, Option<ModuleId>)> {
        let known = self.0.iter().position(|(loaded, _)| loaded.addresses.contains(&address));
        if known.is_none() {
            self.0.push((modules::containing(address)?, None));
        }
        let place = known.unwrap_or(self.0.len() - 1);
        self.0.get_mut(place)
    }
}
