//! The processes that share one analysis. All of them make the same exchanges in the same order.

use bincode::config::standard;
use bincode::{Decode, Encode};
use std::ops::Range;

pub trait Workers {
    fn size(&self) -> usize;

    /// This process's number. Member 0 gets the result.
    fn member(&self) -> usize;

    /// Sends parcel k to member k, and returns what each member sent here.
    fn exchange(&self, parcels: Vec<Vec<u8>>) -> Vec<Vec<u8>>;
}

pub struct Alone;

impl Workers for Alone {
    fn size(&self) -> usize {
        1
    }

    fn member(&self) -> usize {
        0
    }

    fn exchange(&self, parcels: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        parcels
    }
}

impl dyn Workers + '_ {
    /// [`Workers::exchange`] for values.
    pub(crate) fn deal<T: Encode + Decode<()>>(&self, values: Vec<T>) -> Vec<T> {
        if self.size() == 1 {
            return values;
        }
        let pack = |value| bincode::encode_to_vec(value, standard()).expect("the values of an analysis can be encoded");
        let unpack =
            |bytes: Vec<u8>| bincode::decode_from_slice(&bytes, standard()).expect("all members run one program").0;
        self.exchange(values.into_iter().map(pack).collect()).into_iter().map(unpack).collect()
    }

    /// Gives every member the values of all, by member.
    pub(crate) fn share<T: Encode + Decode<()> + Clone>(&self, values: Vec<T>) -> Vec<T> {
        self.deal(vec![values; self.size()]).concat()
    }

    /// Gives member 0 the values of all, by member, and the others none.
    pub(crate) fn collect<T: Encode + Decode<()>>(&self, values: Vec<T>) -> Vec<T> {
        let parcels = std::iter::once(values).chain(std::iter::repeat_with(Vec::new)).take(self.size());
        self.deal(parcels.collect()).into_iter().flatten().collect()
    }

    /// The items that `member` is in charge of, among so many.
    pub(crate) fn part(&self, member: usize, items: usize) -> Range<usize> {
        items * member / self.size()..items * (member + 1) / self.size()
    }

    /// Gives each member its [`part`](Self::part) of each of these rows. The result has, by member, that member's rows.
    pub(crate) fn split_rows<T: Encode + Decode<()>>(&self, rows: Vec<Vec<T>>) -> Vec<Vec<Vec<T>>> {
        let mut parcels = Vec::from_iter((0..self.size()).map(|_| Vec::new()));
        for mut row in rows {
            let length = row.len();
            parcels
                .iter_mut()
                .enumerate()
                .rev()
                .for_each(|(member, it)| it.push(row.split_off(self.part(member, length).start)));
        }
        self.deal(parcels)
    }

    /// The inverse of [`split_rows`](Self::split_rows).
    pub(crate) fn join_rows<T: Encode + Decode<()>>(&self, parcels: Vec<Vec<Vec<T>>>) -> Vec<Vec<T>> {
        let join = |mut rows: Vec<Vec<T>>, more: Vec<Vec<T>>| {
            rows.iter_mut().zip(more).for_each(|(row, more)| row.extend(more));
            rows
        };
        self.deal(parcels).into_iter().reduce(join).unwrap_or_default()
    }
}
