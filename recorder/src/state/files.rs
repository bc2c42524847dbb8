//! The files that are open through MPI-IO.

use crate::host::keeping_errno;
use racetrace_trace::{CommId, NameId};
use std::ffi::c_int;

#[derive(Clone, Copy)]
pub struct OpenFile {
    pub path: NameId,
    /// `None` if the trace does not describe the communicator.
    pub comm: Option<CommId>,
    pub view: FileView,
    pub identity: Option<FileIdentity>,
}

/// A device and an inode.
pub type FileIdentity = (u64, u64);

/// MPI does not tell where the shared pointer stood. The library's own first seek, read or write in the file does.
#[derive(Clone, Copy)]
pub struct FileWatch {
    pub file: FileIdentity,
    pub offset: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum FileView {
    /// It shows one unbroken stretch of the file.
    Dense,
    Sparse {
        element_bytes: u64,
    },
}

impl FileWatch {
    /// The library is about to use `descriptor` at `offset`.
    #[cfg_attr(test, allow(dead_code))]
    pub fn seeing(self, descriptor: c_int, offset: u64) -> Self {
        // SAFETY: zeros are a valid `stat`, and the call writes one.
        let file = keeping_errno(|| unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            (libc::fstat(descriptor, &mut status) == 0).then_some((status.st_dev, status.st_ino))
        });
        Self { offset: self.offset.or((file == Some(self.file)).then_some(offset)), ..self }
    }
}
