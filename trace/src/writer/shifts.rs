//! Decides when a site's shift of tags changes.

use super::symbols::SymbolTable;
use crate::Call;
use crate::format::shifts::SHIFTED_SITES;

#[derive(Clone, Copy)]
struct SiteTags {
    first: u32,
    highest: u32,
    shift: u32,
}

/// By site.
#[derive(Default)]
pub(super) struct Shifts(Vec<Option<SiteTags>>);

impl Shifts {
    /// The shift for this call, and how much it has just grown. Only a tag that is higher than any before at its site
    /// changes it, so a site that goes round a few tags settles on one.
    pub fn of(&mut self, call: &Call, symbols: &SymbolTable) -> (u32, u32) {
        let Some(tag) = call.shiftable_tag().filter(|_| call.site.index() < SHIFTED_SITES) else { return (0, 0) };
        self.0.resize(self.0.len().max(call.site.index() + 1), None);
        let site = self.0[call.site.index()].get_or_insert(SiteTags { first: tag.0, highest: tag.0, shift: 0 });
        let old = site.shift;
        if tag.0 > site.highest {
            let is_known = |shift: u32| symbols.has_call(&call.shifted(shift.wrapping_neg()));
            site.highest = tag.0;
            if !is_known(old) && is_known(tag.0 - site.first) {
                site.shift = tag.0 - site.first;
            }
        }
        (site.shift, site.shift.wrapping_sub(old))
    }
}
