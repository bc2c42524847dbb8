//! The cycles in which ranks would wait for each other if no send were buffered and every collective synchronised.

use super::agenda::{Agenda, Item, Need};
use super::flexibility::{Flexibility, Way};
use super::outcome::{BlockedCall, Prediction};
use super::progress::Progress;
use crate::EventId;
use crate::causality::{LaneStep, Lanes, schedule};
use crate::matching::Op;
use racetrace_trace::Rank;

struct StrictPass<'p, 'a> {
    progress: &'p mut Progress<'a>,
    flexibility: &'p Flexibility<'a>,
    lanes: Vec<LaneState>,
    found: Vec<Prediction>,
    has_open_cycles: bool,
}

#[derive(Clone, Default)]
struct LaneState {
    agenda: Agenda,
    /// The operation that it was last seen to wait for, and for which rank.
    waiting: Option<(Op, Rank)>,
    /// In the call that it is in.
    is_released: bool,
}

/// Also tells whether a wildcard might have led out of some cycle, which is then not among those found.
pub(super) fn find<'a>(progress: &mut Progress<'a>, flexibility: &Flexibility<'a>) -> (Vec<Prediction>, bool) {
    let start = |&first| LaneState { agenda: Agenda::starting_at(first), ..LaneState::default() };
    let lanes = progress.calls.iter().map(start).collect();
    let mut pass = StrictPass { progress, flexibility, lanes, found: Vec::new(), has_open_cycles: false };
    // Only traces that contradict each other have a cycle of waits that MPI demands.
    _ = schedule(&mut pass);
    (pass.found, pass.has_open_cycles)
}

impl Lanes for StrictPass<'_, '_> {
    type Position = EventId;

    fn count(&self) -> usize {
        self.lanes.len()
    }

    fn position(&self, lane: usize) -> Option<EventId> {
        Some(self.progress.calls[lane]).filter(|&call| call != EventId::LAST)
    }

    fn advance(&mut self, lane: usize, waived: &[LaneStep<EventId>]) -> Result<(), LaneStep<EventId>> {
        let (progress, state) = (&mut *self.progress, &mut self.lanes[lane]);
        let process = progress.process_of(lane);
        while let Some(Item { call, op, need }) = state.agenda.first(progress, process) {
            if std::mem::replace(&mut progress.calls[lane], call) != call {
                (state.waiting, state.is_released) = (None, false);
            }
            let lack = match need {
                Need::Entry { lane, lack } if progress.calls[lane as usize] >= lack.call => None,
                Need::Entry { lack, .. } if !state.is_released && !progress.has_relaxed => Some(lack),
                Need::Members { series, ordinal } if progress.have_arrived(series, ordinal) => None,
                _ => progress.lack(process, op, state.is_released),
            };
            if let Some(lack) = lack {
                let lane = progress.lane_of(lack.rank, lack.call);
                let needed = LaneStep { lane, position: EventId::new(lack.call.index() - 1) };
                if !waived.contains(&needed) {
                    state.waiting = Some((op, lack.rank));
                    return Err(needed);
                }
            }
            state.agenda.strike_first();
        }
        progress.calls[lane] = EventId::LAST;
        Ok(())
    }

    /// The lines that are to blame wait no more from here on, so that the next cycle is an independent one.
    fn breaks(&mut self, cycle: &[LaneStep<EventId>]) -> bool {
        let blocked = |step: &LaneStep<EventId>| {
            let (op, awaited) = self.lanes[step.lane].waiting?;
            Some(self.progress.blocked(self.progress.process_of(step.lane), step.position, op, Some(awaited)))
        };
        let mut chain: Vec<BlockedCall> = cycle.iter().filter_map(blocked).collect();
        let Some(first) = chain.iter().position(|it| it.is_optional) else { return false };
        match chain.iter().filter_map(|it| self.flexibility.way_out(self.progress, it)).max() {
            Some(way) => {
                self.has_open_cycles |= way == Way::Wildcard;
                self.lanes[cycle[first].lane].is_released = true;
            }
            None => {
                for blocked in chain.iter().filter(|it| it.is_optional) {
                    let process = &self.progress.job[blocked.rank];
                    self.progress.relax(process.origin_stack(process.span(blocked.op)));
                }
                let lowest = (0..chain.len()).min_by_key(|&place| chain[place].rank).unwrap_or(0);
                chain.rotate_left(lowest);
                self.found.push(Prediction { chain, deviations: Vec::new(), path: None });
            }
        }
        true
    }
}
