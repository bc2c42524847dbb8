//! The type signature of a datatype: which predefined types its data consist of, in order.

use super::{Datatypes, Handle, Recipe};
use racetrace_trace::Datatype;

/// A type with more runs than this counts as unknown.
const MOST_RUNS: usize = 64;
const INT_BYTES: u64 = 4;

type Runs = Vec<(String, u64)>;

impl Datatypes {
    /// `None` if it is unknown, or if the type has no data.
    pub fn signature(&self, datatype: Handle) -> Option<Datatype> {
        let size = Some(self.size(datatype) as u64).filter(|&size| size > 0)?;
        let Recipe { numbers, parts, .. } = self.recipe(datatype);
        let runs = match parts[..] {
            [] => predefined(&self.name(datatype), size),
            [part] => self.signature(part).map(|it| it.runs),
            // A struct's numbers are its count and then the length of each block.
            _ => self.of_struct(parts.iter().copied().zip(numbers.into_iter().skip(1))),
        };
        parts.into_iter().for_each(|part| self.release(part));
        runs.map(|runs| Datatype { runs })
    }

    /// The name and size of the first predefined type in it.
    pub fn first_element(&self, datatype: Handle) -> (String, usize) {
        let parts = self.recipe(datatype).parts;
        let first = parts.iter().find(|&&part| self.size(part) > 0).map(|&part| self.first_element(part));
        parts.into_iter().for_each(|part| self.release(part));
        first.unwrap_or_else(|| (self.name(datatype), self.size(datatype)))
    }

    fn of_struct(&self, blocks: impl Iterator<Item = (Handle, i64)>) -> Option<Runs> {
        let mut all = Runs::new();
        for (part, length) in blocks {
            let mut left = (self.size(part) as u64).saturating_mul(length as u64);
            let runs = if left > 0 { self.signature(part)?.runs } else { continue };
            for (name, bytes) in runs.iter().cycle() {
                let bytes = if runs.len() == 1 { left } else { left.min(*bytes) };
                match all.last_mut().filter(|last| last.0 == *name) {
                    Some(last) => last.1 = last.1.saturating_add(bytes),
                    None => all.push((name.clone(), bytes)),
                }
                left -= bytes;
                (all.len() <= MOST_RUNS).then_some(())?;
                if left == 0 {
                    break;
                }
            }
        }
        Some(all)
    }
}

/// The pairs for `MPI_MINLOC` are defined as two of a type, or as a type and an `int`.
fn predefined(name: &str, size: u64) -> Option<Runs> {
    let name = name.strip_prefix("MPI_")?;
    let run = |name: &str, bytes| (format!("MPI_{name}"), bytes);
    Some(match (name.strip_prefix('2'), name.strip_suffix("_INT")) {
        (Some(half), _) => vec![run(half, size)],
        (_, Some("LONG_LONG")) => vec![run("LONG_LONG", size)],
        (_, Some(value)) if size > INT_BYTES => vec![run(value, size - INT_BYTES), run("INT", INT_BYTES)],
        _ => vec![run(name, size)],
    })
}
