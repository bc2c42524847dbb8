//! Takes datatypes apart and packs data by them.
//!
//! Every pointer that is passed is to a local variable or array, zeroed and at least as large as what
//! MPI writes there; the targets are little-endian. Each `SAFETY` note below relies on that.

use super::abi::{COMBINERS, Combiner};
use super::{Callee, Code, Handle, Handles, Library, SUCCESS, Word, find, out};
use std::ffi::CStr;

pub struct Datatypes {
    pub(super) mpi: &'static Library,
    /// Whether `envelope` and `contents` are the large-count forms. Where those exist, the plain
    /// ones refuse some types.
    large: bool,
    envelope: Callee,
    contents: Callee,
    name: Callee,
    hindexed: Callee,
    resized: Callee,
    commit: Callee,
    free: Callee,
    pack: Callee,
    unpack: Callee,
}

/// The arguments of the call that made a datatype. A named type has none.
#[derive(Default)]
pub struct Recipe {
    pub combiner: Option<Combiner>,
    /// In the order of the constructor's arguments.
    pub numbers: Vec<i64>,
    /// Give them back with [`Datatypes::release`].
    pub parts: Vec<Handle>,
}

/// Where the items of a datatype lie.
#[derive(Clone, Copy)]
pub struct TypeExtent {
    /// From one item to the next.
    pub stride: isize,
    /// From an item's address to its lowest byte of data.
    pub lowest: isize,
    /// From there to just past its highest.
    pub width: usize,
}

impl Datatypes {
    pub fn find(mpi: &'static Library) -> Option<Self> {
        let large = find("PMPI_Type_get_envelope_c").is_some();
        Some(Self {
            mpi,
            large,
            envelope: find(if large { "PMPI_Type_get_envelope_c" } else { "PMPI_Type_get_envelope" })?,
            contents: find(if large { "PMPI_Type_get_contents_c" } else { "PMPI_Type_get_contents" })?,
            name: find("PMPI_Type_get_name")?,
            hindexed: find("PMPI_Type_create_hindexed")?,
            resized: find("PMPI_Type_create_resized")?,
            commit: find("PMPI_Type_commit")?,
            free: find("PMPI_Type_free")?,
            pack: find("PMPI_Pack")?,
            unpack: find("PMPI_Unpack")?,
        })
    }

    pub fn size(&self, datatype: Handle) -> usize {
        self.mpi.bytes(1, datatype) as usize
    }

    pub fn extent(&self, datatype: Handle) -> TypeExtent {
        let (mut unused, mut stride, mut lowest, mut width) = (0_i64, 0_i64, 0_i64, 0_i64);
        // SAFETY: see the module's comment.
        unsafe {
            self.mpi.queries.type_get_extent.invoke([datatype.0, out(&mut unused), out(&mut stride)]);
            self.mpi.queries.type_get_true_extent.invoke([datatype.0, out(&mut lowest), out(&mut width)]);
        }
        TypeExtent { stride: stride as isize, lowest: lowest as isize, width: width as usize }
    }

    pub fn name(&self, datatype: Handle) -> String {
        let (mut text, mut length) = ([0_u8; 256], 0_i32);
        // SAFETY: the buffer is twice the largest MPI_MAX_OBJECT_NAME known.
        unsafe { self.name.invoke([datatype.0, out(&mut text), out(&mut length)]) };
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether it is made of other types, and so may be freed.
    pub fn is_derived(&self, datatype: Handle) -> bool {
        self.envelope(datatype).0[3] > 0
    }

    pub fn recipe(&self, datatype: Handle) -> Recipe {
        let (lengths @ [integers, addresses, counts, parts], combiner) = self.envelope(datatype);
        if lengths == [0; 4] {
            return Recipe::default();
        }
        let (mut small, mut offsets) = (vec![0_i32; integers], vec![0_i64; addresses]);
        let (mut large, mut handles) =
            (vec![0_i64; counts], Handles::new(self.mpi, vec![Handle(0); parts].into_iter()));
        let [to_small, to_offsets, to_large, to_handles] =
            [small.as_mut_ptr() as Word, offsets.as_mut_ptr() as _, large.as_mut_ptr() as _, handles.address()];
        let arguments: &[Word] = if self.large {
            &[datatype.0, integers, addresses, counts, parts, to_small, to_offsets, to_large, to_handles]
        } else {
            &[datatype.0, integers, addresses, parts, to_small, to_offsets, to_handles]
        };
        // SAFETY: see the module's comment.
        if unsafe { self.contents.call_with(arguments) } != SUCCESS {
            return Recipe::default();
        }
        let mut numbers = Vec::from_iter(small.into_iter().map(i64::from).chain(offsets));
        // Of a subarray with large counts, only the first and the last argument are integers.
        let place = numbers.len().min(1);
        numbers.splice(place..place, large);
        let combiner = self.mpi.abi.combiners.iter().position(|&it| it == combiner).map(|place| COMBINERS[place].0);
        Recipe { combiner, numbers, parts: (0..parts).map(|index| handles.get(index)).collect() }
    }

    /// A committed copy of our own, whose data starts at its address: a type may outlive the
    /// program's handle, and some libraries will not pack from `MPI_BOTTOM`. `MPI_Type_dup` would
    /// run the program's attribute callbacks.
    pub fn copy(&self, datatype: Handle, extent: TypeExtent) -> Option<Handle> {
        let (mut one, mut shift, mut shifted, mut copy) = (1_i32, -extent.lowest, 0_usize, 0_usize);
        let succeeded = |code: Word| code as Code == SUCCESS;
        // SAFETY: see the module's comment.
        unsafe {
            if !succeeded(self.hindexed.invoke([1, out(&mut one), out(&mut shift), datatype.0, out(&mut shifted)])) {
                return None;
            }
            let made = succeeded(self.resized.invoke([shifted, 0, extent.stride as Word, out(&mut copy)]));
            self.release(Handle(shifted));
            (made && succeeded(self.commit.invoke([out(&mut copy)]))).then_some(Handle(copy))
        }
    }

    /// Gives back a copy, or a part of a recipe.
    pub fn release(&self, mut datatype: Handle) {
        if self.is_derived(datatype) {
            // SAFETY: see the module's comment.
            unsafe { self.free.invoke([out(&mut datatype.0)]) };
        }
    }

    /// Fills `packed` with `count` items, and tells whether it did.
    ///
    /// # Safety
    /// The items at `address` are readable.
    pub unsafe fn pack(&self, address: Word, count: usize, datatype: Handle, packed: &mut [u8]) -> bool {
        let mut position = 0_i32;
        let arguments = [
            address,
            count,
            datatype.0,
            packed.as_mut_ptr() as Word,
            packed.len(),
            out(&mut position),
            self.mpi.private.0,
        ];
        // SAFETY: the caller vouches for the items; for the rest, see the module's comment.
        let code = unsafe { self.pack.call_with(&arguments) };
        code == SUCCESS && position as usize == packed.len()
    }

    /// Spreads `packed` over one item of a [`copy`](Self::copy) that `memory` holds, and tells whether it did.
    ///
    /// # Safety
    /// `memory` is as wide as the item.
    pub(super) unsafe fn unpack(&self, packed: &[u8], datatype: Handle, memory: &mut [u8]) -> bool {
        let (mut position, [from, to]) = (0_i32, [packed.as_ptr() as Word, memory.as_mut_ptr() as Word]);
        let arguments = [from, packed.len(), out(&mut position), to, 1, datatype.0, self.mpi.private.0];
        // SAFETY: the caller vouches for the memory; for the rest, see the module's comment.
        unsafe { self.unpack.call_with(&arguments) == SUCCESS }
    }

    /// How many integers, addresses, large counts and types its recipe has, and its combiner.
    fn envelope(&self, datatype: Handle) -> ([usize; 4], i32) {
        // An `int` lands in the low half of each.
        let (mut lengths, mut combiner) = ([0_usize; 4], 0_i32);
        let [integers, addresses, counts, parts] = lengths.each_mut().map(out);
        // SAFETY: see the module's comment.
        unsafe {
            if self.large {
                self.envelope.invoke([datatype.0, integers, addresses, counts, parts, out(&mut combiner)]);
            } else {
                self.envelope.invoke([datatype.0, integers, addresses, parts, out(&mut combiner)]);
            }
        }
        (lengths, combiner)
    }
}
