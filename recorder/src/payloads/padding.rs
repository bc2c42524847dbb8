//! The padding that survives packing: x86 keeps the 10 bytes of a long double in 16, and MPI
//! counts and copies them all.

use crate::mpi::{Datatypes, Handle, Recipe};
use std::ops::RangeInclusive;

const STORED: usize = 16;
const SIGNIFICANT: usize = 10;
/// The decimal precision and range of a double, and the precisions that only a long double serves.
const DOUBLE: (i64, i64) = (15, 307);
const EXTENDED: RangeInclusive<i64> = 16..=18;

/// Where long doubles lie in packed data.
#[derive(Default)]
pub struct Padding {
    /// The pattern repeats after this many bytes.
    period: usize,
    long_doubles: Vec<usize>,
}

impl Padding {
    pub fn of(types: &Datatypes, datatype: Handle) -> Self {
        let size = types.size(datatype);
        if !cfg!(target_arch = "x86_64") || size < STORED {
            return Self::default();
        }
        let Recipe { numbers, parts, .. } = types.recipe(datatype);
        let padding = match parts[..] {
            [] if is_long_double(&types.name(datatype), &numbers) => {
                Self { period: size, long_doubles: (0..size / STORED).map(|number| number * STORED).collect() }
            }
            [] => Self::default(),
            // Packed, any arrangement of one type is a row of it.
            [part] => Self::of(types, part),
            // A struct's numbers are its count and then the length of each block.
            _ => Self::of_struct(types, size, parts.iter().copied().zip(numbers.into_iter().skip(1))),
        };
        parts.into_iter().for_each(|part| types.release(part));
        padding
    }

    fn of_struct(types: &Datatypes, size: usize, blocks: impl Iterator<Item = (Handle, i64)>) -> Self {
        let (mut start, mut long_doubles) = (0, Vec::new());
        for (part, length) in blocks {
            let bytes = types.size(part) * length as usize;
            long_doubles.extend(Self::of(types, part).within(bytes).map(|offset| start + offset));
            start += bytes;
        }
        Self { period: size, long_doubles }
    }

    pub fn is_empty(&self) -> bool {
        self.long_doubles.is_empty()
    }

    /// Zeroes the padding in whole packed items.
    pub fn clear(&self, packed: &mut [u8]) {
        for offset in self.within(packed.len()) {
            packed.get_mut(offset + SIGNIFICANT..offset + STORED).unwrap_or_default().fill(0);
        }
    }

    fn within(&self, bytes: usize) -> impl Iterator<Item = usize> {
        let periods = if self.is_empty() { 0 } else { bytes / self.period };
        (0..periods).flat_map(move |number| self.long_doubles.iter().map(move |offset| number * self.period + offset))
    }
}

/// For a predefined type, real, complex or paired with an index. Those that Fortran asks for by
/// precision and range have the two as their `numbers`.
fn is_long_double(name: &str, numbers: &[i64]) -> bool {
    match *numbers {
        [precision, range] => EXTENDED.contains(&precision) || precision <= DOUBLE.0 && range > DOUBLE.1,
        _ => name.contains("LONG_DOUBLE"),
    }
}
