//! The one scheduler: it advances lanes until they block, and turns to the lane that each one waits for.

/// A position on one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneStep<Position> {
    pub lane: usize,
    pub position: Position,
}

/// Sequences of steps, such as the calls of threads, in which a step may need one of another lane to be done first.
pub trait Lanes {
    /// Grows along a lane.
    type Position: Copy + Ord;

    fn count(&self) -> usize;

    /// The lane's first step that is not done, if it has one.
    fn position(&self, lane: usize) -> Option<Self::Position>;

    /// Does the lane's steps until one needs a step that is not done, and gives that. It goes on without the `waived`.
    fn advance(&mut self, lane: usize, waived: &[LaneStep<Self::Position>]) -> Result<(), LaneStep<Self::Position>>;

    /// Tells whether it has made some step of the cycle need less, so that nothing is to be waived.
    fn breaks(&mut self, _cycle: &[LaneStep<Self::Position>]) -> bool {
        false
    }
}

/// Does all steps, and returns the cycles that were in the way: blocked steps, of which each waits for the lane of
/// the next, and the last for that of the first. The last one's need was waived, so that what follows is done too.
#[must_use]
pub fn schedule<L: Lanes>(lanes: &mut L) -> Vec<Vec<LaneStep<L::Position>>> {
    let (mut cycles, mut waived) = (Vec::new(), Vec::new());
    // Each lane, with the step that the one below it needs; and by lane, where on this stack it is waiting.
    let mut stack: Vec<(usize, Option<L::Position>)> = Vec::new();
    let mut depths: Vec<Option<usize>> = vec![None; lanes.count()];
    for first in 0..lanes.count() {
        stack.push((first, None));
        while let Some(&(lane, goal)) = stack.last() {
            let needed = lanes.advance(lane, &waived).err();
            let is_short = |_: &_| goal.is_none_or(|goal| lanes.position(lane).is_some_and(|next| next <= goal));
            let Some(needed) = needed.filter(is_short) else {
                depths[lane] = None;
                stack.pop();
                waived.clear();
                continue;
            };
            depths[lane] = Some(stack.len() - 1);
            if let Some(depth) = depths[needed.lane] {
                let blocked = |&(lane, _): &(usize, _)| Some(LaneStep { lane, position: lanes.position(lane)? });
                let cycle: Vec<_> = stack[depth..].iter().filter_map(blocked).collect();
                if lanes.breaks(&cycle) {
                    stack.drain(depth + 1..).for_each(|(lane, _)| depths[lane] = None);
                    waived.clear();
                } else {
                    cycles.push(cycle);
                    waived.push(needed);
                }
            } else {
                stack.push((needed.lane, Some(needed.position)));
                waived.clear();
            }
        }
    }
    cycles
}
