//! The places of a request array that are worth asking about, so that n calls on n requests take linear time.

use crate::EventId;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// What a look at one place has shown.
pub(super) enum Prospect {
    /// Nothing is there until an edit says so.
    Empty,
    /// Its request cannot complete until this call has returned.
    After(EventId),
    /// Ask again at the next call.
    Open,
    /// As `Open`, and no more places are wanted for this call.
    Enough,
}

#[derive(Default)]
pub(super) struct Candidates {
    awake: Vec<u32>,
    /// By place.
    is_awake: Vec<bool>,
    asleep: BinaryHeap<Reverse<(EventId, u32)>>,
}

impl Candidates {
    /// Starts afresh, on an array of this length.
    pub fn reset(&mut self, length: usize) {
        self.asleep.clear();
        self.awake.clear();
        self.awake.extend((0..length as u32).rev());
        self.is_awake.clear();
        self.is_awake.resize(length, true);
    }

    pub fn wake(&mut self, place: u32) {
        if let Some(is_awake @ false) = self.is_awake.get_mut(place as usize) {
            *is_awake = true;
            self.awake.push(place);
        }
    }

    /// Looks at the places whose requests might complete in `call`.
    pub fn visit(&mut self, call: EventId, mut look: impl FnMut(u32) -> Prospect) {
        while let Some(&Reverse((since, place))) = self.asleep.peek()
            && since < call
        {
            self.asleep.pop();
            self.wake(place);
        }
        for position in (0..self.awake.len()).rev() {
            let place = self.awake[position];
            match look(place) {
                Prospect::Enough => return,
                Prospect::Open => continue,
                Prospect::After(since) => self.asleep.push(Reverse((since, place))),
                Prospect::Empty => {}
            }
            self.is_awake[place as usize] = false;
            self.awake.swap_remove(position);
        }
    }
}
