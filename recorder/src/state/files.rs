//! The files that are open through MPI-IO.

use racetrace_trace::{CommId, NameId};

#[derive(Clone, Copy)]
pub struct OpenFile {
    pub path: NameId,
    /// `None` if the trace does not describe the communicator.
    pub comm: Option<CommId>,
    pub view: FileView,
}

#[derive(Clone, Copy)]
pub enum FileView {
    /// It shows one unbroken stretch of the file.
    Dense,
    Sparse {
        element_bytes: u64,
    },
}
