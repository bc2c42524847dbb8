//! The size of each datatype that the program has used, and the id of its signature in the trace.

use super::Log;
use super::regions::{Element, RegionCache};
use crate::mpi::{Datatypes, Handle, Library};
use racetrace_trace::{Datatype, DatatypeId, Region};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU32, Ordering};

const SLOTS: usize = 64;
/// Further signatures count as unknown, which keeps memory flat.
const MOST_SIGNATURES: usize = 1 << 12;

/// Grows whenever a datatype is freed, since its handle may then serve another.
static GENERATION: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, Default)]
struct KnownType {
    handle: Handle,
    /// When it was looked up. `None` for a predefined type, which never changes.
    generation: Option<u32>,
    size: u64,
    id: Option<DatatypeId>,
}

pub struct DatatypeTable {
    mpi: &'static Library,
    pub functions: Option<&'static Datatypes>,
    regions: RegionCache,
    /// Two for each hash of a handle, the later first.
    recent: [[KnownType; 2]; SLOTS],
    ids: FxHashMap<Datatype, DatatypeId>,
}

impl DatatypeTable {
    pub fn new(mpi: &'static Library) -> Self {
        let recent = [[KnownType::default(); 2]; SLOTS];
        let functions = Datatypes::find(mpi).map(|it| &*Box::leak(Box::new(it)));
        Self { mpi, functions, regions: RegionCache::default(), recent, ids: FxHashMap::default() }
    }

    /// Call it before a datatype is freed.
    pub fn forget_derived() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }

    /// The bytes of `count` items, and their signature. MPI need not look at the type of no items, so nor does this.
    #[inline(always)]
    pub fn describe(&mut self, log: &mut Log, count: i64, handle: Handle) -> (u64, Option<DatatypeId>) {
        if count <= 0 {
            return (0, None);
        }
        let slot = (handle.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) as usize >> (usize::BITS - SLOTS.ilog2());
        let known = self.recent[slot][0];
        let known =
            if known.handle == handle && known.generation.is_none() { known } else { self.look_up(log, slot, handle) };
        (known.size.saturating_mul(count as u64), known.id)
    }

    /// Where `count` items lie, counted from their address, and the first predefined type in them. `None` if they
    /// have too many blocks.
    pub fn region(&mut self, log: &mut Log, count: i64, handle: Handle) -> Option<(Region, Element)> {
        if self.mpi.bytes(count, handle) == 0 {
            return Some(Default::default());
        }
        self.regions.get(self.functions?, log, (handle, count), GENERATION.load(Ordering::Relaxed))
    }

    #[inline(never)]
    fn look_up(&mut self, log: &mut Log, slot: usize, handle: Handle) -> KnownType {
        let (size, generation) = (self.mpi.bytes(1, handle), GENERATION.load(Ordering::Relaxed));
        let fits =
            |it: &KnownType| (it.handle, it.size) == (handle, size) && it.generation.is_none_or(|it| it == generation);
        if let Some(known) = self.recent[slot].into_iter().find(fits) {
            return known;
        }
        let functions = self.functions.filter(|_| size > 0);
        let id = functions.and_then(|it| it.signature(handle)).and_then(|signature| {
            if self.ids.len() >= MOST_SIGNATURES {
                return self.ids.get(&signature).copied();
            }
            Some(*self.ids.entry(signature).or_insert_with_key(|it| log.define_datatype(it.clone())))
        });
        let generation = functions.is_none_or(|it| it.is_derived(handle)).then_some(generation);
        let known = KnownType { handle, generation, size, id };
        self.recent[slot] = [known, self.recent[slot][0]];
        known
    }
}
