//! Numbers the records that were written before, so that a repeat costs a byte or three.

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;

/// Past either bound the table starts afresh, which keeps the writer's memory flat.
const MOST_SYMBOLS: usize = 1 << 15;
const MOST_BYTES: usize = 1 << 20;

struct Symbol {
    bytes: Range<usize>,
    /// The latest streak of failed polls that this call was part of; zero for none.
    failed_in: u64,
}

#[derive(Default)]
pub(crate) struct Symbols {
    numbers: HashTable<u32>,
    symbols: Vec<Symbol>,
    bytes: Vec<u8>,
}

impl Symbols {
    #[inline]
    pub fn find(&self, record: &[u8]) -> Option<u32> {
        let same = |&number: &u32| self.bytes[self.symbols[number as usize].bytes.clone()] == *record;
        self.numbers.find(FxBuildHasher.hash_one(record), same).copied()
    }

    pub fn add(&mut self, record: &[u8]) {
        let Self { numbers, symbols, bytes } = self;
        let number = symbols.len() as u32;
        symbols.push(Symbol { bytes: bytes.len()..bytes.len() + record.len(), failed_in: 0 });
        bytes.extend_from_slice(record);
        let rehash = |&number: &u32| FxBuildHasher.hash_one(&bytes[symbols[number as usize].bytes.clone()]);
        numbers.insert_unique(FxBuildHasher.hash_one(record), number, rehash);
    }

    pub fn is_full(&self) -> bool {
        self.symbols.len() >= MOST_SYMBOLS || self.bytes.len() >= MOST_BYTES
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        self.symbols.clear();
        self.bytes.clear();
    }

    pub fn failed_in(&mut self, number: u32) -> &mut u64 {
        &mut self.symbols[number as usize].failed_in
    }
}
