//! The order of one rank's calls: along each thread, and from one thread to another.

use crate::EventId;
use crate::matching::Process;

pub(super) struct ThreadOrder {
    calls: usize,
    /// By thread.
    pub first_calls: Vec<Option<EventId>>,
    /// By event, the ones before and after it on its thread. Empty if there is one thread.
    neighbours: Vec<[Option<EventId>; 2]>,
    /// Pairs of a call and one of another thread that returns before it starts; sorted.
    handovers: Vec<(EventId, EventId)>,
}

impl ThreadOrder {
    pub fn of(process: &Process) -> Self {
        let (calls, init) = (process.trace.events.len(), EventId::new(0));
        if process.threads <= 1 {
            let first_calls = vec![process.events().next()];
            return Self { calls, first_calls, neighbours: Vec::new(), handovers: Vec::new() };
        }
        let (mut first_calls, mut neighbours) = (vec![None; process.threads as usize], vec![[None; 2]; calls]);
        let (mut latest, mut handovers) = (first_calls.clone(), Vec::new());
        for event in process.events() {
            let thread = process[event].thread.index();
            if let Some(previous) = latest[thread].replace(event) {
                (neighbours[event.index()][0], neighbours[previous.index()][1]) = (Some(previous), Some(event));
            } else {
                first_calls[thread] = Some(event);
                handovers.extend((event != init).then_some((event, init)));
            }
        }
        let recorded =
            process.trace.handovers.iter().map(|pair| (EventId::new(pair.0 as usize), EventId::new(pair.1 as usize)));
        handovers.extend(recorded.filter(|(later, earlier)| earlier < later));
        handovers.sort_unstable();
        Self { calls, first_calls, neighbours, handovers }
    }

    #[inline]
    pub fn before(&self, event: EventId) -> Option<EventId> {
        self.neighbours.get(event.index()).map_or_else(|| event.index().checked_sub(1).map(EventId::new), |it| it[0])
    }

    #[inline]
    pub fn after(&self, event: EventId) -> Option<EventId> {
        let next = || (event.index() + 1 < self.calls).then(|| EventId::new(event.index() + 1));
        self.neighbours.get(event.index()).map_or_else(next, |it| it[1])
    }

    /// The calls of other threads that return before this one starts.
    #[inline]
    pub fn handed_over_by(&self, event: EventId) -> impl Iterator<Item = EventId> {
        let from_here = &self.handovers[self.handovers.partition_point(|&(call, _)| call < event)..];
        from_here.iter().take_while(move |&&(call, _)| call == event).map(|&(_, earlier)| earlier)
    }
}
