//! Tells whether a run's stream is a mixture of what the ranks of a control wrote, each to a stream of its own.

use super::comparer::Comparer;
use super::lines::{Line, LineReader, lines};
use super::reassembly::{self, Piece};
use super::streams::{Contents, RunOutput, StreamName};
use crate::Error;
use crate::store::{STDERR, STDOUT};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// A launcher may put a label first, which ends in one of the first few of these.
const LABEL_ENDS: &[u8] = b":] ";
const MOST_LABEL_ENDS: usize = 6;

#[derive(Debug, Default)]
pub struct Mixing {
    /// The digest of each stream of the run that is such a mixture, with that of the model's.
    pub equivalents: Vec<(u64, u64)>,
    /// Whether some stream was too jumbled to tell.
    pub is_undecided: bool,
}

/// The lines of each rank's streams, as digests.
struct RankLines {
    streams: Vec<Vec<u64>>,
    /// A position in `streams`, or `None` if several have the line.
    writers: FxHashMap<u64, Option<usize>>,
}

impl Mixing {
    /// `split` is a replay of `model` in which the ranks' streams were kept apart.
    pub fn of(comparer: &Comparer, run: &RunOutput, model: &RunOutput, split: &RunOutput) -> Result<Self, Error> {
        let identity = run.identity().joined(model.identity()).joined(split.identity());
        let texts = split.streams.iter().filter_map(|it| Some((&it.name, it.text().transpose()?)));
        let texts: Vec<(&StreamName, Contents<'_>)> =
            texts.map(|(name, text)| Ok::<_, Error>((name, text?))).try_collect()?;
        let mut mixing = Self::default();
        for streams @ [own, theirs] in run.pairs(model).into_iter().filter(|[own, theirs]| own.digest != theirs.digest)
        {
            let Some(difference) = comparer.of_streams(run, streams, &identity)?.filter(|it| it.kind.may_be_mixing())
            else {
                continue;
            };
            let Some((text, model_text)) = own.text()?.zip(theirs.text()?) else { continue };
            let (reader, both) = (comparer.reader(&own.name, &identity), [&*text, &*model_text]);
            let of_ranks = texts.iter().filter(|(name, _)| matches!(name, StreamName::OfRank(..)));
            let ranks = RankLines::of(of_ranks.map(|(_, text)| &**text), &reader);
            let [Some(others), Some(model_others)] = both.map(|text| ranks.lines_of_others(text, &reader)) else {
                continue;
            };
            let mut answers = vec![Some(difference.differing_lines == 0 && (own.is_shared || others == model_others))];
            // The stream may have got either of the ranks' streams, or both.
            for sources in
                [&[STDOUT][..], &[STDERR], &[STDOUT, STDERR]].into_iter().filter(|_| difference.differing_lines > 0)
            {
                let is_source = |name: &StreamName| match name {
                    StreamName::OfRank(_, stream) => sources.contains(&stream.as_str()),
                    name => *name == theirs.name,
                };
                let sources = Vec::from_iter(texts.iter().filter(|(name, _)| is_source(name)).map(|(_, text)| &**text));
                answers.push(
                    both.into_iter().try_fold(true, |all, text| Some(all && is_made_of(text, &sources, &reader)?)),
                );
            }
            if answers.contains(&Some(true)) {
                mixing.equivalents.push((own.digest, theirs.digest));
            } else {
                mixing.is_undecided |= answers.contains(&None);
            }
        }
        Ok(mixing)
    }
}

impl RankLines {
    fn of<'a>(texts: impl Iterator<Item = &'a [u8]>, reader: &LineReader<'_>) -> Self {
        let digests = |text| Vec::from_iter(lines(text).filter_map(|line| ordered_digest(reader, line)));
        let (streams, mut writers) = (Vec::from_iter(texts.map(digests)), FxHashMap::default());
        for (number, stream) in streams.iter().enumerate() {
            stream.iter().for_each(|&line| _ = writers.entry(line).or_insert(Some(number)).take_if(|it| *it != number));
        }
        Self { streams, writers }
    }

    /// The lines that no rank wrote, in order. `None` if those of some rank are out of order.
    fn lines_of_others(&self, text: &[u8], reader: &LineReader<'_>) -> Option<Vec<u64>> {
        let (mut others, mut rests) = (Vec::new(), Vec::from_iter(self.streams.iter().map(|stream| stream.iter())));
        for line in lines(text) {
            let labels = line.iter().positions(|byte| LABEL_ENDS.contains(byte)).take(MOST_LABEL_ENDS);
            let mut digests = [0]
                .into_iter()
                .chain(labels.map(|end| end + 1))
                .filter_map(|start| ordered_digest(reader, &line[start..]));
            match digests.find_map(|digest| Some((digest, *self.writers.get(&digest)?))) {
                Some((digest, Some(writer))) => _ = rests[writer].find(|&&own| own == digest)?,
                Some((_, None)) => {}
                None => others.extend(ordered_digest(reader, line)),
            }
        }
        Some(others)
    }
}

/// A line break that a rank writes apart from its line may land anywhere, so empty lines have no place.
fn ordered_digest(reader: &LineReader<'_>, line: Line<'_>) -> Option<u64> {
    let essence = reader.essence(line).filter(|_| line != b"\n")?;
    (!(essence.has_timings && reader.matcher.is_sorted_by_time)).then_some(essence.digest)
}

/// `None` if that takes too long to tell.
fn is_made_of(text: &[u8], sources: &[&[u8]], reader: &LineReader<'_>) -> Option<bool> {
    let mut whole: FxHashMap<u64, Vec<Line<'_>>> = FxHashMap::default();
    for line in sources.iter().flat_map(|source| lines(source)) {
        reader.essence(line).into_iter().for_each(|essence| whole.entry(essence.digest).or_default().push(line));
    }
    let is_jumbled =
        |line: &Line<'_>| reader.essence(line).is_some_and(|it| whole.get_mut(&it.digest).and_then(Vec::pop).is_none());
    let jumble: String = lines(text).filter(is_jumbled).map(|line| reader.text(line)).collect();
    let pieces = whole.into_values().flatten().map(|line| Piece::of(line, reader));
    reassembly::is_interleaving(&jumble, pieces.collect(), sources.len())
}
