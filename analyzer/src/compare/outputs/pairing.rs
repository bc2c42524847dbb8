//! Pairs the lines that changed between a run and its control, whatever their order, and then their tokens.

use super::tokens::{Token, digest, skeleton};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::cmp::Reverse;
use std::collections::VecDeque;

/// How far ahead a line of another shape is sought, and the most tokens of such a line.
const SEARCHED_LINES: usize = 32;
const MOST_TOKENS: usize = 2_000;

/// What became of a token.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate<'a> {
    Stays,
    Becomes(Token<'a>),
    /// It is among several that became several others, as when `59.1s` becomes `1m 2.0s`.
    Reworded,
}

/// By old line, the position of its new one. `old` and `new` give the tokens of a line, and have so many lines.
pub(super) fn pair<'t>(counts: [usize; 2], line: impl Fn(usize, usize) -> Vec<Token<'t>>) -> Vec<Option<usize>> {
    // For each shape, each column's tokens in one run less those in the other. A column that sums to zero is steady.
    let mut columns: FxHashMap<u64, Vec<u64>> = FxHashMap::default();
    for (side, sign) in [(0, 1), (1, u64::MAX)] {
        for tokens in (0..counts[side]).map(|number| line(side, number)) {
            let sums = columns.entry(skeleton(&tokens)).or_insert_with(|| vec![0; tokens.len()]);
            sums.iter_mut()
                .zip(tokens)
                .for_each(|(sum, it)| *sum = sum.wrapping_add(digest([it.text]).wrapping_mul(sign)));
        }
    }
    let key = |tokens: Vec<Token<'_>>| {
        let shape = skeleton(&tokens);
        (shape, digest(tokens.iter().zip(&columns[&shape]).filter(|&(_, &sum)| sum == 0).map(|(token, _)| token.text)))
    };
    let mut waiting: FxHashMap<_, VecDeque<usize>> = FxHashMap::default();
    (0..counts[1]).for_each(|new| waiting.entry(key(line(1, new))).or_default().push_back(new));
    let mut partners = Vec::from_iter((0..counts[0]).map(|old| waiting.get_mut(&key(line(0, old)))?.pop_front()));

    let mut left = VecDeque::from_iter(waiting.into_values().flatten());
    left.make_contiguous().sort_unstable();
    for (old, partner) in partners.iter_mut().enumerate().filter(|(_, partner)| partner.is_none()) {
        let tokens = line(0, old);
        let scores = left.iter().take(SEARCHED_LINES).map(|&new| likeness(&tokens, &line(1, new))).enumerate();
        let best = scores.min_by_key(|&(_, score)| Reverse(score)).filter(|&(_, score)| score >= 500);
        *partner = best.and_then(|(place, _)| left.remove(place));
    }
    partners
}

/// From 0 to 2000: the share of tokens that the lines have in common, plus that share with all numbers taken as equal.
pub(super) fn likeness(a: &[Token<'_>], b: &[Token<'_>]) -> usize {
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    a.iter().for_each(|token| *counts.entry(token.text).or_default() += 1);
    let shared =
        b.iter().filter(|it| counts.get_mut(it.text).filter(|left| **left > 0).map(|left| *left -= 1).is_some());
    let (numbers, others): (Vec<&Token<'_>>, Vec<_>) = shared.partition(|token| token.is_number);
    let all_numbers = [a, b].map(|tokens| tokens.iter().filter(|token| token.is_number).count());
    1000 * (2 * others.len() + numbers.len() + all_numbers[0].min(all_numbers[1])) / a.len().max(b.len()).max(1)
}

/// By old token.
pub(super) fn fates<'a>(old: &[Token<'_>], new: &[Token<'a>]) -> Vec<Fate<'a>> {
    let by_place = |old: &[Token<'_>], new: &[Token<'a>]| {
        Vec::from_iter(old.iter().zip(new).map(|(a, &b)| if a.text == b.text { Fate::Stays } else { Fate::Becomes(b) }))
    };
    if old.len() == new.len() {
        return by_place(old, new);
    }
    let mut fates = vec![Fate::Reworded; old.len()];
    if old.len().max(new.len()) > MOST_TOKENS {
        return fates;
    }
    let texts = [Vec::from_iter(old.iter().map(|it| it.text)), Vec::from_iter(new.iter().map(|it| it.text))];
    let changes = capture_diff_slices(Algorithm::Myers, &texts[0], &texts[1]);
    for change in changes.iter().filter(|change| change.old_range().len() == change.new_range().len()) {
        fates[change.old_range()].copy_from_slice(&by_place(&old[change.old_range()], &new[change.new_range()]));
    }
    // New tokens between two that stay, as in a bar that grows, join the one before.
    for change in changes.iter().filter(|change| matches!(change, DiffOp::Insert { .. })) {
        fates.get_mut(change.old_range().start.saturating_sub(1)).into_iter().for_each(|fate| *fate = Fate::Reworded);
    }
    fates
}
