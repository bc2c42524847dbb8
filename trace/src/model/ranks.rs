//! Lists of ranks, stored as arithmetic runs so that a regular list takes a few bytes at any size.

use crate::Rank;
use bincode::{Decode, Encode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
struct Stride {
    first: u32,
    step: i32,
    count: u32,
}

impl Stride {
    fn at(self, position: u32) -> Rank {
        Rank(self.first.wrapping_add(position.wrapping_mul(self.step as u32)))
    }
}

/// An ordered list of world ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Ranks(Vec<Stride>);

impl Ranks {
    pub fn len(&self) -> usize {
        self.0.iter().map(|stride| stride.count as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = Rank> + '_ {
        self.0.iter().flat_map(|&stride| (0..stride.count).map(move |position| stride.at(position)))
    }

    /// Where `rank` stands in the list: its local rank, if the list is a group.
    pub fn position(&self, rank: Rank) -> Option<usize> {
        let mut before = 0;
        for stride in &self.0 {
            let distance = i64::from(rank.0) - i64::from(stride.first);
            let steps = distance.checked_div(stride.step.into()).unwrap_or(0);
            if (0..stride.count.into()).contains(&steps) && stride.at(steps as u32) == rank {
                return Some(before + steps as usize);
            }
            before += stride.count as usize;
        }
        None
    }
}

impl FromIterator<Rank> for Ranks {
    fn from_iter<I: IntoIterator<Item = Rank>>(ranks: I) -> Self {
        let mut strides: Vec<Stride> = Vec::new();
        for rank in ranks {
            match strides.last_mut() {
                Some(last) if last.count == 1 => {
                    last.step = rank.0.wrapping_sub(last.first) as i32;
                    last.count = 2;
                }
                Some(last) if last.at(last.count) == rank => last.count += 1,
                _ => strides.push(Stride { first: rank.0, step: 0, count: 1 }),
            }
        }
        Self(strides)
    }
}
