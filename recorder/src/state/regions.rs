//! Remembers where the bytes of datatypes lie, and defines each layout in the trace once.

use super::Log;
use crate::mpi::{Datatypes, Handle};
use racetrace_trace::{Layout, LayoutId, NameId, Region};
use rustc_hash::FxHashMap;

/// Past this many entries a table starts afresh, which keeps memory flat.
const MOST_ENTRIES: usize = 1 << 12;
const FLOAT_NAMES: [&str; 4] = ["FLOAT", "DOUBLE", "REAL", "COMPLEX"];

/// A predefined type.
#[derive(Clone, Copy, Default)]
pub struct Element {
    pub name: NameId,
    pub bytes: u32,
    pub is_float: bool,
}

#[derive(Default)]
pub(super) struct RegionCache {
    generation: u32,
    /// By datatype and count.
    known: FxHashMap<(Handle, i64), Option<(Region, Element)>>,
    ids: FxHashMap<Layout, LayoutId>,
}

impl RegionCache {
    /// In another `generation`, a handle may mean another type.
    pub fn get(
        &mut self,
        types: &Datatypes,
        log: &mut Log,
        key @ (datatype, count): (Handle, i64),
        generation: u32,
    ) -> Option<(Region, Element)> {
        if std::mem::replace(&mut self.generation, generation) != generation || self.known.len() >= MOST_ENTRIES {
            self.known.clear();
        }
        if self.ids.len() >= MOST_ENTRIES {
            self.ids.clear();
        }
        *self.known.entry(key).or_insert_with(|| {
            let blocks = types.blocks(datatype, count)?;
            let start = blocks.first()?.0;
            let layout = (blocks.len() > 1).then(|| {
                let layout = Layout::of(blocks.iter().map(|&(at, bytes)| (at.abs_diff(start), bytes)));
                *self.ids.entry(layout).or_insert_with_key(|layout| log.define_layout(layout.clone()))
            });
            let (name, bytes) = types.first_element(datatype);
            let is_float = FLOAT_NAMES.iter().any(|word| name.contains(word));
            let element = Element { name: log.name(&name), bytes: bytes as u32, is_float };
            Some((Region { start, bytes: blocks.iter().map(|block| block.1).sum(), layout }, element))
        })
    }
}
