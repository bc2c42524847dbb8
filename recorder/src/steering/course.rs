//! Keeps each thread's place in the plan, and tells which pin its next call gets.

use racetrace_trace::plan::{Pin, Route, Signature, SiteKey, Steps};
use racetrace_trace::{Call, Site, SiteId, ThreadId};
use rustc_hash::FxHashMap;
use std::mem;
use std::time::{Duration, Instant};

pub struct Course {
    /// The routes that no thread has taken yet.
    routes: Vec<Option<&'static Route>>,
    /// By thread.
    lanes: Vec<Option<Lane>>,
    /// By site.
    keys: Vec<SiteKey>,
}

/// What is to be done with the call that a thread is in.
#[derive(Clone, Copy)]
pub struct Order {
    pub pin: &'static Pin,
    pub is_scripted: bool,
}

impl Default for Order {
    fn default() -> Self {
        Self { pin: &Pin::Free, is_scripted: false }
    }
}

/// The call is not the one that the plan has next.
pub struct Mismatch;

struct Lane {
    script: Cursor,
    sites: FxHashMap<SiteKey, Cursor>,
    order: Order,
    /// The site of the thread's last call, if that was a Test pinned to fail.
    missed_at: Option<SiteId>,
    /// The bytes of that call's request array.
    missed_handles: Vec<u8>,
    /// Since when sites have failed the thread's polls, with no other call between.
    failing_since: Option<Instant>,
}

struct Cursor {
    /// `None` once they no longer apply.
    steps: Option<&'static Steps>,
    place: usize,
    /// The failed polls that the next step has yet to begin with.
    misses: u64,
    /// When those ran out, if the program still polled.
    overdue_since: Option<Instant>,
}

impl Course {
    pub fn new(routes: &'static [Route]) -> Self {
        Self { routes: routes.iter().map(Some).collect(), lanes: Vec::new(), keys: Vec::new() }
    }

    /// Hears of each site in the order of their ids.
    pub fn note_site(&mut self, site: &Site) {
        self.keys.push(SiteKey::of(site));
    }

    #[inline(always)]
    pub fn follow(&mut self, thread: ThreadId, call: &Call, patience: Duration) -> Result<(), Mismatch> {
        let Some(signature) = Signature::of(&call.operation) else { return Ok(()) };
        let (is_poll, key) = (call.operation.is_poll(), self.keys.get(call.site.0 as usize).copied());
        if self.known_lane(thread).is_none() {
            self.add_lane(thread, signature, is_poll);
        }
        let Some(lane) = self.known_lane(thread) else { return Ok(()) };
        (lane.missed_at, lane.order) = (None, Order::default());
        if let Some(pin) = lane.script.advance(signature, is_poll, patience)? {
            lane.order = Order { pin, is_scripted: true };
        } else if let Some(site) = key.and_then(|key| lane.sites.get_mut(&key)) {
            match site.advance(signature, is_poll, Duration::ZERO) {
                // The count may be that of a faster loop, and must not make this one look hung.
                Ok(Some(Pin::Miss)) if lane.failing_since.get_or_insert_with(Instant::now).elapsed() > patience => {
                    site.steps = None;
                }
                Ok(pin) => lane.order = Order { pin: pin.unwrap_or(&Pin::Free), is_scripted: false },
                Err(Mismatch) => site.steps = None,
            }
        }
        if !is_poll || !matches!(lane.order.pin, Pin::Miss | Pin::Free) {
            lane.failing_since = None;
        }
        Ok(())
    }

    #[inline]
    pub fn take_order(&mut self, thread: ThreadId) -> Order {
        self.known_lane(thread).map(|lane| mem::take(&mut lane.order)).unwrap_or_default()
    }

    pub fn note_miss(&mut self, thread: ThreadId, site: SiteId, handles: &[u8]) {
        if let Some(lane) = self.known_lane(thread) {
            lane.missed_at = Some(site);
            handles.clone_into(&mut lane.missed_handles);
        }
    }

    /// The failures that the script has left for this Test, if it repeats the last and there are any.
    pub fn misses_left(&mut self, thread: ThreadId, site: SiteId, handles: &[u8]) -> Option<&mut u64> {
        let lane = self.known_lane(thread).filter(|it| it.missed_at == Some(site) && it.missed_handles == handles)?;
        Some(&mut lane.script.misses).filter(|misses| **misses > 0)
    }

    pub fn drop_site(&mut self, thread: ThreadId, site: SiteId) {
        if let Some((key, lane)) = self.keys.get(site.0 as usize).copied().zip(self.known_lane(thread)) {
            lane.sites.remove(&key);
        }
    }

    #[inline]
    fn known_lane(&mut self, thread: ThreadId) -> Option<&mut Lane> {
        self.lanes.get_mut(thread.0 as usize)?.as_mut()
    }

    /// Threads are numbered by their first call, which is a race in itself. So all but the main
    /// one take a route that begins with that call.
    #[cold]
    fn add_lane(&mut self, thread: ThreadId, first_call: Signature, is_poll: bool) {
        let (own, routes) = (thread.0 as usize, &mut self.routes);
        let fits = |&number: &usize| {
            let first = routes.get(number).and_then(|route| route.as_ref()?.script.get(0));
            first.is_some_and(|step| if step.misses > 0 { is_poll } else { step.call == Some(first_call) })
        };
        let number = [own].into_iter().chain(1..routes.len()).find(fits).filter(|_| own > 0).unwrap_or(own);
        let route = routes.get_mut(number).and_then(Option::take);
        let sites = route.iter().flat_map(|route| &route.sites).map(|(key, steps)| (*key, Cursor::at(Some(steps), 0)));
        let (script, order) = (Cursor::at(route.map(|route| &route.script), 0), Order::default());
        self.lanes.resize_with(self.lanes.len().max(own + 1), || None);
        let (sites, missed_handles) = (sites.collect(), Vec::new());
        self.lanes[own] = Some(Lane { script, sites, order, missed_at: None, missed_handles, failing_since: None });
    }
}

impl Cursor {
    #[inline]
    fn at(steps: Option<&'static Steps>, place: usize) -> Self {
        let misses = steps.and_then(|steps| steps.get(place)).map_or(0, |step| step.misses);
        Self { steps, place, misses, overdue_since: None }
    }

    /// `None` once the steps are used up. A loop that polls until a clock runs out never repeats
    /// its count, so fewer failed polls are let pass, and more of them for as long as `patience`.
    #[inline(always)]
    fn advance(
        &mut self,
        call: Signature,
        is_poll: bool,
        patience: Duration,
    ) -> Result<Option<&'static Pin>, Mismatch> {
        let Some(step) = self.steps.and_then(|steps| steps.get(self.place)) else { return Ok(None) };
        if is_poll && self.misses > 0 {
            self.misses -= 1;
            return Ok(Some(&Pin::Miss));
        }
        if step.call.is_some_and(|expected| expected != call) {
            let may_go_on =
                is_poll && step.misses > 0 && self.overdue_since.get_or_insert_with(Instant::now).elapsed() < patience;
            return if may_go_on { Ok(Some(&Pin::Miss)) } else { Err(Mismatch) };
        }
        *self = Self::at(self.steps, self.place + 1);
        Ok(step.call.map(|_| &step.pin))
    }
}
