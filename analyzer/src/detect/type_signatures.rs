//! Whether the datatype of what was sent fits that of what receives it.

use crate::matching::{Job, Process};
use racetrace_trace::{Datatype, DatatypeId};
use rustc_hash::FxHashMap;

/// These match any type.
const UNTYPED: [&str; 2] = ["MPI_BYTE", "MPI_PACKED"];
/// Signatures repeat, so two that agree for this many runs are taken to agree throughout.
const COMPARED_RUNS: usize = 256;

pub(super) struct Signatures {
    /// By rank and datatype, a number that equal signatures share.
    numbers: Vec<Vec<usize>>,
}

impl Signatures {
    pub fn of(job: &Job) -> Self {
        let mut known: FxHashMap<&Datatype, usize> = FxHashMap::default();
        let mut number = |datatype| {
            let next = known.len();
            *known.entry(datatype).or_insert(next)
        };
        Self { numbers: job.processes.iter().map(|it| it.trace.datatypes.iter().map(&mut number).collect()).collect() }
    }

    /// The first predefined types in which the two differ within so many bytes.
    #[inline]
    pub fn conflict<'a>(&self, sides: [(&'a Process, Option<DatatypeId>); 2], bytes: u64) -> Option<[&'a str; 2]> {
        let [(sender, Some(sent)), (receiver, Some(received))] = sides else { return None };
        if self.numbers[sender.rank().index()][sent.index()] == self.numbers[receiver.rank().index()][received.index()]
        {
            return None;
        }
        first_conflict([&sender.trace.datatypes[sent.index()], &receiver.trace.datatypes[received.index()]], bytes)
    }
}

fn first_conflict(types: [&Datatype; 2], mut bytes: u64) -> Option<[&str; 2]> {
    let length = |side: usize, run: usize| match &types[side].runs[..] {
        [_] => u64::MAX,
        runs => runs[run].1,
    };
    let (mut runs, mut left) = ([0; 2], [length(0, 0), length(1, 0)]);
    for _ in 0..COMPARED_RUNS {
        let names = [0, 1].map(|side| types[side].runs[runs[side]].0.as_str());
        if bytes == 0 {
            break;
        } else if names[0] != names[1] && !names.iter().any(|name| UNTYPED.contains(name)) {
            return Some(names);
        }
        let step = bytes.min(left[0]).min(left[1]);
        bytes -= step;
        for side in 0..2 {
            left[side] -= step;
            if left[side] == 0 {
                runs[side] = (runs[side] + 1) % types[side].runs.len();
                left[side] = length(side, runs[side]);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conflict(sent: &[(&str, u64)], received: &[(&str, u64)], bytes: u64) -> Option<String> {
        let types = [sent, received].map(|it| Datatype { runs: it.iter().map(|it| (it.0.to_owned(), it.1)).collect() });
        first_conflict(types.each_ref(), bytes).map(|names| names.join(" "))
    }

    #[test]
    fn only_the_bytes_of_the_message_count_and_untyped_ones_match_anything() {
        let (pair, two_pairs) = ([("int", 4), ("real", 8)], [("int", 4), ("real", 8), ("int", 4), ("real", 8)]);
        assert_eq!(conflict(&pair, &two_pairs, 1 << 40), None);
        assert_eq!(conflict(&[("int", 4)], &pair, 4), None);
        assert_eq!(conflict(&[("int", 4)], &pair, 8).unwrap(), "int real");
        assert_eq!(conflict(&pair, &[("int", 4), ("real", 16)], 24).unwrap(), "int real");
        assert_eq!(conflict(&pair, &[("MPI_BYTE", 1)], 24), None);
    }
}
