//! Which datatypes hold nothing but floating-point numbers of one format.

use crate::mpi::{Datatypes, Handle, Recipe};
use racetrace_trace::FloatFormat;

pub fn format_of(types: &Datatypes, datatype: Handle) -> Option<FloatFormat> {
    let Recipe { numbers, parts, .. } = types.recipe(datatype);
    let mut formats = parts.iter().map(|&part| format_of(types, part));
    let format = match (formats.next(), &numbers[..]) {
        (Some(first), _) => first.filter(|_| formats.all(|format| format == first)),
        (None, &[precision, range]) => by_precision(precision, range),
        (None, _) => by_name(&types.name(datatype), types.size(datatype)),
    };
    parts.into_iter().for_each(|part| types.release(part));
    format.filter(|&format| format != FloatFormat::Extended || cfg!(target_arch = "x86_64"))
}

/// For the types that Fortran asks for by decimal precision and range.
fn by_precision(precision: i64, range: i64) -> Option<FloatFormat> {
    match (precision, range) {
        (..=6, ..=37) => Some(FloatFormat::Single),
        (..=15, ..=307) => Some(FloatFormat::Double),
        (..=18, _) => Some(FloatFormat::Extended),
        _ => None,
    }
}

fn by_name(name: &str, size: usize) -> Option<FloatFormat> {
    let is_floating = ["FLOAT", "DOUBLE", "REAL", "COMPLEX"].iter().any(|word| name.contains(word));
    let numbers = (1 + usize::from(name.contains("COMPLEX"))) * (1 + usize::from(name.starts_with("MPI_2")));
    match size / numbers {
        _ if !is_floating || name.ends_with("_INT") => None,
        4 => Some(FloatFormat::Single),
        8 => Some(FloatFormat::Double),
        16 if name.contains("LONG_DOUBLE") => Some(FloatFormat::Extended),
        _ => None,
    }
}
