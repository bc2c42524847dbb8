//! Keeps each thread's place in the plan, and tells which pin its next call gets.

use racetrace_trace::plan::{Pin, Signature, SiteKey, Step, Steps, ThreadPlan, Turn};
use racetrace_trace::{Call, Operation, Site, SiteId, ThreadId};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::mem;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub struct PlanCursor {
    /// The plans that no thread has taken yet.
    plans: Vec<Option<&'static ThreadPlan>>,
    /// By thread.
    threads: Vec<Option<ThreadCursor>>,
    /// Of the threads that have yet to take a plan.
    lineages: FxHashMap<ThreadId, u64>,
    /// The number of the plan of each lineage.
    by_lineage: FxHashMap<u64, usize>,
    has_one_script: bool,
    /// By site.
    keys: Vec<SiteKey>,
    site_patience: Duration,
    departure: &'static DepartureFlag,
}

/// Whether the job has left the recording. All its pins are then released.
pub struct DepartureFlag {
    /// A rank that leaves makes this file, which is how the others learn of it.
    pub file: PathBuf,
    pub is_known: AtomicBool,
}

impl DepartureFlag {
    #[inline]
    pub fn is_known(&self) -> bool {
        self.is_known.load(Ordering::Relaxed)
    }

    pub fn announce(&self) {
        if !self.is_known.swap(true, Ordering::Relaxed) {
            // If this fails, so will the trace beside it, and that is reported.
            drop(File::create(&self.file));
        }
    }
}

/// What is to be done with the call that a thread is in.
#[derive(Clone, Copy)]
pub struct Directive {
    pub pin: &'static Pin,
    pub turn: Option<&'static Turn>,
    pub is_scripted: bool,
}

impl Default for Directive {
    fn default() -> Self {
        Self { pin: &Pin::Free, turn: None, is_scripted: false }
    }
}

impl Directive {
    fn of(step: &'static Step, is_scripted: bool) -> Self {
        Self { pin: &step.pin, turn: step.turn.as_deref(), is_scripted }
    }
}

static MISS: Step = Step { misses: 0, call: None, pin: Pin::Miss, turn: None };

/// The call is not the one that the plan has next.
struct UnplannedCall;

struct ThreadCursor {
    script: StepCursor,
    sites: FxHashMap<SiteKey, StepCursor>,
    directive: Directive,
    /// The site of the thread's last call, if that was a Test pinned to fail.
    missed_at: Option<SiteId>,
    /// The bytes of that call's request array.
    missed_handles: Vec<u8>,
    /// Since when sites have failed the thread's polls, with no other call between.
    failing_since: Option<Instant>,
    held: Option<HeldPoll>,
}

/// A poll under [`Pin::MissFor`]. Any call that is no poll releases it.
struct HeldPoll {
    operation: Operation,
    until: Instant,
    misses: u32,
}

struct StepCursor {
    /// `None` once they no longer apply.
    steps: Option<&'static Steps>,
    place: usize,
    /// The failed polls that the next step has yet to begin with.
    misses: u64,
    /// When those ran out, if the program still polled.
    overdue_since: Option<Instant>,
}

impl PlanCursor {
    pub fn new(
        plans: &'static [ThreadPlan],
        has_one_script: bool,
        site_patience: Duration,
        departure: &'static DepartureFlag,
    ) -> Self {
        Self {
            plans: plans.iter().map(Some).collect(),
            threads: Vec::new(),
            lineages: FxHashMap::default(),
            by_lineage: plans.iter().zip(0..).filter_map(|(plan, number)| Some((plan.lineage?, number))).collect(),
            has_one_script,
            keys: Vec::new(),
            site_patience,
            departure,
        }
    }

    /// Is told of each site in the order of their ids.
    pub fn note_site(&mut self, site: &Site) {
        self.keys.push(SiteKey::of(site));
    }

    pub fn key_of(&self, site: SiteId) -> Option<SiteKey> {
        self.keys.get(site.index()).copied()
    }

    pub fn note_lineage(&mut self, thread: ThreadId, lineage: u64) {
        self.lineages.insert(thread, lineage);
    }

    /// Holds a call against the plan, and decides on its [`Directive`].
    #[inline(never)]
    pub fn note_entry(&mut self, thread: ThreadId, call: &Call) {
        if !self.departure.is_known() && self.follow(thread, call, self.site_patience).is_err() {
            self.departure.announce();
        }
    }

    #[inline(always)]
    fn follow(&mut self, thread: ThreadId, call: &Call, patience: Duration) -> Result<(), UnplannedCall> {
        let Some(signature) = Signature::of(&call.operation) else { return Ok(()) };
        let (is_poll, key) = (call.operation.is_poll(), self.key_of(call.site));
        if self.known_thread(thread).is_none() {
            self.add_thread(thread, signature, is_poll);
        }
        let Some(cursor) = self.known_thread(thread) else { return Ok(()) };
        (cursor.missed_at, cursor.directive) = (None, Directive::default());
        cursor.held.take_if(|held| !is_poll || held.misses == Pin::MOST_MISSES || Instant::now() > held.until);
        if let Some(held) = cursor.held.as_mut().filter(|held| held.operation == call.operation) {
            held.misses += 1;
            cursor.directive.pin = &Pin::Miss;
        } else if let Some(step) = cursor.script.advance(signature, is_poll, patience)? {
            cursor.directive = Directive::of(step, true);
        } else if let Some(site) = key.and_then(|key| cursor.sites.get_mut(&key)) {
            match site.advance(signature, is_poll, Duration::ZERO) {
                // The count may be that of a faster loop, and must not make this one look hung.
                Ok(Some(Step { pin: Pin::Miss, .. }))
                    if cursor.failing_since.get_or_insert_with(Instant::now).elapsed() > patience =>
                {
                    site.steps = None;
                }
                Ok(step) => cursor.directive = step.map(|step| Directive::of(step, false)).unwrap_or_default(),
                Err(UnplannedCall) => site.steps = None,
            }
        }
        if let Pin::MissFor(time) = *cursor.directive.pin {
            cursor.held = Some(HeldPoll { operation: call.operation.clone(), until: Instant::now() + time, misses: 1 });
            cursor.directive.pin = &Pin::Miss;
        }
        if !is_poll || !matches!(cursor.directive.pin, Pin::Miss | Pin::Free) {
            cursor.failing_since = None;
        }
        Ok(())
    }

    #[inline]
    pub fn take_directive(&mut self, thread: ThreadId) -> Directive {
        self.known_thread(thread).map(|cursor| mem::take(&mut cursor.directive)).unwrap_or_default()
    }

    /// The turn of the next call of the thread, if that is at `site` and no poll.
    pub fn turn_ahead(&mut self, thread: ThreadId, site: SiteId) -> Option<&'static Turn> {
        let (key, own) =
            (self.key_of(site)?, self.lineages.get(&thread).and_then(|it| self.by_lineage.get(it)).copied());
        let next = |cursor: &StepCursor| cursor.steps?.get(cursor.place);
        let step = match self.known_thread(thread) {
            Some(cursor) => next(&cursor.script).or_else(|| next(cursor.sites.get(&key)?)),
            None => self.plans[own?]
                .and_then(|plan| plan.script.get(0).or_else(|| plan.sites.iter().find(|it| it.0 == key)?.1.get(0))),
        };
        step?.turn.as_deref()
    }

    pub fn note_miss(&mut self, thread: ThreadId, site: SiteId, handles: &[u8]) {
        if let Some(cursor) = self.known_thread(thread) {
            cursor.missed_at = Some(site);
            handles.clone_into(&mut cursor.missed_handles);
        }
    }

    /// The failures that the script has left for this Test, if it repeats the last and there are any.
    pub fn misses_left(&mut self, thread: ThreadId, site: SiteId, handles: &[u8]) -> Option<&mut u64> {
        let cursor =
            self.known_thread(thread).filter(|it| it.missed_at == Some(site) && it.missed_handles == handles)?;
        Some(&mut cursor.script.misses).filter(|misses| **misses > 0)
    }

    pub fn drop_site(&mut self, thread: ThreadId, site: SiteId) {
        if let Some((key, cursor)) = self.key_of(site).zip(self.known_thread(thread)) {
            cursor.sites.remove(&key);
        }
    }

    #[inline]
    fn known_thread(&mut self, thread: ThreadId) -> Option<&mut ThreadCursor> {
        self.threads.get_mut(if self.has_one_script { 0 } else { thread.index() })?.as_mut()
    }

    /// Threads are numbered by their first call, which is a race in itself. So all but the main
    /// one take a plan that begins with that call: that of their lineage, if it does.
    #[cold]
    fn add_thread(&mut self, thread: ThreadId, first_call: Signature, is_poll: bool) {
        let (own, plans) = (if self.has_one_script { 0 } else { thread.index() }, &mut self.plans);
        let inherited = self.lineages.remove(&thread).and_then(|lineage| self.by_lineage.get(&lineage).copied());
        let fits = |&number: &usize| {
            let first = plans.get(number).and_then(|plan| plan.as_ref()?.script.get(0));
            first.is_some_and(|step| if step.misses > 0 { is_poll } else { step.call == Some(first_call) })
        };
        let number =
            inherited.into_iter().chain([own]).chain(1..plans.len()).find(fits).filter(|_| own > 0).unwrap_or(own);
        let plan = plans.get_mut(number).and_then(Option::take);
        let sites = plan.iter().flat_map(|plan| &plan.sites).map(|(key, steps)| (*key, StepCursor::at(Some(steps), 0)));
        let (script, directive) = (StepCursor::at(plan.map(|plan| &plan.script), 0), Directive::default());
        self.threads.resize_with(self.threads.len().max(own + 1), || None);
        let (sites, missed_handles) = (sites.collect(), Vec::new());
        self.threads[own] = Some(ThreadCursor {
            script,
            sites,
            directive,
            missed_at: None,
            missed_handles,
            failing_since: None,
            held: None,
        });
    }
}

impl StepCursor {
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
    ) -> Result<Option<&'static Step>, UnplannedCall> {
        let Some(step) = self.steps.and_then(|steps| steps.get(self.place)) else { return Ok(None) };
        if is_poll && self.misses > 0 {
            self.misses -= 1;
            return Ok(Some(&MISS));
        }
        if step.call.is_some_and(|expected| expected != call) {
            let may_go_on =
                is_poll && step.misses > 0 && self.overdue_since.get_or_insert_with(Instant::now).elapsed() < patience;
            return if may_go_on { Ok(Some(&MISS)) } else { Err(UnplannedCall) };
        }
        *self = Self::at(self.steps, self.place + 1);
        Ok(step.call.map(|_| step))
    }
}
