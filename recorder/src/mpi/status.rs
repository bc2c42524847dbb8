//! Reads the statuses that MPI has filled in.

use super::queries::ask;
use super::{Code, Library, Word, out};

/// Room for one status of any library.
pub type StatusSpace = [u64; 4];

/// A status in the program's memory or in ours.
#[derive(Clone, Copy)]
pub struct StatusRef<'a> {
    mpi: &'a Library,
    address: Word,
}

impl Library {
    /// # Safety
    /// Before any field is read, a call has filled in element `index` of the array at `statuses`,
    /// and the array outlives the result.
    #[inline]
    pub unsafe fn status(&self, statuses: Word, index: usize) -> StatusRef<'_> {
        StatusRef { mpi: self, address: statuses + index * self.abi.status_bytes }
    }
}

impl StatusRef<'_> {
    #[inline]
    fn field(self, place: usize) -> i32 {
        // SAFETY: the three public fields are adjacent integers of a live status.
        unsafe { ((self.address + self.mpi.abi.status_source) as *const i32).add(place).read_unaligned() }
    }

    #[inline]
    pub fn source(self) -> i32 {
        self.field(0)
    }

    #[inline]
    pub fn tag(self) -> i32 {
        self.field(1)
    }

    /// MPI writes it only when the call returns `MPI_ERR_IN_STATUS`.
    pub fn error(self) -> Code {
        self.field(2)
    }

    pub fn is_cancelled(self) -> bool {
        ask::<i32>(self.mpi.queries.test_cancelled, self.address) != 0
    }

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        let (queries, mut count, mut large) = (&self.mpi.queries, 0_i32, 0_i64);
        // SAFETY: the status is live, and the results have the types that MPI writes.
        unsafe {
            queries.get_count.invoke([self.address, self.mpi.byte.0, out(&mut count)]);
            if count >= 0 {
                return count as u64;
            }
            queries.get_elements.invoke([self.address, self.mpi.byte.0, out(&mut large)]);
        }
        large.max(0) as u64
    }
}
