//! The hash behind labels and fingerprints. Users store fingerprints, so it must never change.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest(pub u64);

impl Digest {
    #[inline]
    #[must_use]
    pub fn with(self, word: impl Into<u64>) -> Self {
        Self(scramble(self.0.rotate_left(23).wrapping_add(0x9e37_79b9_7f4a_7c15) ^ word.into()))
    }

    /// The word that the default digest was given to make this one.
    pub fn only_word(self) -> u64 {
        unscramble(self.0) ^ unscramble(Self::default().with(0_u64).0)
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

fn unscramble(word: u64) -> u64 {
    let word = (word ^ word >> 31 ^ word >> 62).wrapping_mul(0x3196_42b2_d24d_8ec3);
    let word = (word ^ word >> 27 ^ word >> 54).wrapping_mul(0x96de_1b17_3f11_9089);
    word ^ word >> 30 ^ word >> 60
}
