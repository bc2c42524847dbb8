//! The time loop and its sweeps.

use crate::{TimingPool, regions};
use std::fmt;
use std::ops::Range;

type Body<'a, State> = Box<dyn FnMut(&mut State, u64) + 'a>;

struct Function<'a, State> {
    name: String,
    body: Body<'a, State>,
}

impl<'a, State> Function<'a, State> {
    fn new(name: &str, body: impl FnMut(&mut State, u64) + 'a) -> Self {
        Self { name: name.to_owned(), body: Box::new(body) }
    }
}

impl<State> fmt::Debug for Function<'_, State> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.name.fmt(formatter)
    }
}

/// One named pass over the program's state, with the functions that go before and after it.
///
/// Each function is given the state and the number of the step, and is timed under its own name.
#[derive(Debug)]
#[must_use]
pub struct Sweep<'a, State> {
    before: Vec<Function<'a, State>>,
    pass: Function<'a, State>,
    after: Vec<Function<'a, State>>,
}

impl<'a, State> Sweep<'a, State> {
    /// A sweep with nothing before or after it.
    pub fn new(name: &str, pass: impl FnMut(&mut State, u64) + 'a) -> Self {
        Self { before: Vec::new(), pass: Function::new(name, pass), after: Vec::new() }
    }

    /// Adds a function that runs before the sweep, and after those already added there.
    pub fn before(mut self, name: &str, function: impl FnMut(&mut State, u64) + 'a) -> Self {
        self.before.push(Function::new(name, function));
        self
    }

    /// Adds a function that runs after the sweep, and after those already added there.
    pub fn after(mut self, name: &str, function: impl FnMut(&mut State, u64) + 'a) -> Self {
        self.after.push(Function::new(name, function));
        self
    }
}

/// Sweeps that run in order, once in each time step.
#[derive(Debug)]
#[must_use]
pub struct TimeLoop<'a, State> {
    functions: Vec<Function<'a, State>>,
}

impl<'a, State> TimeLoop<'a, State> {
    /// A loop with no sweeps yet.
    pub fn new() -> Self {
        Self { functions: Vec::new() }
    }

    /// Adds a sweep after those already added.
    pub fn sweep(mut self, sweep: Sweep<'a, State>) -> Self {
        self.functions.extend(sweep.before.into_iter().chain([sweep.pass]).chain(sweep.after));
        self
    }

    /// Runs `steps`, timing each function in `pool`. Functions of one name share a timer.
    pub fn run(&mut self, steps: Range<u64>, state: &mut State, pool: &TimingPool) {
        for step in steps {
            regions::step(step);
            for Function { name, body } in &mut self.functions {
                pool.time(name, || body(state, step));
            }
        }
    }
}

impl<State> Default for TimeLoop<'_, State> {
    fn default() -> Self {
        Self::new()
    }
}
