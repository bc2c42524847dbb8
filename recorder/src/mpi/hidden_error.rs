//! Undoes the one known effect of giving a call statuses that the program ignores.
//!
//! Open MPI's `MPI_Waitall` raises the error of a persistent request if statuses are ignored, and
//! otherwise only stores it. The request keeps its error, though, and a failing `MPI_Waitall` raises
//! the first that it finds among its requests. So the requests, now all complete, are waited for
//! again with one added that fails. The handler, its message and the handles are then as they would have been.

use super::{Code, Handle, Library, SUCCESS, Word, out, targets};
use std::ptr;

targets! {
    Functions,
    start: "PMPI_Grequest_start",
    complete: "PMPI_Grequest_complete",
    wait_all: "PMPI_Waitall",
}

/// The program's handles and one more. Dropping it updates the program's, also if a handler throws.
struct Extended<'a> {
    program: &'a mut [Handle],
    all: Vec<Handle>,
}

impl Drop for Extended<'_> {
    fn drop(&mut self) {
        self.program.copy_from_slice(&self.all[..self.program.len()]);
    }
}

impl Library {
    /// Gives what the program's call would have returned.
    ///
    /// # Safety
    /// The library is Open MPI, and its `MPI_Waitall` has completed `requests` and stored `error` for one.
    #[cold]
    pub unsafe fn raise_hidden_error(&self, requests: &mut [Handle], error: Code) -> Code {
        extern "C" fn fail(error: Word, status: Word) -> Code {
            // SAFETY: Open MPI passes a status, whose third integer is `MPI_ERROR`.
            unsafe { ptr::with_exposed_provenance_mut::<Code>(status).add(2).write(error as Code) };
            error as Code
        }
        extern "C" fn succeed() -> Code {
            SUCCESS
        }
        let Ok(functions) = Functions::find() else { return SUCCESS };
        let (fail, succeed, mut failing) = (fail as *const () as Word, succeed as *const () as Word, Handle(0));
        // SAFETY: the callbacks take their arguments as MPI passes them, and the array has the stated length.
        unsafe {
            functions.start.invoke([fail, succeed, succeed, error as Word, out(&mut failing)]);
            functions.complete.invoke([failing.0]);
            let mut array = Extended { all: [requests, &[failing][..]].concat(), program: requests };
            functions.wait_all.invoke([array.all.len(), array.all.as_mut_ptr() as Word, self.abi.status_ignore]) as Code
        }
    }
}
