//! How a rival message differs from the one that a call got, and which differences show harm.

use bincode::{Decode, Encode};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Contrast {
    pub tag: bool,
    pub size: bool,
    pub line: bool,
    /// The two belong to different exchanges.
    pub round: bool,
    /// The rival is too long for the receive's buffer.
    pub overflows: bool,
    /// A probe finds the message, and then a wildcard is to receive it.
    pub ignores_probe: bool,
}

impl Contrast {
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let all = [(self.round, "round"), (self.tag, "tag"), (self.line, "line"), (self.size, "size")];
        all.into_iter().filter_map(|(differs, name)| differs.then_some(name))
    }

    /// Higher is more suspicious.
    pub fn weight(self) -> u8 {
        [self.overflows, self.round, self.tag, self.line, self.size]
            .into_iter()
            .fold(0, |all, it| all << 1 | u8::from(it))
    }

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            tag: self.tag || other.tag,
            size: self.size || other.size,
            line: self.line || other.line,
            round: self.round || other.round,
            overflows: self.overflows || other.overflows,
            ignores_probe: self.ignores_probe || other.ignores_probe,
        }
    }
}
