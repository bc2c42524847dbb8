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
    pub standing: Option<super::StandingArray>,
}

#[derive(Default)]
pub struct Scratch {
    /// The active recorded requests, by their place in the call's array.
    pub ids: Vec<Option<RequestId>>,
    /// Whether one of them receives a message or may have been cancelled, which only its status tells.
    pub needs_statuses: bool,
    pub any_persistent: bool,
    /// Whether `ids` tells all that the array means, so that it can become the standing one.
    pub is_plain: bool,
    /// Set if `ids` are borrowed from it. They are then not held.
    pub standing: Option<super::StandingArray>,
    pub statuses: Vec<StatusSpace>,
    pub completions: Vec<Completion>,
}
