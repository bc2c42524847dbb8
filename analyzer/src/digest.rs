//! The hash behind labels and fingerprints. Users store fingerprints, so it must never change.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest(pub u64);

impl Digest {
    #[inline]
    #[must_use]
    pub fn with(self, word: impl Into<u64>) -> Self {
        Self(scramble(self.0.rotate_left(23).wrapping_add(0x9e37_79b9_7f4a_7c15) ^ word.into()))
    }

    pub fn of(words: impl IntoIterator<Item = u64>) -> u64 {
        words.into_iter().fold(Self::default(), Self::with).0
    }
}

/// A bijection in which each input bit affects each output bit (the constants are SplitMix64's).
#[inline]
pub(crate) fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}
