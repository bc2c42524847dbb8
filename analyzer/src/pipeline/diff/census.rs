//! What the runs of one setting did at each call site: one MPI function at one of the user's lines.

use super::tally::{self, Tally};
use crate::ids::FxIndexMap;
use crate::symbols::{Excerpt, Module, Place, RawFrame, Stack, Symbols};
use racetrace_trace::{CommId, Tag};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Census {
    /// In the order of their first calls.
    sites: FxIndexMap<(String, Place), Site>,
    /// By a stack's digest, the position of its site and of its caller there.
    known: FxHashMap<u64, (usize, usize)>,
    modules: FxHashSet<Arc<Module>>,
    pub runs: usize,
}

pub(super) struct Site {
    /// Its position in the order of first calls.
    pub number: usize,
    pub call: String,
    pub place: Place,
    /// The build that holds the call. `None` in an interpreted language.
    pub module: Option<Arc<Module>>,
    pub excerpt: Option<Excerpt>,
    /// The MPI functions before and after its first call.
    pub neighbours: [String; 2],
    /// The communicator and tag of its first operation.
    pub route: Option<(CommId, Option<Tag>)>,
    /// Timing decides how often it is called, as for a poll.
    pub is_timed: bool,
    /// Each call is a collective of all ranks.
    pub is_global: bool,
    pub callers: Vec<Caller>,
    /// By run.
    pub tallies: Vec<Tally>,
}

/// One call stack that reaches a site.
pub(super) struct Caller {
    pub stack: Vec<Place>,
    /// The text of each line where that is known, so that it outlasts edits elsewhere.
    pub name: Vec<String>,
    /// The calls and bytes of all runs.
    pub amounts: [u64; 2],
}

impl Census {
    pub fn add(&mut self, calls: &tally::RunCalls, symbols: &Symbols) {
        self.runs += 1;
        self.sites.values_mut().for_each(|site| site.tallies.push(Tally::default()));
        for (rank, stack, seen) in calls.iter() {
            let (site, caller) = self.locate(stack, seen, symbols);
            let site = &mut self.sites[site];
            site.is_global &= seen.is_global;
            let amounts = &mut site.callers[caller].amounts;
            *amounts = [amounts[0].saturating_add(seen.calls), amounts[1].saturating_add(seen.bytes)];
            site.tallies[self.runs - 1].add(rank, seen);
        }
        for site in self.sites.values_mut() {
            if let [first, .., last] = &mut site.tallies[..] {
                last.share_equal_parts(first);
            }
        }
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.sites.values()
    }

    /// Whether these runs ran the very code that holds `site`, so that it would be at the same place.
    pub fn has_code_of(&self, site: &Site) -> bool {
        site.module.as_ref().is_some_and(|module| self.modules.contains(module))
    }

    fn locate(&mut self, stack: &Stack, seen: &tally::Seen, symbols: &Symbols) -> (usize, usize) {
        *self.known.entry(stack.digest()).or_insert_with(|| {
            self.modules.extend(stack.frames.iter().filter_map(RawFrame::module).cloned());
            // Whether a function is a thin wrapper may change between two builds, so none is stepped over.
            let places = symbols.path(stack).all().to_vec();
            let entry = self.sites.entry((stack.call.clone(), places[0].clone()));
            let position = entry.index();
            let site = entry.or_insert_with(|| Site {
                number: position,
                call: stack.call.clone(),
                place: places[0].clone(),
                module: frame_at(&places[0], stack, symbols).and_then(RawFrame::module).cloned(),
                excerpt: symbols.excerpt(&places[0]),
                neighbours: seen.neighbours.clone(),
                route: seen.route,
                is_timed: seen.is_timed,
                is_global: true,
                callers: Vec::new(),
                tallies: vec![Tally::default(); self.runs],
            });
            let name = |place: &Place| {
                let excerpt = symbols.excerpt(place);
                line_text(place, excerpt.as_ref()).map_or_else(|| place.to_string(), str::to_owned)
            };
            site.callers.push(Caller { name: places[1..].iter().map(name).collect(), stack: places, amounts: [0; 2] });
            (position, site.callers.len() - 1)
        })
    }
}

impl Site {
    pub fn text(&self) -> Option<&str> {
        line_text(&self.place, self.excerpt.as_ref())
    }

    /// Whether its runs disagree about it.
    pub fn varies(&self) -> bool {
        !self.is_timed && self.tallies.iter().any(|tally| !tally.has_calls_of(&self.tallies[0]))
    }
}

fn line_text<'a>(place: &Place, excerpt: Option<&'a Excerpt>) -> Option<&'a str> {
    let excerpt = excerpt?;
    Some(excerpt.lines.get(place.line?.checked_sub(excerpt.first_line)? as usize)?.trim())
}

/// The frame that gives a stack its `place`. Those of bindings may lie below it.
fn frame_at<'a>(place: &Place, stack: &'a Stack, symbols: &Symbols) -> Option<&'a RawFrame> {
    let alone = |frame: &RawFrame| Stack::new(String::new(), [frame.clone()].into());
    stack.frames.iter().find(|frame| symbols.path(&alone(frame)).all()[0] == *place)
}
