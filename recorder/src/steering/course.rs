//! Keeps each thread's place in the plan, and tells which pin its next call gets.

use racetrace_trace::plan::{Pin, Route, Signature, SiteKey, Step, Steps};
use racetrace_trace::{Call, Site, SiteId, ThreadId};
use rustc_hash::FxHashMap;
use std::mem;
use std::time::{Duration, Instant};

pub struct Course {
    /// The routes that no thread has taken yet.
    routes: Vec<Option<Route>>,
    /// By thread.
    lanes: Vec<Option<Lane>>,
    /// By site.
    keys: Vec<SiteKey>,
}

/// What is to be done with the call that a thread is in.
#[derive(Default)]
pub struct Order {
    pub pin: Pin,
    pub is_scripted: bool,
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
}

struct Cursor {
    next: Option<Step>,
    rest: Steps,
    /// Whether the next step began with failed polls.
    polls: bool,
    /// When those ran out, if the program still polled.
    overdue_since: Option<Instant>,
}

impl Course {
    pub fn new(routes: Vec<Route>) -> Self {
        Self { routes: routes.into_iter().map(Some).collect(), lanes: Vec::new(), keys: Vec::new() }
    }

    /// Hears of each site in the order of their ids.
    pub fn note_site(&mut self, site: &Site) {
        self.keys.push(SiteKey::of(site));
    }

    pub fn follow(&mut self, thread: ThreadId, call: &Call, patience: Duration) -> Result<(), Mismatch> {
        let Some(signature) = Signature::of(&call.operation) else { return Ok(()) };
        let (is_poll, key) = (call.operation.is_poll(), self.keys.get(call.site.0 as usize).copied());
        let lane = self.lane(thread, signature, is_poll);
        lane.missed_at = None;
        if let Some(pin) = lane.script.advance(signature, is_poll, patience)? {
            lane.order = Order { pin, is_scripted: true };
        } else if let Some(site) = key.and_then(|key| lane.sites.get_mut(&key)) {
            match site.advance(signature, is_poll, Duration::ZERO) {
                Ok(pin) => lane.order = Order { pin: pin.unwrap_or_default(), is_scripted: false },
                Err(Mismatch) => site.next = None,
            }
        }
        Ok(())
    }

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
        lane.script.next.as_mut().map(|step| &mut step.misses).filter(|misses| **misses > 0)
    }

    pub fn drop_site(&mut self, thread: ThreadId, site: SiteId) {
        if let Some((key, lane)) = self.keys.get(site.0 as usize).copied().zip(self.known_lane(thread)) {
            lane.sites.remove(&key);
        }
    }

    fn known_lane(&mut self, thread: ThreadId) -> Option<&mut Lane> {
        self.lanes.get_mut(thread.0 as usize)?.as_mut()
    }

    /// Threads are numbered by their first call, which is a race in itself. So all but the main
    /// one take a route that begins with that call.
    fn lane(&mut self, thread: ThreadId, first_call: Signature, is_poll: bool) -> &mut Lane {
        let own = thread.0 as usize;
        if self.lanes.len() <= own {
            self.lanes.resize_with(own + 1, || None);
        }
        let routes = &mut self.routes;
        self.lanes[own].get_or_insert_with(|| {
            let fits = |&number: &usize| {
                let first = routes.get(number).and_then(|route| route.as_ref()?.script.peek());
                first.is_some_and(|step| if step.misses > 0 { is_poll } else { step.call == Some(first_call) })
            };
            let number = [own].into_iter().chain(1..routes.len()).find(fits).filter(|_| own > 0).unwrap_or(own);
            let Route { script, sites } = routes.get_mut(number).and_then(Option::take).unwrap_or_default();
            let sites = sites.into_iter().map(|(key, steps)| (key, Cursor::new(steps))).collect();
            let (script, order) = (Cursor::new(script), Order::default());
            Lane { script, sites, order, missed_at: None, missed_handles: Vec::new() }
        })
    }
}

impl Cursor {
    fn new(mut rest: Steps) -> Self {
        Self { next: rest.next(), rest, polls: false, overdue_since: None }
    }

    /// `None` once the steps are used up. A loop that polls until a clock runs out never repeats
    /// its count, so fewer failed polls are let pass, and more of them for as long as `patience`.
    fn advance(&mut self, call: Signature, is_poll: bool, patience: Duration) -> Result<Option<Pin>, Mismatch> {
        let Some(step) = &mut self.next else { return Ok(None) };
        if is_poll && step.misses > 0 {
            (step.misses, self.polls) = (step.misses - 1, true);
            return Ok(Some(Pin::Miss));
        }
        if step.call.is_some_and(|expected| expected != call) {
            let may_go_on =
                is_poll && self.polls && self.overdue_since.get_or_insert_with(Instant::now).elapsed() < patience;
            return if may_go_on { Ok(Some(Pin::Miss)) } else { Err(Mismatch) };
        }
        let pin = step.call.map(|_| mem::take(&mut step.pin));
        (self.next, self.polls, self.overdue_since) = (self.rest.next(), false, None);
        Ok(pin)
    }
}
