//! Numbers the entries and exits that were written before, so that a repeat costs a byte or three.

use crate::{Call, Outcome};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash};

/// Past either bound the tables start afresh, which keeps the writer's memory flat.
const MOST_SYMBOLS: u32 = 1 << 15;
const MOST_ENCODED_BYTES: usize = 1 << 20;
/// How many sites have a guess of their own.
const GUESSES: usize = 1 << 10;

/// A position in one of the two tables. As a guess it may be any number.
pub(crate) type Place = u32;

pub(crate) struct Known<T> {
    pub value: T,
    pub symbol: u32,
    /// For a call: where its last outcome is.
    outcome: Place,
}

struct Table<T> {
    places: HashTable<Place>,
    known: Vec<Known<T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { places: HashTable::new(), known: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    /// A loop mostly repeats itself, so a good guess saves the hashing.
    #[inline(always)]
    fn check(&self, value: &T, guess: Place) -> Option<&Known<T>> {
        let known = self.known.get(guess as usize)?;
        if known.value == *value { Some(known) } else { None }
    }

    fn find(&self, value: &T, guess: Place) -> Option<Place> {
        if self.check(value, guess).is_some() { Some(guess) } else { self.search(value) }
    }

    #[inline(never)]
    fn search(&self, value: &T) -> Option<Place> {
        self.places.find(FxBuildHasher.hash_one(value), |&place| self.known[place as usize].value == *value).copied()
    }

    fn add(&mut self, value: &T, symbol: u32) -> Place {
        let Self { places, known } = self;
        let place = known.len() as Place;
        known.push(Known { value: value.clone(), symbol, outcome: 0 });
        let rehash = |&place: &Place| FxBuildHasher.hash_one(&known[place as usize].value);
        places.insert_unique(FxBuildHasher.hash_one(value), place, rehash);
        place
    }

    fn clear(&mut self) {
        self.places.clear();
        self.known.clear();
    }
}

pub(crate) struct Symbols {
    calls: Table<Call>,
    outcomes: Table<Outcome>,
    /// By site: where its last call is.
    guesses: Box<[Place; GUESSES]>,
    encoded_bytes: usize,
}

impl Symbols {
    pub fn new() -> Self {
        Self { calls: Table::default(), outcomes: Table::default(), guesses: Box::new([0; GUESSES]), encoded_bytes: 0 }
    }

    pub fn call(&self, place: Place) -> &Known<Call> {
        &self.calls.known[place as usize]
    }

    /// The place and the symbol of `call`, if it repeats the last at its site.
    #[inline(always)]
    pub fn guess_call(&self, call: &Call) -> Option<(Place, u32)> {
        let guess = self.guesses[call.site.0 as usize % GUESSES];
        self.calls.check(call, guess).map(|known| (guess, known.symbol))
    }

    /// The symbol of `outcome`, if `call` ended so the last time.
    #[inline(always)]
    pub fn guess_outcome(&self, outcome: &Outcome, call: Place) -> Option<u32> {
        self.outcomes.check(outcome, self.calls.known.get(call as usize)?.outcome).map(|known| known.symbol)
    }

    pub fn find_call(&mut self, call: &Call) -> Option<Place> {
        let guess = &mut self.guesses[call.site.0 as usize % GUESSES];
        *guess = self.calls.find(call, *guess)?;
        Some(*guess)
    }

    /// The symbol of `outcome`. `call` is the place of the call that ends, if it has one.
    pub fn find_outcome(&mut self, outcome: &Outcome, call: Option<Place>) -> Option<u32> {
        let mut no_guess = 0;
        let call = call.and_then(|place| self.calls.known.get_mut(place as usize));
        let guess = call.map_or(&mut no_guess, |call| &mut call.outcome);
        *guess = self.outcomes.find(outcome, *guess)?;
        Some(self.outcomes.known[*guess as usize].symbol)
    }

    pub fn add_call(&mut self, call: &Call, encoded_bytes: usize) -> Place {
        self.encoded_bytes += encoded_bytes;
        self.calls.add(call, self.count())
    }

    pub fn add_outcome(&mut self, outcome: &Outcome, encoded_bytes: usize) {
        self.encoded_bytes += encoded_bytes;
        self.outcomes.add(outcome, self.count());
    }

    pub fn is_full(&self) -> bool {
        self.count() >= MOST_SYMBOLS || self.encoded_bytes >= MOST_ENCODED_BYTES
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.outcomes.clear();
        self.encoded_bytes = 0;
    }

    fn count(&self) -> u32 {
        (self.calls.known.len() + self.outcomes.known.len()) as u32
    }
}
