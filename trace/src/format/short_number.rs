//! The codes and delays of format 2, which are most of a trace. They take fewer bytes than `bincode`'s numbers.

use super::ENCODING;

/// The least first byte, and the least value, of the numbers that take two bytes and three.
const TWO_BYTES: (u8, u64) = (192, 192);
const THREE_BYTES: (u8, u64) = (240, TWO_BYTES.1 + (48 << 8));
/// This first byte has a number of `bincode` after it.
const LONG: (u8, u64) = (255, THREE_BYTES.1 + (15 << 16));

/// The bytes with the first lowest, and how many they are. `None` for a long one.
#[inline(always)]
pub(crate) fn packed(value: u64) -> Option<(u64, usize)> {
    if value < TWO_BYTES.1 {
        Some((value, 1))
    } else if value < THREE_BYTES.1 {
        let rest = value - TWO_BYTES.1;
        Some(((u64::from(TWO_BYTES.0) + (rest >> 8)) | (rest & 0xff) << 8, 2))
    } else {
        let rest = value - THREE_BYTES.1;
        (value < LONG.1).then_some(((u64::from(THREE_BYTES.0) + (rest >> 16)) | (rest & 0xffff) << 8, 3))
    }
}

pub(crate) fn push(items: &mut Vec<u8>, value: u64) {
    match packed(value) {
        Some((bytes, length)) => items.extend(&bytes.to_le_bytes()[..length]),
        None => _ = bincode::encode_into_std_write((LONG.0, value), items, ENCODING),
    }
}

#[inline(always)]
pub(crate) fn take(items: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **items {
        [first, ref rest @ ..] if first < TWO_BYTES.0 => (first.into(), rest),
        [first, low, ref rest @ ..] if first < THREE_BYTES.0 => {
            (TWO_BYTES.1 + u64::from(u16::from_le_bytes([low, first - TWO_BYTES.0])), rest)
        }
        [first, low, high, ref rest @ ..] if first < LONG.0 => {
            (THREE_BYTES.1 + u64::from(u32::from_le_bytes([low, high, first - THREE_BYTES.0, 0])), rest)
        }
        [first, ref rest @ ..] if first == LONG.0 => take_long(rest)?,
        _ => return None,
    };
    *items = rest;
    Some(value)
}

#[cold]
fn take_long(items: &[u8]) -> Option<(u64, &[u8])> {
    bincode::decode_from_slice(items, ENCODING).ok().map(|(value, length)| (value, &items[length..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_beside_each_limit_come_back_and_a_cut_one_does_not() {
        let limits = [(191, 1), (192, 2), (12_479, 2), (12_480, 3), (995_519, 3), (995_520, 6), (u64::MAX, 10)];
        for (value, length) in limits {
            let mut bytes = Vec::new();
            push(&mut bytes, value);
            assert_eq!((bytes.len(), take(&mut &bytes[..])), (length, Some(value)));
            assert_eq!(take(&mut &bytes[..length - 1]), None);
        }
    }
}
