//! Every line in which two streams differ, apart from what the rules leave out, and how it differs.

use super::difference::NumericChange;
use super::lines::{Line, LineReader};
use super::pairing;
use super::tokens::{Token, skeleton, tokens};
use crate::store::digest_of;

pub(super) struct Edit<'t> {
    /// In each stream that has it, with its number from 0.
    pub lines: [Option<(usize, Line<'t>)>; 2],
    /// Of the first of the lines that is there: a digest of its text, and one that leaves out its numbers.
    pub digest: u64,
    pub shape: u64,
    /// The places of the numbers that differ. Empty if more than numbers do.
    pub numbers: Vec<(usize, NumericChange)>,
}

/// In the order of the first stream, and then the lines that only the second has.
pub(super) fn edits<'t>(reader: &LineReader<'_>, texts: [&'t [u8]; 2]) -> Vec<Edit<'t>> {
    let left = reader.leftovers(texts);
    let plain = left.each_ref().map(|lines| Vec::from_iter(lines.iter().map(|it| reader.text(it.1))));
    let counted = |side: usize, place: usize| {
        let mut tokens = tokens(&plain[side][place]);
        let mut ignored = reader.matcher.mask(&tokens).into_iter().flat_map(|mask| mask.ignored);
        tokens.retain(|_| ignored.next() != Some(true));
        tokens
    };
    let edit = |places: [Option<usize>; 2]| {
        let side = usize::from(places[0].is_none());
        let lines = [0, 1].map(|side| places[side].map(|place| left[side][place]));
        let tokens = [0, 1].map(|side| places[side].map(|place| counted(side, place)).unwrap_or_default());
        let digest = lines[side].map_or(0, |(_, line)| digest_of(line));
        Edit { lines, digest, shape: skeleton(&tokens[side]), numbers: changed_numbers(reader, &tokens) }
    };
    let partners = pairing::pair(left.each_ref().map(Vec::len), counted);
    let mut is_added = vec![true; left[1].len()];
    partners.iter().flatten().for_each(|&new| is_added[new] = false);
    let added = (0..left[1].len()).filter(|&new| is_added[new]).map(|new| [None, Some(new)]);
    partners.iter().enumerate().map(|(old, &new)| [Some(old), new]).chain(added).map(edit).collect()
}

fn changed_numbers(reader: &LineReader<'_>, [old, new]: &[Vec<Token<'_>>; 2]) -> Vec<(usize, NumericChange)> {
    if skeleton(old) != skeleton(new) {
        return Vec::new();
    }
    let differs = |(a, b): (&Token<'_>, &Token<'_>)| a != b && !(reader.is_process_id(*a) && reader.is_process_id(*b));
    let changed = old.iter().zip(new).enumerate().filter(|&(_, pair)| differs(pair));
    let sizes = changed.map(|(place, (a, b))| Some((place, NumericChange::between(a.value()?, b.value()?)?)));
    sizes.collect::<Option<_>>().unwrap_or_default()
}
