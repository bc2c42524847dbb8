//! Items of one datatype in the program's memory, and their hash and sums.

use super::floats;
use super::padding::Padding;
use crate::host::memory;
use crate::mpi::{Datatypes, Handle, TypeExtent, Word};
use racetrace_trace::{FloatFormat, FloatSums, Region};
use std::slice;
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3Default;

/// Data is packed in pieces of about this size, or an item at a time if that is more.
const PIECE_BYTES: usize = 1 << 18;

/// A datatype that stays valid when the program frees its own handle.
pub struct Layout {
    types: &'static Datatypes,
    /// Its data starts at its address. `None` if the library would not make one.
    handle: Option<Handle>,
    size: usize,
    pub extent: TypeExtent,
    padding: Padding,
    format: Option<FloatFormat>,
    /// Whether memory already holds what packing would give.
    is_plain: bool,
}

pub struct Block {
    pub address: Word,
    pub count: usize,
    pub layout: Arc<Layout>,
}

impl Layout {
    /// `None` for a type without data.
    pub fn of(types: &'static Datatypes, datatype: Handle) -> Option<Self> {
        let size = Some(types.size(datatype)).filter(|&size| size > 0)?;
        let (extent, padding) = (types.extent(datatype), Padding::of(types, datatype));
        let is_derived = types.is_derived(datatype);
        let handle = if is_derived { types.copy(datatype, extent) } else { Some(datatype) };
        let is_plain = !is_derived && extent.stride == size as isize && padding.is_empty();
        Some(Self { types, handle, size, extent, padding, format: floats::format_of(types, datatype), is_plain })
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        self.handle.into_iter().for_each(|handle| self.types.release(handle));
    }
}

/// The hash of the first `limit` bytes that the blocks pack into, and their sums if they are floating-point
/// numbers of one format. `None` if they cannot be read.
pub fn hash(blocks: &[Block], mut limit: usize) -> Option<(u64, Option<FloatSums>)> {
    let format = blocks.first().and_then(|block| block.layout.format).filter(|_| limit > 0);
    let mut sums = format.filter(|_| blocks.iter().all(|block| block.layout.format == format)).map(FloatSums::new);
    let mut hasher = Xxh3Default::new();
    let mut take = |bytes: &[u8]| {
        hasher.update(bytes);
        sums.iter_mut().for_each(|sums| sums.extend(bytes));
    };
    for block in blocks {
        let bytes = block.count.saturating_mul(block.layout.size).min(limit);
        if bytes > 0 {
            block.feed(&mut take, bytes)?;
        }
        limit -= bytes;
    }
    Some((hasher.digest(), sums))
}

impl Block {
    fn feed(&self, take: &mut impl FnMut(&[u8]), bytes: usize) -> Option<()> {
        let Layout { types, handle, size, ref padding, is_plain, .. } = *self.layout;
        let count = bytes.div_ceil(size);
        if !self.is_readable(count) {
            return None;
        }
        if is_plain {
            // SAFETY: the bytes are readable, and the program leaves them alone while it is in MPI.
            take(unsafe { slice::from_raw_parts(self.address as *const u8, bytes) });
            return Some(());
        }
        let per_piece = (PIECE_BYTES / size).clamp(1, count);
        // MPI_Pack counts bytes in an `int`.
        i32::try_from(size).ok()?;
        let mut piece = Vec::new();
        piece.try_reserve_exact(per_piece * size).ok()?;
        for first in (0..count).step_by(per_piece) {
            let items = per_piece.min(count - first);
            piece.resize(items * size, 0);
            // SAFETY: the items are readable.
            unsafe { types.pack(self.item(first), items, handle?, &mut piece) }.then_some(())?;
            padding.clear(&mut piece);
            take(&piece[..piece.len().min(bytes - first * size)]);
        }
        Some(())
    }

    /// `None` if its bytes have gaps.
    pub fn region(&self) -> Option<Region> {
        let bytes = self.count.saturating_mul(self.layout.size) as u64;
        self.layout.is_plain.then_some(Region { start: self.address as i64, bytes, layout: None })
    }

    /// The address of an item's lowest byte.
    fn item(&self, index: usize) -> Word {
        let TypeExtent { stride, lowest, .. } = self.layout.extent;
        self.address.wrapping_add_signed(lowest).wrapping_add_signed(stride.wrapping_mul(index as isize))
    }

    /// A buffer lies wholly in host memory or wholly on a device, so its ends tell.
    fn is_readable(&self, count: usize) -> bool {
        let (first, last) = (self.item(0), self.item(count - 1));
        let highest = first.max(last).wrapping_add(self.layout.extent.width).wrapping_sub(1);
        memory::are_ends_readable(first.min(last), highest)
    }
}
