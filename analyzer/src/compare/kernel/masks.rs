//! Counts one bucket of labels in the usual case: at most 64 graphs, none of which holds a label twice.

/// A larger bucket has a label that repeats, or would not fit a cache.
const LARGEST: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Masks {
    /// Open-addressed: a label, and a bit for each graph that holds it. A slot with no bit is free.
    slots: Vec<(u64, u64)>,
    /// The first `distinct` are the slots in use.
    used: Vec<u32>,
    distinct: usize,
}

impl Masks {
    /// Takes each graph's labels, `size` in all, and tells whether the case was the usual one.
    pub fn count<'a>(&mut self, graphs: impl ExactSizeIterator<Item = &'a [u64]>, size: usize) -> bool {
        self.used[..self.distinct].iter().for_each(|&slot| self.slots[slot as usize].1 = 0);
        self.distinct = 0;
        if graphs.len() > 64 || size > LARGEST {
            return false;
        }
        // So sparse that a probe seldom meets another label, which would cost a mispredicted branch.
        self.slots.resize(self.slots.len().max((4 * size).next_power_of_two()), (0, 0));
        self.used.resize(self.used.len().max(size + 1), 0);
        let wrap = self.slots.len() - 1;
        for (graph, labels) in graphs.enumerate() {
            for &label in labels {
                let mut slot = label as usize & wrap;
                while (self.slots[slot].1 != 0) & (self.slots[slot].0 != label) {
                    slot = (slot + 1) & wrap;
                }
                let mask = self.slots[slot].1;
                if mask >> graph & 1 == 1 {
                    return false;
                }
                self.slots[slot] = (label, mask | 1 << graph);
                self.used[self.distinct] = slot as u32;
                self.distinct += usize::from(mask == 0);
            }
        }
        true
    }

    /// For each distinct label, the graphs that hold it.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.used[..self.distinct].iter().map(|&slot| self.slots[slot as usize].1)
    }
}
