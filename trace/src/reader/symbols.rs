//! The entries and exits that later items may repeat, with their tags as the sites' shifts make them.

use crate::model::piece::Renumbering;
use crate::{Call, Outcome, SiteId, Trace};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) struct Symbol {
    /// A position in the trace's calls, or in its outcomes.
    pub index: u32,
    pub is_exit: bool,
    is_shiftable: bool,
    /// That which the call or outcome at `index` has.
    pub shift: u32,
    site: SiteId,
}

#[derive(Default)]
pub(super) struct Symbols {
    all: Vec<Symbol>,
    /// By site.
    shifts: Vec<u32>,
    /// Sites with different shifts may share an outcome. These have been made since the last shift, by symbol and shift.
    outcomes: FxHashMap<(usize, u32), u32>,
}

impl Symbols {
    pub fn add_call(&mut self, call: Call, trace: &mut Trace) -> Symbol {
        let (is_shiftable, site) = (call.shiftable_tag().is_some(), call.site);
        let shift = if is_shiftable { self.shift_of(site) } else { 0 };
        self.add(Symbol { index: push(&mut trace.calls, call), is_exit: false, is_shiftable, shift, site })
    }

    /// `shift` is that of its call.
    pub fn add_outcome(&mut self, outcome: Outcome, shift: u32, trace: &mut Trace) -> Symbol {
        let (is_shiftable, site) = (outcome.shifted(0).is_some(), SiteId(0));
        self.add(Symbol { index: push(&mut trace.outcomes, outcome), is_exit: true, is_shiftable, shift, site })
    }

    /// `call_shift` is that of the call in progress.
    #[inline(always)]
    pub fn get(&mut self, number: usize, call_shift: u32, trace: &mut Trace) -> Option<Symbol> {
        let symbol = *self.all.get(number)?;
        if self.shifts.is_empty() || !symbol.is_shiftable {
            return Some(symbol);
        }
        let shift = if symbol.is_exit { call_shift } else { self.shift_of(symbol.site) };
        Some(if shift == symbol.shift { symbol } else { self.move_to(number, shift, trace) })
    }

    pub fn shift(&mut self, site: SiteId, by: u32) {
        self.shifts.resize(self.shifts.len().max(site.index() + 1), 0);
        self.shifts[site.index()] = self.shifts[site.index()].wrapping_add(by);
        self.outcomes.clear();
    }

    /// The shifts stay.
    pub fn forget(&mut self) {
        self.all.clear();
        self.outcomes.clear();
    }

    /// Copies what the symbols stand for into the new tables of `trace`.
    pub fn renumber(&mut self, calls: &mut Renumbering<Call>, outcomes: &mut Renumbering<Outcome>, trace: &mut Trace) {
        self.outcomes.clear();
        for Symbol { index, is_exit, .. } in &mut self.all {
            *index = if *is_exit {
                outcomes.place(*index, &mut trace.outcomes)
            } else {
                calls.place(*index, &mut trace.calls)
            };
        }
    }

    fn add(&mut self, symbol: Symbol) -> Symbol {
        self.all.push(symbol);
        symbol
    }

    #[inline]
    fn shift_of(&self, site: SiteId) -> u32 {
        self.shifts.get(site.index()).copied().unwrap_or(0)
    }

    fn move_to(&mut self, number: usize, shift: u32, trace: &mut Trace) -> Symbol {
        let symbol = &mut self.all[number];
        let (old, by) = (symbol.index, shift.wrapping_sub(symbol.shift));
        symbol.index = if symbol.is_exit {
            let make = || trace.outcomes[old as usize].shifted(by).map_or(old, |it| push(&mut trace.outcomes, it));
            *self.outcomes.entry((number, shift)).or_insert_with(make)
        } else {
            let call = trace.calls[old as usize].shifted(by);
            push(&mut trace.calls, call)
        };
        symbol.shift = shift;
        *symbol
    }
}

#[inline]
fn push<T>(table: &mut Vec<T>, entry: T) -> u32 {
    table.push(entry);
    table.len() as u32 - 1
}
