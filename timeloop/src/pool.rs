//! Running timers.

use crate::timings::TimerId;
use crate::{Clock, Timings, regions};
use std::cell::{Cell, RefCell};

/// A tree of named timers on one [`Clock`], for one thread.
#[derive(Debug)]
pub struct TimingPool {
    clock: Clock,
    timings: RefCell<Timings>,
    innermost: Cell<TimerId>,
}

impl TimingPool {
    /// A pool with no timers yet.
    pub fn new(clock: Clock) -> Self {
        Self { clock, timings: RefCell::new(Timings::new()), innermost: Cell::new(TimerId::ROOT) }
    }

    /// Runs `block` and adds its time to the timer `name`, inside whichever timer is running.
    ///
    /// A block that panics adds no sample.
    pub fn time<R>(&self, name: &str, block: impl FnOnce() -> R) -> R {
        let timer = self.timings.borrow_mut().child(self.innermost.get(), name);
        // Read first: a device clock waits here for earlier work, which is no part of this region.
        let start = self.clock.read();
        regions::begin(name);
        let _running = Running { pool: self, outer: self.innermost.replace(timer) };
        let result = block();
        let elapsed = self.clock.read().saturating_sub(start);
        self.timings.borrow_mut().add(timer, elapsed.as_secs_f64());
        result
    }

    /// This rank's figures so far.
    pub fn timings(&self) -> Timings {
        self.timings.borrow().clone()
    }
}

/// Leaves the innermost timer, also when its block panics.
struct Running<'a> {
    pool: &'a TimingPool,
    outer: TimerId,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        regions::end();
        self.pool.innermost.set(self.outer);
    }
}
