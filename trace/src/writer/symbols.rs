//! Numbers the entries and exits that were written before, so that a repeat costs a byte or three.

use crate::{Call, Outcome};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::hash::Hash;

/// Past either bound the tables start afresh, which keeps the writer's memory flat.
const MOST_SYMBOLS: u32 = 1 << 15;
const MOST_ENCODED_BYTES: usize = 1 << 20;
/// How many sites have a guess of their own.
const GUESSES: usize = 1 << 10;

/// A position in one of the two tables. As a guess it may be any number.
pub(crate) type TableIndex = u32;
const NO_GUESS: TableIndex = TableIndex::MAX;

struct Interned {
    symbol: u32,
    /// For a call: where its last outcome is.
    outcome: TableIndex,
}

type InternTable<T> = IndexMap<T, Interned, FxBuildHasher>;

/// A loop mostly repeats itself, so a good guess saves the hashing.
#[inline(always)]
fn check<T: Eq>(table: &InternTable<T>, value: &T, guess: TableIndex) -> Option<u32> {
    let (known, interned) = table.get_index(guess as usize)?;
    if known == value { Some(interned.symbol) } else { None }
}

fn find<T: Eq + Hash>(table: &InternTable<T>, value: &T, guess: TableIndex) -> Option<TableIndex> {
    check(table, value, guess).map(|_| guess).or_else(|| Some(table.get_index_of(value)? as TableIndex))
}

pub(crate) struct SymbolTable {
    calls: InternTable<Call>,
    outcomes: InternTable<Outcome>,
    /// By site: where its last call is.
    guesses: Box<[TableIndex; GUESSES]>,
    encoded_bytes: usize,
}

impl SymbolTable {
    pub fn new() -> Self {
        Self {
            calls: InternTable::default(),
            outcomes: InternTable::default(),
            guesses: Box::new([NO_GUESS; GUESSES]),
            encoded_bytes: 0,
        }
    }

    pub fn call(&self, index: TableIndex) -> Option<&Call> {
        self.calls.get_index(index as usize).map(|(call, _)| call)
    }

    pub fn call_symbol(&self, index: TableIndex) -> u32 {
        self.calls[index as usize].symbol
    }

    /// The index and the symbol of `call`, if it repeats the last at its site.
    #[inline(always)]
    pub fn guess_call(&self, call: &Call) -> Option<(TableIndex, u32)> {
        let guess = self.guesses[call.site.0 as usize % GUESSES];
        check(&self.calls, call, guess).map(|symbol| (guess, symbol))
    }

    /// The symbol of `outcome`, if `call` ended so the last time.
    #[inline(always)]
    pub fn guess_outcome(&self, outcome: &Outcome, call: TableIndex) -> Option<u32> {
        check(&self.outcomes, outcome, self.calls.get_index(call as usize)?.1.outcome)
    }

    pub fn find_call(&mut self, call: &Call) -> Option<TableIndex> {
        let guess = &mut self.guesses[call.site.0 as usize % GUESSES];
        *guess = find(&self.calls, call, *guess)?;
        Some(*guess)
    }

    pub fn has_call(&self, call: &Call) -> bool {
        self.calls.contains_key(call)
    }

    /// For a call whose tags have been shifted back. Its site keeps no guess, which would be held against other tags.
    pub fn find_shifted_call(&mut self, call: &Call) -> Option<TableIndex> {
        self.guesses[call.site.index() % GUESSES] = NO_GUESS;
        Some(self.calls.get_index_of(call)? as TableIndex)
    }

    /// The symbol of `outcome`. `call` is the index of the call that ends, if it has one.
    pub fn find_outcome(&mut self, outcome: &Outcome, call: Option<TableIndex>) -> Option<u32> {
        let mut no_guess = 0;
        let call = call.and_then(|index| self.calls.get_index_mut(index as usize));
        let guess = call.map_or(&mut no_guess, |(_, call)| &mut call.outcome);
        *guess = find(&self.outcomes, outcome, *guess)?;
        Some(self.outcomes[*guess as usize].symbol)
    }

    pub fn add_call(&mut self, call: &Call, encoded_bytes: usize) -> TableIndex {
        self.encoded_bytes += encoded_bytes;
        self.calls.insert_full(call.clone(), Interned { symbol: self.count(), outcome: 0 }).0 as TableIndex
    }

    pub fn add_outcome(&mut self, outcome: &Outcome, encoded_bytes: usize) {
        self.encoded_bytes += encoded_bytes;
        self.outcomes.insert(outcome.clone(), Interned { symbol: self.count(), outcome: 0 });
    }

    pub fn is_full(&self) -> bool {
        self.count() >= MOST_SYMBOLS || self.encoded_bytes >= MOST_ENCODED_BYTES
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.outcomes.clear();
        self.guesses.fill(NO_GUESS);
        self.encoded_bytes = 0;
    }

    fn count(&self) -> u32 {
        (self.calls.len() + self.outcomes.len()) as u32
    }
}
