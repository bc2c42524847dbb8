//! The lines of a stream, each reduced to what counts in it.

use super::rules::Matcher;
use super::streams::Identity;
use super::tokens::{Token, digest, tokens};
use crate::store::digest_of;
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// Stand for a host's name and a process id.
const HOST: &str = "\u{1}";
const PROCESS: &str = "\u{2}";

/// With its line break, if it has one.
pub(super) type Line<'a> = &'a [u8];

/// Reduces the lines of two runs alike.
pub(super) struct LineReader<'a> {
    pub matcher: &'a Matcher,
    /// Of both runs, so that a result which equals a process id of one is treated alike in the other.
    identity: &'a Identity,
    reads_file_names: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Essence {
    pub digest: u64,
    pub has_timings: bool,
}

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> + Clone {
    text.split_inclusive(|&byte| byte == b'\n')
}

impl Identity {
    pub fn joined(&self, other: &Self) -> Self {
        Self { process_ids: &self.process_ids | &other.process_ids, hosts: &self.hosts | &other.hosts }
    }
}

impl<'a> LineReader<'a> {
    pub fn new(matcher: &'a Matcher, identity: &'a Identity, reads_file_names: bool) -> Self {
        Self { matcher, identity, reads_file_names }
    }

    /// The line with one sign for the name of any host.
    pub fn text<'l>(&self, line: Line<'l>) -> Cow<'l, str> {
        let text = String::from_utf8_lossy(line);
        let is_in_name = |it: char| it.is_alphanumeric() || it == '-' || it == '.';
        let without_host = |part: &'_ str| {
            let name = part.trim_end_matches(|it| !is_in_name(it));
            // The name may be followed by a point, as in a file's name, or follow one.
            let starts = [0].into_iter().chain(name.match_indices(['.', '-']).map(|(at, _)| at + 1)).take(8);
            let ends = [name.len()].into_iter().chain(name.rmatch_indices(['.', '-']).map(|(at, _)| at)).take(8);
            let mut spans = starts.flat_map(|start| ends.clone().map(move |end| start..end));
            let host = spans.find(|span| name.get(span.clone()).is_some_and(|it| self.identity.hosts.contains(it)))?;
            Some([&part[..host.start], HOST, &part[host.end..]].concat())
        };
        let parts = text.split_inclusive(|it| !is_in_name(it));
        let may_be_host = |part: &&str| part.contains(char::is_alphabetic);
        if !parts.clone().filter(may_be_host).any(|part| without_host(part).is_some()) {
            return text;
        }
        parts.map(|part| without_host(part).unwrap_or_else(|| part.to_owned())).collect::<String>().into()
    }

    /// `None` for a line that does not count at all.
    pub fn essence(&self, line: Line<'_>) -> Option<Essence> {
        let text = self.text(line);
        let tokens = tokens(&text);
        let mask = self.matcher.mask(&tokens);
        if mask.as_ref().is_some_and(|mask| mask.is_optional) || is_the_librarys(&tokens) || is_the_schedulers(&text) {
            return None;
        }
        if mask.is_none()
            && !text.contains(HOST)
            && tokens.iter().all(|&token| self.without_process_id(token)[0] != PROCESS)
        {
            return Some(Essence { digest: digest_of(line), has_timings: false });
        }
        let counts = |&(place, _): &(usize, _)| mask.as_ref().is_none_or(|mask| !mask.ignored[place]);
        let kept = tokens.iter().enumerate().filter(counts).flat_map(|(_, &it)| self.without_process_id(it));
        Some(Essence { digest: digest(kept.filter(|it| !it.is_empty())), has_timings: mask.is_some() })
    }

    /// By token of `text`, whether it is left out.
    pub fn ignored(&self, tokens: &[Token<'_>]) -> Vec<bool> {
        let mask = self.matcher.mask(tokens).map_or(vec![false; tokens.len()], |mask| mask.ignored);
        mask.into_iter()
            .zip(tokens)
            .map(|(is_ignored, &it)| is_ignored || self.is_process_id(it) || it.text == HOST)
            .collect()
    }

    pub fn is_process_id(&self, token: Token<'_>) -> bool {
        token.is_number && self.identity.process_ids.contains(token.text.trim_start_matches('0'))
    }

    /// In the name of a file, an id and a rank with a point between them read as one number.
    fn without_process_id<'t>(&self, token: Token<'t>) -> [&'t str; 2] {
        if self.is_process_id(token) {
            return [PROCESS, ""];
        }
        let parts = if self.reads_file_names { token.text.split_once('.') } else { None };
        let id_and_rest = parts.filter(|&(text, _)| self.is_process_id(Token { text, ..token }));
        id_and_rest.map_or([token.text, ""], |(_, rest)| [PROCESS, rest])
    }

    /// The lines of each text that the other lacks, with their numbers from 0. It takes memory for each line that
    /// the two do not have in the same place.
    pub fn leftovers<'t>(&self, texts: [&'t [u8]; 2]) -> [Vec<(usize, Line<'t>)>; 2] {
        let (mut sides, mut apart) = (texts.map(|text| lines(text).enumerate()), [Vec::new(), Vec::new()]);
        let mut surplus: FxHashMap<u64, i64> = FxHashMap::default();
        loop {
            let pair = sides.each_mut().map(Iterator::next);
            match pair {
                [None, None] => break,
                [Some((_, own)), Some((_, theirs))] if own == theirs => continue,
                _ => {}
            }
            let digests = pair.map(|line| Some(self.essence(line?.1)?.digest));
            for (side, sign) in [(0, 1), (1, -1)].into_iter().filter(|_| digests[0] != digests[1]) {
                if let Some((line, digest)) = pair[side].zip(digests[side]) {
                    *surplus.entry(digest).or_default() += sign;
                    apart[side].push((line, digest));
                }
            }
        }
        let mut left = |side: usize, sign: i64| {
            let is_left = |&(_, digest): &(_, u64)| {
                surplus.get_mut(&digest).filter(|count| **count * sign > 0).map(|count| *count -= sign).is_some()
            };
            std::mem::take(&mut apart[side]).into_iter().filter(is_left).map(|(line, _)| line).collect()
        };
        [left(0, 1), left(1, -1)]
    }
}

/// UCX starts its warnings with `[TIME] [HOST:PID`, and Open MPI with `[HOST:PID]`.
fn is_the_librarys(tokens: &[Token<'_>]) -> bool {
    let texts = |count: usize| tokens.iter().take(count).map(|it| if it.is_number { "0" } else { it.text });
    texts(7).eq(["[", "0", "]", "[", HOST, ":", "0"]) && tokens.iter().any(|it| it.text == "UCX")
        || texts(5).eq(["[", HOST, ":", "0", "]"]) && tokens.iter().any(|it| OPEN_MPI_WORDS.contains(&it.text))
}

/// Slurm tells of its queue, with the number of the job.
fn is_the_schedulers(line: &str) -> bool {
    ["srun: ", "salloc: ", "sbatch: ", "Submitted batch job "].iter().any(|start| line.starts_with(start))
}

/// A program may start its own lines as Open MPI does, so one of these must follow.
const OPEN_MPI_WORDS: [&str; 9] = ["mca", "MCA", "PMIX", "pmix", "OPAL", "ORTE", "PRTE", "btl", "help"];
