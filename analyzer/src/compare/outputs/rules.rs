//! Which parts of which lines are timings or dates.
//!
//! A rule is a line's tokens with spaces between, as in `Loop time of <t> on <n> procs`. `<t>` is a token that is left
//! out, `<...>` any number of such, and `<n>` a number that is compared. A line that may be missing starts with `<?>`.

use super::tokens::{Token, digest};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub(super) const IGNORED: &str = "<t>";
pub(super) const SPAN: &str = "<...>";
pub(super) const NUMBER: &str = "<n>";
pub(super) const OPTIONAL: &str = "<?>";

/// By the key of a stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules(pub(super) BTreeMap<String, StreamRules>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct StreamRules {
    pub lines: BTreeSet<String>,
    /// Whether lines with timings change places with them, as in a sorted profile.
    pub is_sorted_by_time: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Literal,
    Number,
    Ignored,
    Span,
}

/// The roles, and by a digest of the literals whether the line is optional.
type Layout = (Vec<Role>, FxHashMap<u64, bool>);

/// The rules of one stream, ready to be looked up.
#[derive(Default)]
pub(super) struct Matcher {
    /// By number of tokens, the most literal first.
    layouts: FxHashMap<usize, Vec<Layout>>,
    with_spans: Vec<(Vec<(Role, String)>, bool)>,
    pub is_sorted_by_time: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Mask {
    /// By token.
    pub ignored: Vec<bool>,
    pub is_optional: bool,
}

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, other: &Self) {
        for (key, theirs) in &other.0 {
            let own = self.0.entry(key.clone()).or_default();
            own.lines.extend(theirs.lines.iter().cloned());
            own.is_sorted_by_time |= theirs.is_sorted_by_time;
        }
    }
}

impl Matcher {
    pub fn of(rules: &StreamRules) -> Self {
        let mut matcher = Self { is_sorted_by_time: rules.is_sorted_by_time, ..Self::default() };
        let mut layouts: BTreeMap<Vec<Role>, FxHashMap<u64, bool>> = BTreeMap::new();
        for rule in &rules.lines {
            let (is_optional, words) =
                (rule.starts_with(OPTIONAL), rule.trim_start_matches(OPTIONAL).split_whitespace());
            let roles: Vec<Role> = words.clone().map(role).collect();
            if roles.contains(&Role::Span) {
                matcher.with_spans.push((roles.into_iter().zip(words.map(str::to_owned)).collect(), is_optional));
            } else {
                let literals = digest(words.filter(|word| role(word) == Role::Literal));
                *layouts.entry(roles).or_default().entry(literals).or_default() |= is_optional;
            }
        }
        layouts.into_iter().for_each(|layout| matcher.layouts.entry(layout.0.len()).or_default().push(layout));
        let count = |roles: &[Role], wanted| roles.iter().filter(|&&role| role == wanted).count();
        for layouts in matcher.layouts.values_mut() {
            layouts.sort_by_key(|(roles, _)| Reverse((count(roles, Role::Literal), count(roles, Role::Ignored))));
        }
        matcher
    }

    /// `None` if all of the line counts.
    pub fn mask(&self, tokens: &[Token<'_>]) -> Option<Mask> {
        let of_layout = |(roles, lines): &Layout| {
            let with =
                |wanted| tokens.iter().zip(roles).filter(move |&(_, &role)| role == wanted).map(|(token, _)| token);
            let &is_optional = lines.get(&digest(with(Role::Literal).map(|token| token.text)))?;
            let ignored = roles.iter().map(|&role| role == Role::Ignored).collect();
            with(Role::Number).all(|token| token.is_number).then_some(Mask { ignored, is_optional })
        };
        let of_spans = |(parts, is_optional): &(Vec<(Role, String)>, bool)| {
            Some(Mask { ignored: match_spans(parts, tokens)?, is_optional: *is_optional })
        };
        let by_layout = self.layouts.get(&tokens.len()).and_then(|layouts| layouts.iter().find_map(of_layout));
        let mask = by_layout.or_else(|| self.with_spans.iter().find_map(of_spans));
        mask.filter(|mask| mask.is_optional || mask.ignored.contains(&true))
    }
}

fn role(word: &str) -> Role {
    match word {
        NUMBER => Role::Number,
        IGNORED => Role::Ignored,
        SPAN => Role::Span,
        _ => Role::Literal,
    }
}

/// As a shell matches `*`: on a mismatch, the latest span takes one more token.
fn match_spans(parts: &[(Role, String)], tokens: &[Token<'_>]) -> Option<Vec<bool>> {
    let (mut ignored, mut part, mut latest_span) = (Vec::new(), 0, None);
    loop {
        match (parts.get(part), tokens.get(ignored.len())) {
            (None, None) => return Some(ignored),
            (Some((Role::Span, _)), _) => latest_span = Some((part, ignored.len())),
            (Some((role, text)), Some(token))
                if *role == Role::Ignored || *role == Role::Number && token.is_number || text == token.text =>
            {
                ignored.push(*role == Role::Ignored);
            }
            _ => {
                let (span, end) = latest_span.filter(|&(_, end)| end < tokens.len())?;
                ignored.truncate(end);
                ignored.push(true);
                (part, latest_span) = (span, Some((span, end + 1)));
            }
        }
        part += 1;
    }
}
