//! The latest segments that some moment is known to follow.

use racetrace_trace::ThreadId;
use std::sync::Arc;

/// A thread, and one of its segments.
pub type Segment = (ThreadId, u32);

/// No two are of one thread.
#[derive(Clone, Default)]
pub struct Frontier(Vec<Arc<Known>>);

struct Known {
    segment: Segment,
    /// Those that it directly follows. They need not be named beside it.
    covers: Vec<Segment>,
}

impl Frontier {
    pub fn segments(&self) -> Vec<Segment> {
        self.0.iter().map(|known| known.segment).collect()
    }

    /// `segment` follows all that it has held so far.
    pub fn advance_to(&mut self, segment: Segment) {
        self.0 = vec![Arc::new(Known { segment, covers: self.segments() })];
    }

    pub fn absorb(&mut self, other: &Self) {
        for new in &other.0 {
            if !self.0.iter().any(|old| old.implies(new.segment)) {
                self.0.retain(|old| !new.implies(old.segment));
                self.0.push(new.clone());
            }
        }
    }
}

impl Known {
    fn implies(&self, (thread, number): Segment) -> bool {
        [&self.segment].into_iter().chain(&self.covers).any(|it| it.0 == thread && it.1 >= number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_of_threads_that_are_started_and_joined_leaves_only_the_last() {
        let mut main = Frontier::default();
        main.advance_to((ThreadId(0), 0));
        let started = |main: &Frontier, thread| {
            let mut child = main.clone();
            child.advance_to((ThreadId(thread), 0));
            child
        };
        (1..100).for_each(|thread| main.absorb(&started(&main, thread)));
        assert_eq!(main.segments(), [(ThreadId(99), 0)]);
        [started(&main, 100), started(&main, 101)].iter().for_each(|child| main.absorb(child));
        assert_eq!(main.segments(), [(ThreadId(100), 0), (ThreadId(101), 0)]);
    }
}
