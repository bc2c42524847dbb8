//! An array of handles as the library lays it out.

use super::{Handle, Library, Word};
use smallvec::{SmallVec, smallvec};

pub struct Handles {
    words: SmallVec<[Word; 4]>,
    /// Handles of four bytes lie two to a word, the first in its low half.
    is_narrow: bool,
}

impl Handles {
    pub fn new(mpi: &Library, handles: impl ExactSizeIterator<Item = Handle>) -> Self {
        let mut array = Self { words: smallvec![0; handles.len()], is_narrow: mpi.abi.handle_bytes == 4 };
        handles.enumerate().for_each(|(index, handle)| array.set(index, handle));
        array
    }

    pub fn get(&self, index: usize) -> Handle {
        Handle(if self.is_narrow {
            (self.words[index / 2] >> (index % 2 * 32)) as u32 as Word
        } else {
            self.words[index]
        })
    }

    pub fn set(&mut self, index: usize, handle: Handle) {
        if self.is_narrow {
            let (word, shift) = (&mut self.words[index / 2], index % 2 * 32);
            *word = *word & !(0xffff_ffff << shift) | handle.0 << shift;
        } else {
            self.words[index] = handle.0;
        }
    }

    pub fn address(&mut self) -> Word {
        self.words.as_mut_ptr().expose_provenance()
    }
}
