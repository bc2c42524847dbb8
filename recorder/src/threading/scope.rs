//! The innermost region or task that a thread runs.

use super::frontier::Frontier;
use std::cell::Cell;
use std::ptr;
use std::sync::{Arc, Mutex};

/// The body of a task, or of a region, which each thread of its team runs.
pub type Body = unsafe extern "C-unwind" fn(usize);

/// What some tasks knew when they ended.
pub type Ended = Arc<Mutex<Frontier>>;

/// Where the tasks that a thread creates report their ends.
#[derive(Default)]
pub struct Scope {
    pub children: Ended,
    /// The innermost last.
    pub groups: Vec<Ended>,
}

thread_local! {
    /// It has no destructor, and is null outside regions.
    static SCOPE: Cell<*mut Scope> = const { Cell::new(ptr::null_mut()) };
}

/// Runs the body of a region or a task.
pub fn within(mut scope: Scope, work: impl FnOnce()) {
    let outer = SCOPE.replace(&raw mut scope);
    work();
    SCOPE.set(outer);
}

pub fn on_scope<T>(work: impl FnOnce(&mut Scope) -> T) -> Option<T> {
    // SAFETY: it lives on this thread's stack while it is set, and `work` runs none of the program's code.
    unsafe { SCOPE.get().as_mut() }.map(work)
}
