//! Memory that completion calls pass on to one another.

use crate::mpi::StatusSpace;
use racetrace_trace::{Completion, RequestId, SiteId, ThreadId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct CompletionBuffers {
    // Boxed, so that taking one moves a pointer.
    #[expect(clippy::vec_box)]
    pub scratch: Vec<Box<Scratch>>,
    /// The arrays that `Requests::Edited` refers to.
    pub arrays: FxHashMap<(ThreadId, SiteId), Vec<Option<RequestId>>>,
}

#[derive(Default)]
pub struct Scratch {
    /// The active recorded requests, by their place in the call's array.
    pub ids: Vec<Option<RequestId>>,
    /// Whether one of them receives a message or may have been cancelled, which only its status tells.
    pub needs_statuses: bool,
    pub any_persistent: bool,
    pub statuses: Vec<StatusSpace>,
    pub completions: Vec<Completion>,
}
