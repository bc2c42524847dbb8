//! Finds where the streams of two runs differ, apart from what the rules leave out.

use super::difference::{DifferenceKind, NumericChange, OutputDifference};
use super::lines::{Line, LineReader, lines};
use super::pairing::likeness;
use super::rules::{Matcher, Rules};
use super::streams::{Identity, RunOutput, Stream, StreamName};
use super::tokens::{skeleton, tokens};
use crate::Error;
use itertools::{EitherOrBoth, Itertools};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// How many of the other run's differing lines are searched for the counterpart of the first.
const SEARCHED_LINES: usize = 64;
/// The most characters of a line that are kept, from a little before its first difference.
const KEPT_CHARACTERS: usize = 400;

#[derive(Default)]
pub struct Comparer {
    matchers: FxHashMap<String, Matcher>,
    none: Matcher,
}

impl Comparer {
    pub fn new(rules: &Rules) -> Self {
        Self {
            matchers: rules.0.iter().map(|(key, rules)| (key.clone(), Matcher::of(rules))).collect(),
            ..Self::default()
        }
    }

    /// One for each stream that differs. Each is found only when it is asked for.
    pub fn differences<'a>(
        &'a self,
        runs: [&'a RunOutput; 2],
    ) -> impl Iterator<Item = Result<OutputDifference, Error>> + 'a {
        let (pairs, mut identity) = (runs[0].pairs(runs[1]).into_iter(), None);
        pairs.filter(|[own, theirs]| own.digest != theirs.digest).filter_map(move |streams| {
            let identity = identity.get_or_insert_with(|| runs[0].identity().joined(runs[1].identity()));
            self.of_streams(runs[0], streams, identity).transpose()
        })
    }

    /// The most telling difference: one of content comes before one of order.
    pub fn first(&self, runs: [&RunOutput; 2]) -> Result<Option<OutputDifference>, Error> {
        let found =
            self.differences(runs).take_while_inclusive(|it| it.as_ref().is_ok_and(|it| it.kind.may_be_mixing()));
        found.process_results(|found| found.min_by_key(|it| it.kind))
    }

    pub(super) fn reader<'a>(&'a self, stream: &StreamName, identity: &'a Identity) -> LineReader<'a> {
        LineReader::new(
            self.matchers.get(&stream.key()).unwrap_or(&self.none),
            identity,
            *stream == StreamName::FileNames,
        )
    }

    pub(super) fn of_streams(
        &self,
        run: &RunOutput,
        streams: [&Stream; 2],
        identity: &Identity,
    ) -> Result<Option<OutputDifference>, Error> {
        let name = &streams[0].name;
        let Some((own, theirs)) = streams[0].text()?.zip(streams[1].text()?) else {
            let kind = DifferenceKind::Digest;
            return Ok(Some(OutputDifference {
                stream: name.clone(),
                kind,
                lines: [None, None],
                number: 0,
                differing_lines: 0,
                size: None,
            }));
        };
        let (reader, texts) = (self.reader(name, identity), [&*own, &*theirs]);
        let left = reader.leftovers(texts);
        let is_shared = run.folder().traces.len() > 1 && matches!(name, StreamName::Standard(_) | StreamName::File(_));
        // What is left in a split run's own streams was written before `MPI_Init`, by ranks in any order.
        let is_ordered = *name != StreamName::FileNames && !(run.is_split && is_shared && !name.is_result());
        let (kind, pair) = match (left[0].first(), left[1].first()) {
            (None, None) => match first_out_of_order(&reader, texts).filter(|_| is_ordered) {
                Some(pair) => {
                    (if is_shared && !run.is_split { DifferenceKind::Order } else { DifferenceKind::Content }, pair)
                }
                None => return Ok(None),
            },
            (first, _) => {
                let kind = if is_shared && !run.is_split && is_jumbled(&left) {
                    DifferenceKind::Jumbled
                } else {
                    DifferenceKind::Content
                };
                let text = String::from_utf8_lossy(first.map_or(&[], |it| it.1));
                let is_like =
                    |it: &&(_, Line<'_>)| Reverse(likeness(&tokens(&text), &tokens(&String::from_utf8_lossy(it.1))));
                (kind, [first.copied(), left[1].iter().take(SEARCHED_LINES).min_by_key(is_like).copied()])
            }
        };
        let has_size = !left[0].is_empty() && *name != StreamName::FileNames;
        Ok(Some(OutputDifference {
            stream: name.clone(),
            kind,
            lines: excerpts(pair.map(|line| line.map(|it| it.1))),
            number: pair[0].or(pair[1]).map_or(0, |(number, _)| number + 1),
            differing_lines: left[0].len().max(left[1].len()),
            size: pair[0].zip(pair[1]).filter(|_| has_size).and_then(|(a, b)| size(&reader, [a.1, b.1])),
        }))
    }
}

fn first_out_of_order<'t>(reader: &LineReader<'_>, texts: [&'t [u8]; 2]) -> Option<[Option<(usize, Line<'t>)>; 2]> {
    let [own, theirs] = texts.map(|text| {
        let counted = lines(text).enumerate().filter_map(|line| Some((line, reader.essence(line.1)?)));
        counted.filter(|(_, essence)| !(essence.has_timings && reader.matcher.is_sorted_by_time))
    });
    let differs = |pair: &EitherOrBoth<_>| pair.as_ref().both().is_none_or(|((_, a), (_, b))| a != b);
    let (own, theirs) = own.zip_longest(theirs).find(differs)?.left_and_right();
    Some([own, theirs].map(|line| line.map(|(line, _)| line)))
}

/// Whether the lines have the same characters, or else the same but for their numbers in lines of other shapes.
fn is_jumbled(left: &[Vec<(usize, Line<'_>)>; 2]) -> bool {
    let [own, theirs] = left.each_ref().map(|lines| {
        let mut counts = [0_usize; 256];
        lines.iter().flat_map(|it| it.1).for_each(|&byte| counts[usize::from(byte)] += 1);
        counts
    });
    let shapes = |side: usize| {
        left[side].iter().fold(0_u64, |sum, it| sum.wrapping_add(skeleton(&tokens(&String::from_utf8_lossy(it.1)))))
    };
    let is_in_number = |byte: usize| b"0123456789.+-eE ".contains(&(byte as u8));
    let has_same_letters = || (0..256).all(|byte| own[byte] == theirs[byte] || is_in_number(byte));
    // It takes two lines to mix, and the last digits of one number may well be the same ones in another order.
    left[0].len().max(left[1].len()) > 1 && own == theirs || has_same_letters() && shapes(0) != shapes(1)
}

fn size(reader: &LineReader<'_>, lines: [Line<'_>; 2]) -> Option<NumericChange> {
    let texts = lines.map(|line| reader.text(line));
    let [own, theirs] = texts.each_ref().map(|text| {
        let tokens = tokens(text);
        Vec::from_iter(reader.ignored(&tokens).into_iter().zip(tokens))
    });
    let numbers = own.iter().zip(&theirs).filter(|(a, b)| !a.0 && !b.0 && own.len() == theirs.len());
    numbers
        .filter_map(|(a, b)| NumericChange::between(a.1.value()?, b.1.value()?))
        .max_by(|a, b| a.relative.total_cmp(&b.relative))
}

fn excerpts(lines: [Option<Line<'_>>; 2]) -> [Option<String>; 2] {
    let texts = lines.map(|line| line.map(String::from_utf8_lossy));
    let [own, theirs] = texts.each_ref().map(|text| text.as_deref().unwrap_or_default());
    let shared = own.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
    let skipped = if shared > KEPT_CHARACTERS / 2 { shared - KEPT_CHARACTERS / 8 } else { 0 };
    let excerpt = |text: &str| {
        let (mut rest, start) = (text.trim_end().chars().skip(skipped), if skipped > 0 { "..." } else { "" });
        let kept = String::from_iter(rest.by_ref().take(KEPT_CHARACTERS));
        format!("{start}{kept}{}", if rest.next().is_some() { "..." } else { "" })
    };
    texts.each_ref().map(|text| text.as_deref().map(excerpt))
}
