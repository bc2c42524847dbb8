//! Holds what later runs wrote against what the runs of a baseline wrote, beyond what varies among those.

use super::comparer::Comparer;
use super::difference::{DifferenceKind, OutputDifference};
use super::edits::{Edit, edits};
use super::findings::JudgedOutput;
use super::streams::{Stream, StreamName};
use super::variation::{Novelty, Variation};
use crate::Error;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// The most characters of a line that are kept, from a little before its first difference.
const KEPT_CHARACTERS: usize = 400;

/// One stream in each run that has it. The baseline's runs come first, and the last of them is the base.
pub struct StreamVersions<'a> {
    comparer: &'a Comparer,
    sides: [Vec<Version<'a>>; 2],
}

#[derive(Clone, Copy)]
struct Version<'a> {
    /// Its position in its side.
    run: usize,
    output: &'a JudgedOutput,
    stream: &'a Stream,
}

#[derive(Default)]
pub struct StreamComparison {
    /// By side, whether its runs differ in more than the order of lines and what the rules leave out.
    pub varies: [bool; 2],
    /// Whether the lines of some side's runs change places, or run into each other.
    pub is_mixed: bool,
    pub departure: Option<Departure>,
}

/// A difference that the baseline's own runs do not have.
pub struct Departure {
    pub difference: OutputDifference,
    /// The position of a run in each side.
    pub runs: [usize; 2],
    /// Whether every later run has it.
    pub is_constant: bool,
    /// Of its first line.
    pub novelty: Novelty,
    /// How many lines of the stream vary in the baseline.
    pub varying_lines: usize,
}

impl<'a> StreamVersions<'a> {
    /// The streams that both sides have. The outputs must not have adopted their equivalents.
    pub fn all(comparer: &'a Comparer, sides: [&'a [JudgedOutput]; 2]) -> Vec<Self> {
        let Some(base) = sides[0].last() else { return Vec::new() };
        let mut all = BTreeMap::<&StreamName, [Vec<Version<'a>>; 2]>::new();
        for (side, outputs) in sides.into_iter().enumerate() {
            for (run, output) in outputs.iter().enumerate() {
                for [own, stream] in base.output.pairs(&output.output) {
                    all.entry(&own.name).or_default()[side].push(Version { run, output, stream });
                }
            }
        }
        let mut all = Vec::from_iter(all.into_values().filter(|it| !it[1].is_empty()));
        all.sort_by_key(|it| it[0][it[0].len() - 1].stream.name != StreamName::Standard("stdout".to_owned()));
        all.into_iter().map(|sides| Self { comparer, sides }).collect()
    }

    pub fn name(&self) -> &'a StreamName {
        &self.last(0).stream.name
    }

    pub fn are_identical(&self) -> bool {
        self.sides.iter().flatten().map(|it| it.stream.digest).all_equal()
    }

    pub fn compare(&self) -> Result<StreamComparison, Error> {
        let mut found = StreamComparison::default();
        let mut orders_vary = [false; 2];
        for side in [0, 1] {
            for other in self.distinct(side) {
                let Some(difference) = self.difference([self.last(side), other])? else { continue };
                *if is_of_order(&difference) { &mut orders_vary[side] } else { &mut found.varies[side] } = true;
                found.is_mixed |= may_be_mixing(&difference);
            }
        }
        let mut differing = Vec::new();
        let later = self.distinct(1).collect_vec();
        for &version in &later {
            let Some(difference) = self.difference([self.last(0), version])? else { continue };
            let is_known = match difference.kind {
                DifferenceKind::Digest => found.varies[0],
                DifferenceKind::Order => found.is_mixed,
                DifferenceKind::Jumbled => found.is_mixed && self.has_lines_of_baseline(version)?,
                DifferenceKind::Content => is_of_order(&difference) && orders_vary[0],
            };
            differing.extend((!is_known).then_some((version, difference)));
        }
        let (whole, by_line): (Vec<_>, Vec<_>) = differing.into_iter().partition(|it| it.1.differing_lines == 0);
        found.departure = self.in_lines(&by_line, later.len())?.or_else(|| {
            let is_constant = whole.len() == later.len();
            let (version, difference) = whole.into_iter().next()?;
            Some(Departure {
                difference,
                runs: [self.last(0).run, version.run],
                is_constant,
                novelty: Novelty::New,
                varying_lines: 0,
            })
        });
        Ok(found)
    }

    /// `differing` are those of the `later` versions that have other lines than the base.
    fn in_lines(
        &self,
        differing: &[(Version<'a>, OutputDifference)],
        later: usize,
    ) -> Result<Option<Departure>, Error> {
        let mut variation = Variation::default();
        for other in self.distinct(0).filter(|_| !differing.is_empty()) {
            self.with_edits(other, |edits| edits.iter().for_each(|edit| variation.learn(edit)))?;
        }
        // A line of the base is known by its text, and a new one by its shape.
        let key = |edit: &Edit<'_>| if edit.lines[0].is_some() { edit.digest } else { edit.shape };
        let mut versions_with = FxHashMap::<u64, usize>::default();
        for &(version, _) in differing {
            let keys =
                self.with_edits(version, |all| BTreeSet::from_iter(unknown(&variation, all).map(|it| key(it.0))));
            keys?.into_iter().flatten().for_each(|key| *versions_with.entry(key).or_default() += 1);
        }
        for (version, difference) in differing.iter().filter(|_| !versions_with.is_empty()) {
            let departure = self.with_edits(*version, |all| {
                let (constant, mut rest): (Vec<_>, Vec<_>) =
                    unknown(&variation, all).partition(|it| versions_with.get(&key(it.0)) == Some(&later));
                rest.retain(|it| it.1 >= Novelty::New);
                let is_constant = !constant.is_empty();
                let lines = if is_constant { constant } else { rest };
                let place = |edit: &Edit<'_>| edit.lines.iter().flatten().next().map(|it| it.0);
                let &(first, novelty) = lines.iter().min_by_key(|it| (it.1 < Novelty::New, place(it.0)))?;
                let is_mixing = may_be_mixing(difference) && (variation.lines() == 0 || lines.len() > 1);
                let difference = OutputDifference {
                    stream: difference.stream.clone(),
                    kind: if is_mixing { DifferenceKind::Jumbled } else { DifferenceKind::Content },
                    lines: excerpts(first),
                    number: place(first)? + 1,
                    differing_lines: lines.len(),
                    size: first
                        .numbers
                        .iter()
                        .map(|it| it.1)
                        .max_by(|a, b| a.relative.total_cmp(&b.relative))
                        .filter(|_| difference.stream != StreamName::FileNames),
                };
                let runs = [self.last(0).run, version.run];
                Some(Departure { difference, runs, is_constant, novelty, varying_lines: variation.lines() })
            })?;
            if let Some(departure) = departure.flatten() {
                return Ok(Some(departure));
            }
        }
        Ok(None)
    }

    fn last(&self, side: usize) -> Version<'a> {
        self.sides[side][self.sides[side].len() - 1]
    }

    /// The last first. A later version is left out if controls have shown it to equal another.
    fn distinct(&self, side: usize) -> impl Iterator<Item = Version<'a>> {
        let digest = move |it: &Version<'_>| {
            let equivalent = it.output.findings.equivalents.get(&it.stream.digest).filter(|_| side == 1);
            *equivalent.unwrap_or(&it.stream.digest)
        };
        self.sides[side].iter().rev().copied().unique_by(digest)
    }

    /// Whether some run of the baseline has the same lines, in any order.
    fn has_lines_of_baseline(&self, version: Version<'_>) -> Result<bool, Error> {
        let differences = self.distinct(0).map(|other| self.difference([other, version]));
        differences.process_results(|mut all| all.any(|it| it.as_ref().is_none_or(is_of_order)))
    }

    fn difference(&self, [own, other]: [Version<'_>; 2]) -> Result<Option<OutputDifference>, Error> {
        if own.stream.digest == other.stream.digest {
            return Ok(None);
        }
        let identity = own.output.output.identity().joined(other.output.output.identity());
        self.comparer.of_streams(&own.output.output, [own.stream, other.stream], &identity)
    }

    /// Those from the base to `other`. `None` if only a digest is known.
    fn with_edits<T>(&self, other: Version<'_>, visit: impl FnOnce(&[Edit<'_>]) -> T) -> Result<Option<T>, Error> {
        let base = self.last(0);
        let identity = base.output.output.identity().joined(other.output.output.identity());
        let reader = self.comparer.reader(&base.stream.name, &identity);
        Ok(base.stream.text()?.zip(other.stream.text()?).map(|(own, theirs)| visit(&edits(&reader, [&own, &theirs]))))
    }
}

/// A line that varies may change so much that it seems to have gone, and another to have come.
fn unknown<'e, 't>(variation: &Variation, all: &'e [Edit<'t>]) -> impl Iterator<Item = (&'e Edit<'t>, Novelty)> {
    let (mut gone, mut shapes) = (0_usize, FxHashSet::default());
    // Round-off can grow without bound along a table, so only its first row that differs can leave the spread.
    let judged = all.iter().map(move |edit| match (variation.novelty(edit), shapes.insert(edit.shape)) {
        (Novelty::Beyond, false) => (edit, Novelty::Alike),
        (novelty, _) => (edit, novelty),
    });
    judged.filter(move |&(edit, novelty)| {
        gone += usize::from(novelty == Novelty::Known && edit.lines[1].is_none());
        let replaces = novelty != Novelty::Known && edit.lines[0].is_none() && gone > 0;
        gone -= usize::from(replaces);
        novelty != Novelty::Known && !replaces
    })
}

fn is_of_order(difference: &OutputDifference) -> bool {
    difference.differing_lines == 0 && difference.kind != DifferenceKind::Digest
}

/// It takes two lines to mix, and `12` has the letters of `21`.
fn may_be_mixing(difference: &OutputDifference) -> bool {
    difference.kind.may_be_mixing() && difference.differing_lines != 1
}

fn excerpts(edit: &Edit<'_>) -> [Option<String>; 2] {
    let texts = edit.lines.map(|line| line.map(|it| String::from_utf8_lossy(it.1)));
    let [own, theirs] = texts.each_ref().map(|text| text.as_deref().unwrap_or_default().chars());
    let shared = own.zip(theirs).take_while(|(a, b)| a == b).count();
    let skipped = if shared > KEPT_CHARACTERS / 2 { shared - KEPT_CHARACTERS / 8 } else { 0 };
    let dots = |is_cut: bool| if is_cut { "..." } else { "" };
    let excerpt = |text: &str| {
        let mut rest = text.trim_end().chars().skip(skipped);
        let kept = String::from_iter(rest.by_ref().take(KEPT_CHARACTERS));
        [dots(skipped > 0), &kept, dots(rest.next().is_some())].concat()
    };
    texts.each_ref().map(|text| text.as_deref().map(excerpt))
}
