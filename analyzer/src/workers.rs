//! The processes that share one analysis. All of them make the same exchanges in the same order.

use bincode::config::standard;
use bincode::{Decode, Encode};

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
}
