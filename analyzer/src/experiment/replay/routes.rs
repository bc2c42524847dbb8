//! Lays one rank's calls out as a script for each thread, and as queues by site after it.

use super::pins::{MatchedSender, Pins};
use super::turns::Turns;
use crate::detect::races::may_choose;
use crate::matching::Process;
use crate::{EventId, ReceiveId};
use indexmap::IndexSet;
use racetrace_trace::plan::{Pin, Signature, SiteKey, Step, Steps, ThreadPlan, Turn};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub(super) struct Draft<'a> {
    pub pins: Pins<'a>,
    /// True for the first calls of each thread, and then never again.
    pub in_script: &'a dyn Fn(EventId) -> bool,
    /// By stack, whether its calls are pinned after the script.
    pub pinned_stacks: &'a [bool],
    /// Whether a receive keeps its recorded answer.
    pub holds: &'a dyn Fn(ReceiveId) -> bool,
    pub change: Change,
}

/// The answers that the recording does not have.
#[derive(Clone, Debug, Default)]
pub(super) struct Change {
    pub receives: FxHashMap<ReceiveId, MatchedSender>,
    pub call: Option<(EventId, Pin)>,
    /// The post of a send that the call cancels.
    pub post: Option<(EventId, Pin)>,
}

#[derive(Default)]
pub(super) struct Queue {
    distinct: IndexSet<Step, FxBuildHasher>,
    sequence: Vec<u32>,
    misses: u64,
}

#[derive(Default)]
struct ThreadQueues {
    script: Queue,
    sites: FxHashMap<SiteKey, Queue>,
    /// The sites of the polls that have failed since the thread last did anything else.
    streak: Vec<Option<SiteKey>>,
}

impl<'a> Draft<'a> {
    pub fn whole(process: &'a Process) -> Self {
        Self {
            pins: Pins::of(process),
            in_script: &|_| true,
            pinned_stacks: &[],
            holds: &|_| true,
            change: Change::default(),
        }
    }

    pub fn routes(&self, turns: &Turns) -> Vec<ThreadPlan> {
        let (process, trace) = (self.pins.process, &self.pins.process.trace);
        let signatures: Vec<_> = trace.calls.iter().map(|call| Signature::of(&call.operation)).collect();
        let keys = self.keys(turns);
        let mut threads: Vec<ThreadQueues> = (0..process.threads).map(|_| ThreadQueues::default()).collect();
        for event in process.own_events() {
            let Some(signature) = signatures[process[event].call as usize] else { continue };
            let (thread, key) =
                (&mut threads[process[event].thread.index()], keys[trace.call(&process[event]).site.0 as usize]);
            let forced = self
                .change
                .call
                .iter()
                .chain(&self.change.post)
                .find(|(call, _)| *call == event)
                .map(|(_, pin)| pin.clone());
            if forced.is_none() && process.has_failed(event) {
                let repeats = trace.repeats_after(event.index() as u32).map_or(0, |repeats| repeats.count);
                if (self.in_script)(event) {
                    thread.script.misses += 1 + repeats;
                } else {
                    thread.miss(key, repeats);
                }
                continue;
            }
            thread.streak.clear();
            let turn = turns.of_call(process, event);
            if (self.in_script)(event) {
                thread.script.push_with(Some(signature), forced.unwrap_or_else(|| self.pin(event)), turn);
            } else if let Some(key) = key {
                let pin = Some(self.pin(event)).filter(|pin| !matches!(pin, Pin::NoCancel | Pin::Withheld));
                thread.sites.entry(key).or_default().push_with(Some(signature), pin.unwrap_or_default(), turn);
            }
        }
        let route = |(number, ThreadQueues { script, sites, .. }): (usize, _)| ThreadPlan {
            lineage: trace.lineages.get(number).copied(),
            script: script.close(),
            sites: sites.into_iter().map(|(key, queue)| (key, queue.close())).collect(),
        };
        threads.into_iter().enumerate().map(route).collect()
    }

    fn pin(&self, event: EventId) -> Pin {
        let matched_sender = |receive| match self.change.receives.get(&receive) {
            Some(&matched_sender) => Some(matched_sender),
            None => self.pins.matched_sender(receive).filter(|_| (self.holds)(receive)),
        };
        self.pins.pin(event, matched_sender, self.holds)
    }

    /// By site, the key of its queue if it has one.
    fn keys(&self, turns: &Turns) -> Vec<Option<SiteKey>> {
        let process = self.pins.process;
        let choosing: FxHashSet<usize> = process
            .trace
            .calls
            .iter()
            .filter(|call| may_choose(&call.operation))
            .chain(turns.calls_of(process).map(|call| process.trace.call(&process[call])))
            .map(|call| call.site.0 as usize)
            .collect();
        let is_pinned = |site: usize| self.pinned_stacks.get(process.stacks[site].index()) == Some(&true);
        let sites = process.trace.sites.iter().enumerate();
        sites
            .map(|(number, site)| (choosing.contains(&number) && is_pinned(number)).then(|| SiteKey::of(site)))
            .collect()
    }
}

impl ThreadQueues {
    /// A trace does not tell which polls of a streak were repeated. A loop repeats them in turn.
    fn miss(&mut self, key: Option<SiteKey>, repeats: u64) {
        self.streak.push(key);
        key.into_iter().for_each(|key| self.sites.entry(key).or_default().misses += 1);
        let polls = self.streak.len() as u64;
        for (key, place) in self.streak.iter().zip(0..).take_while(|&(_, place)| place < repeats) {
            key.iter().for_each(|&key| self.sites.entry(key).or_default().misses += (repeats - place).div_ceil(polls));
        }
    }
}

impl Queue {
    pub fn push(&mut self, call: Option<Signature>, pin: Pin) {
        self.push_with(call, pin, None);
    }

    fn push_with(&mut self, call: Option<Signature>, pin: Pin, turn: Option<&Turn>) {
        let step = Step { misses: std::mem::take(&mut self.misses), call, pin, turn: turn.cloned().map(Box::new) };
        self.sequence.push(self.distinct.insert_full(step).0 as u32);
    }

    pub fn close(mut self) -> Steps {
        if self.misses > 0 {
            self.push(None, Pin::Free);
        }
        Steps { distinct: self.distinct.into_iter().collect(), sequence: self.sequence }
    }
}
