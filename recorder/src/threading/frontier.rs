//! The latest strands that some moment is known to follow.

use racetrace_trace::ThreadId;
use std::sync::Arc;

/// A thread, and one of its strands.
pub type Strand = (ThreadId, u32);

/// No two are of one thread.
#[derive(Clone, Default)]
pub struct Frontier(Vec<Arc<Known>>);

struct Known {
    strand: Strand,
    /// Those that it directly follows. They need not be named beside it.
    covers: Vec<Strand>,
}

impl Frontier {
    pub fn strands(&self) -> Vec<Strand> {
        self.0.iter().map(|known| known.strand).collect()
    }

    /// `strand` follows all that it has held so far.
    pub fn advance_to(&mut self, strand: Strand) {
        self.0 = vec![Arc::new(Known { strand, covers: self.strands() })];
    }

    pub fn absorb(&mut self, other: &Self) {
        for new in &other.0 {
            if !self.0.iter().any(|old| old.implies(new.strand)) {
                self.0.retain(|old| !new.implies(old.strand));
                self.0.push(new.clone());
            }
        }
    }
}

impl Known {
    fn implies(&self, (thread, number): Strand) -> bool {
        [&self.strand].into_iter().chain(&self.covers).any(|it| it.0 == thread && it.1 >= number)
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
        assert_eq!(main.strands(), [(ThreadId(99), 0)]);
        [started(&main, 100), started(&main, 101)].iter().for_each(|child| main.absorb(child));
        assert_eq!(main.strands(), [(ThreadId(100), 0), (ThreadId(101), 0)]);
    }
}
