//! Learns from control runs which tokens of one run's output are timings or dates.

use super::comparer::Comparer;
use super::dates::ClockShift;
use super::difference::DifferenceKind;
use super::lines::{LineReader, lines};
use super::pairing::{self, Fate};
use super::responses::Responses;
use super::rules::{IGNORED, Mask, Matcher, NUMBER, OPTIONAL, Rules, SPAN, StreamRules};
use super::streams::{RunOutput, Stream};
use super::tokens::{Token, digest, skeleton, tokens};
use crate::Error;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// What controls have shown of one run, the base. All must be given the same.
#[derive(Clone, Default)]
pub struct Lessons {
    streams: BTreeMap<String, StreamLessons>,
    was_nudged: bool,
}

#[derive(Clone, Default)]
struct StreamLessons {
    /// By a digest of its tokens.
    lines: FxHashMap<u64, LineLessons>,
    /// The rules for lines that only a control had.
    extra_lines: BTreeSet<String>,
    /// Whether the shift added or removed lines, or changed a file that is known only by its digest.
    is_reshaped_by_shift: bool,
    is_sorted_by_time: bool,
}

#[derive(Clone, Default)]
struct LineLessons {
    tokens: Vec<Responses>,
    may_be_missing: bool,
}

/// What one control did to the base's lines.
enum LineChange<'a> {
    Edited {
        old: &'a [Token<'a>],
        fates: Vec<Fate<'a>>,
    },
    Removed(&'a [Token<'a>]),
    Added(&'a [Token<'a>]),
    /// Of a whole file.
    Digest,
}

impl Lessons {
    /// `control` had all its clocks moved by `shift`.
    pub fn learn_from_shifted(&mut self, [base, control]: [&RunOutput; 2], shift: &ClockShift) -> Result<(), Error> {
        let paired: FxHashSet<*const Stream> = base.pairs(control).iter().map(|pair| &raw const *pair[0]).collect();
        for stream in base.streams.iter().filter(|&stream| !paired.contains(&(&raw const *stream))) {
            self.streams.entry(stream.name.key()).or_default().is_reshaped_by_shift = true;
        }
        changes([base, control], |stream, change| {
            let lessons = self.streams.entry(stream.name.key()).or_default();
            let (old, fates) = match change {
                LineChange::Edited { old, fates } => (old, fates),
                LineChange::Removed(old) => (old, vec![Fate::Reworded; old.len()]),
                LineChange::Added(_) | LineChange::Digest => return lessons.is_reshaped_by_shift = true,
            };
            let is_date =
                |(&old, fate): (_, &Fate<'_>)| matches!(*fate, Fate::Becomes(new) if shift.explains(old, new));
            let has_date = old.iter().zip(&fates).any(is_date);
            for ((known, old), fate) in lessons.line(old).tokens.iter_mut().zip(old).zip(&fates) {
                // The names of months and days, in any language.
                let is_name = has_date && matches!(fate, Fate::Becomes(new) if new.is_word() && old.is_word());
                known.is_date |= is_name || is_date((old, fate));
                known.note_shift(*old, *fate);
            }
        })
    }

    /// In the control, all durations were a little longer by one factor. It comes before any that stretches them.
    pub fn learn_from_nudged(&mut self, runs: [&RunOutput; 2]) -> Result<(), Error> {
        self.was_nudged = true;
        self.learn_of_tokens(runs, Responses::note_nudge)
    }

    /// In the control, all durations were twice as long.
    pub fn learn_from_doubled(&mut self, runs: [&RunOutput; 2]) -> Result<(), Error> {
        self.learn_of_tokens(runs, Responses::note_doubling)
    }

    /// The control had other durations, and nothing else.
    pub fn learn_from_stretched(&mut self, runs: [&RunOutput; 2]) -> Result<(), Error> {
        let was_nudged = self.was_nudged;
        self.learn(runs, |known, old, fate| known.note_stretch(old, fate, was_nudged))
    }

    /// Sets aside whatever differs between the two, whatever the cause.
    pub fn learn_from_repeat(&mut self, runs: [&RunOutput; 2]) -> Result<(), Error> {
        self.learn(runs, |known, _, fate| known.varies |= fate != Fate::Stays)
    }

    /// Call it if replays of the base keep their order of lines, and `stretched` keeps its own.
    pub fn learn_order(&mut self, [base, stretched]: [&RunOutput; 2]) -> Result<(), Error> {
        for difference in Comparer::new(&self.rules(base)?).differences([base, stretched]) {
            let difference = difference?;
            if difference.differing_lines == 0 && difference.kind != DifferenceKind::Digest {
                self.streams.entry(difference.stream.key()).or_default().is_sorted_by_time = true;
            }
        }
        Ok(())
    }

    /// Whether the shift changed more than dates.
    pub fn has_seeded_results(&self) -> bool {
        self.streams.values().any(|it| it.is_reshaped_by_shift || it.has_token(Responses::is_seeded))
    }

    /// Whether it takes a control with doubled durations to tell some timing from a result.
    pub fn needs_doubling(&self) -> bool {
        self.streams.values().any(|it| it.has_token(Responses::seems_chaotic))
    }

    /// Whether `other` differs from the base in a result that the clocks are known to change.
    pub fn differs_in_clocked_results(&self, runs: [&RunOutput; 2]) -> Result<bool, Error> {
        let mut differs = false;
        changes(runs, |stream, change| {
            let Some(lessons) = self.streams.get(&stream.name.key()) else { return };
            let known = |old| lessons.lines.get(&line_key(old)).into_iter().flat_map(|line| &line.tokens);
            differs |= match change {
                LineChange::Edited { old, fates } => {
                    known(old).zip(fates).any(|(it, fate)| it.is_result() && fate != Fate::Stays)
                }
                LineChange::Removed(old) => known(old).any(|it| it.is_result()),
                LineChange::Added(_) | LineChange::Digest => lessons.is_reshaped_by_shift,
            };
        })?;
        Ok(differs)
    }

    /// The digest of each stream of `run` that the clocks alone have changed, with that of the base's. `control` is the
    /// base under the clocks of `run`.
    pub fn equivalents(
        &self,
        base: &RunOutput,
        control: &RunOutput,
        run: &RunOutput,
    ) -> Result<Vec<(u64, u64)>, Error> {
        let differing: Vec<_> = Comparer::default().differences([run, control]).map_ok(|it| it.stream).try_collect()?;
        // Where the durations change a result that can be read, they may well change one in a binary file.
        let is_steered = self.streams.values().any(|it| it.has_token(|it| it.is_result() && !it.is_seeded()));
        let is_clear =
            |stream: &Stream| !is_steered && self.streams.get(&stream.name.key()).is_none_or(|it| !it.has_results());
        let pairs =
            run.pairs(base).into_iter().filter(|[own, theirs]| !differing.contains(&own.name) && is_clear(theirs));
        Ok(pairs.map(|[own, theirs]| (own.digest, theirs.digest)).filter(|(own, theirs)| own != theirs).collect())
    }

    /// Digests of each new value that a lone token takes in `other`. A timing hardly takes the same one in two runs
    /// with other clocks, and a result that has only a few values does.
    pub fn lone_changes(runs: [&RunOutput; 2]) -> Result<FxHashSet<u64>, Error> {
        let mut found = FxHashSet::default();
        changes(runs, |_, change| {
            let LineChange::Edited { old, fates } = change else { return };
            let new = (0..)
                .zip(fates)
                .filter_map(|(place, it)| if let Fate::Becomes(new) = it { Some((place, new)) } else { None });
            let new = Vec::from_iter(new.map(|(place, new)| line_key(old).wrapping_add(place) ^ digest([new.text])));
            found.extend(new.iter().filter(|_| new.len() <= 2));
        })?;
        Ok(found)
    }

    pub fn rules(&self, base: &RunOutput) -> Result<Rules, Error> {
        let (mut rules, comparer) = (Rules::default(), Comparer::default());
        for (key, lessons) in &self.streams {
            let streams = Vec::from_iter(base.streams.iter().filter(|stream| stream.name.key() == *key));
            let Some(first) = streams.first() else { continue };
            let texts: Vec<_> = streams.iter().map(|stream| stream.text()).flatten_ok().try_collect()?;
            let own = lessons.rules(
                &Vec::from_iter(texts.iter().map(|text| &**text)),
                &comparer.reader(&first.name, base.identity()),
            );
            rules.0.extend((!own.lines.is_empty()).then(|| (key.clone(), own)));
        }
        Ok(rules)
    }

    fn learn_of_tokens(
        &mut self,
        runs: [&RunOutput; 2],
        note: impl Fn(&mut Responses, Token<'_>, Fate<'_>),
    ) -> Result<(), Error> {
        changes(runs, |stream, change| {
            let LineChange::Edited { old, fates } = change else { return };
            // Another unit makes another number of the same timing.
            if old.iter().zip(&fates).all(|(old, &fate)| old.is_number || fate == Fate::Stays) {
                let known = &mut self.streams.entry(stream.name.key()).or_default().line(old).tokens;
                known.iter_mut().zip(old).zip(fates).for_each(|((known, &old), fate)| note(known, old, fate));
            }
        })
    }

    fn learn(
        &mut self,
        runs: [&RunOutput; 2],
        note: impl Fn(&mut Responses, Token<'_>, Fate<'_>),
    ) -> Result<(), Error> {
        changes(runs, |stream, change| {
            let lessons = self.streams.entry(stream.name.key()).or_default();
            match change {
                LineChange::Edited { old, fates } => {
                    let is_timed_integer =
                        |at: usize| old[at].is_number && !old[at].text.contains('.') && fates[at] != Fate::Stays;
                    for (place, known) in lessons.line(old).tokens.iter_mut().enumerate() {
                        note(known, old[place], fates[place]);
                        known.is_reworded |= fates[place] == Fate::Reworded;
                        known.is_lesser_field |= place.checked_sub(2).is_some_and(is_timed_integer);
                    }
                }
                LineChange::Removed(old) => lessons.line(old).may_be_missing = true,
                LineChange::Added(new) => {
                    let parts = new.iter().map(|token| if token.is_number { NUMBER } else { token.text });
                    lessons.extra_lines.insert([OPTIONAL].into_iter().chain(parts).join(" "));
                }
                LineChange::Digest => {}
            }
        })
    }
}

impl StreamLessons {
    fn line(&mut self, tokens: &[Token<'_>]) -> &mut LineLessons {
        let line = || LineLessons { tokens: tokens.iter().map(Responses::of).collect(), may_be_missing: false };
        self.lines.entry(line_key(tokens)).or_insert_with(line)
    }

    fn has_token(&self, test: impl Fn(Responses) -> bool) -> bool {
        self.lines.values().flat_map(|line| &line.tokens).any(|&token| test(token))
    }

    fn has_results(&self) -> bool {
        self.is_reshaped_by_shift || self.has_token(Responses::is_result)
    }

    /// One rule serves all the lines of a shape if they have their timings in the same places. Otherwise each line has
    /// a rule with its other numbers spelled out, and so has any line that would be caught by another's.
    fn rules(&self, texts: &[&[u8]], reader: &LineReader<'_>) -> StreamRules {
        let for_each_line = |visit: &mut dyn FnMut(&[Token<'_>])| {
            texts.iter().flat_map(|text| lines(text)).for_each(|line| visit(&tokens(&reader.text(line))));
        };
        let shapes = FxHashSet::from_iter({
            let mut shapes = Vec::new();
            for_each_line(&mut |tokens| shapes.extend(self.mask(tokens).map(|_| skeleton(tokens))));
            shapes
        });
        let mut general: FxHashMap<u64, Option<String>> = FxHashMap::default();
        for_each_line(&mut |tokens| {
            if shapes.contains(&skeleton(tokens)) {
                let rule = Some(self.rule(tokens, true, reader));
                general.entry(skeleton(tokens)).or_insert(rule.clone()).take_if(|known| Some(&*known) != rule.as_ref());
            }
        });
        let mut rules = StreamRules {
            lines: general.values().flatten().cloned().collect(),
            is_sorted_by_time: self.is_sorted_by_time,
        };
        rules.lines.extend(self.extra_lines.iter().filter(|_| !self.has_results()).cloned());
        for_each_line(&mut |tokens| {
            if general.get(&skeleton(tokens)) == Some(&None) && self.mask(tokens).is_some() {
                rules.lines.insert(self.rule(tokens, false, reader));
            }
        });
        let matcher = Matcher::of(&rules);
        for_each_line(&mut |tokens| {
            if matcher.mask(tokens) != self.mask(tokens) {
                rules.lines.insert(self.rule(tokens, false, reader));
            }
        });
        rules
    }

    fn mask(&self, tokens: &[Token<'_>]) -> Option<Mask> {
        let line = self.lines.get(&line_key(tokens))?;
        let is_optional =
            line.may_be_missing && !self.is_reshaped_by_shift && !line.tokens.iter().any(|it| it.is_result());
        let ignored = Vec::from_iter(line.tokens.iter().map(|token| token.is_ignored()));
        (is_optional || ignored.contains(&true)).then_some(Mask { ignored, is_optional })
    }

    fn rule(&self, tokens: &[Token<'_>], is_general: bool, reader: &LineReader<'_>) -> String {
        let known = self.lines.get(&line_key(tokens)).map_or(&[][..], |line| &line.tokens);
        let is_optional = self.mask(tokens).is_some_and(|mask| mask.is_optional);
        let parts = tokens.iter().enumerate().map(|(place, &token)| match known.get(place) {
            Some(known) if known.is_ignored() && known.is_reworded => SPAN,
            Some(known) if known.is_ignored() => IGNORED,
            _ if token.is_number && (is_general || reader.is_process_id(token)) => NUMBER,
            _ => token.text,
        });
        is_optional.then_some(OPTIONAL).into_iter().chain(parts).dedup_by(|a, b| *a == SPAN && *b == SPAN).join(" ")
    }
}

fn line_key(tokens: &[Token<'_>]) -> u64 {
    digest(tokens.iter().map(|token| token.text))
}

/// Tells `visit` of each change from the first run to the second, apart from process ids and hosts.
fn changes(runs: [&RunOutput; 2], mut visit: impl FnMut(&Stream, LineChange<'_>)) -> Result<(), Error> {
    let (comparer, identity) = (Comparer::default(), runs[0].identity().joined(runs[1].identity()));
    for [stream, other] in runs[0].pairs(runs[1]).into_iter().filter(|[own, theirs]| own.digest != theirs.digest) {
        let Some((own, theirs)) = stream.text()?.zip(other.text()?) else {
            visit(stream, LineChange::Digest);
            continue;
        };
        let reader = comparer.reader(&stream.name, &identity);
        let left = reader
            .leftovers([&own, &theirs])
            .map(|lines| Vec::from_iter(lines.into_iter().map(|it| reader.text(it.1))));
        let mut is_added = vec![true; left[1].len()];
        let partners = pairing::pair([left[0].len(), left[1].len()], |side, number| tokens(&left[side][number]));
        for (old, partner) in left[0].iter().map(|text| tokens(text)).zip(partners) {
            let Some(partner) = partner else {
                visit(stream, LineChange::Removed(&old));
                continue;
            };
            is_added[partner] = false;
            let mut fates = pairing::fates(&old, &tokens(&left[1][partner]));
            for (fate, &old) in fates.iter_mut().zip(&old) {
                if matches!(*fate, Fate::Becomes(new) if reader.is_process_id(old) && reader.is_process_id(new)) {
                    *fate = Fate::Stays;
                }
            }
            visit(stream, LineChange::Edited { old: &old, fates });
        }
        for (new, _) in left[1].iter().zip(is_added).filter(|&(_, is_added)| is_added) {
            visit(stream, LineChange::Added(&tokens(new)));
        }
    }
    Ok(())
}
