//! Undoes what statuses change in an `MPI_Waitall` that fails, for a program that ignores them.

use super::{Code, Handle, Library, SUCCESS, StatusEffect, Word, callees, out};
use std::{ptr, slice};

callees! {
    WaitallFunctions by find,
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
    /// Gives the code that the call would have returned without statuses, and leaves the requests as it would have.
    ///
    /// # Safety
    /// The first three are the arguments of an `MPI_Waitall` that has just returned `code`. The statuses are the recorder's.
    #[inline(never)]
    pub unsafe fn undo_status_effect(&self, count: usize, requests: Word, statuses: Word, code: Code) -> Code {
        // SAFETY: the recorder's statuses are all initialised.
        let error = |index| unsafe { self.status(statuses, index) }.error();
        match self.status_effect {
            StatusEffect::HidesError if code == SUCCESS => {
                match (0..count).map(error).find(|&error| error != SUCCESS) {
                    // SAFETY: Open MPI's handles are words, and it has completed them all.
                    Some(error) => unsafe {
                        self.raise_hidden_error(
                            slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(requests), count),
                            error,
                        )
                    },
                    None => code,
                }
            }
            StatusEffect::StopsEarly => {
                for index in (0..count).filter(|&index| error(index) == self.abi.err_pending) {
                    let (requests, statuses) =
                        (requests + index * self.abi.handle_bytes, statuses + index * self.abi.status_bytes);
                    let Ok(functions) = WaitallFunctions::find() else { break };
                    // SAFETY: these are the rest of both arrays, whose requests the call has already waited for.
                    unsafe { functions.wait_all.invoke([count - index, requests, statuses]) };
                }
                code
            }
            StatusEffect::HidesError | StatusEffect::None => code,
        }
    }

    /// The request keeps its error, and a failing `MPI_Waitall` raises the first that it finds among
    /// its requests. So they are waited for again with one added that fails. The handler, its
    /// message and the handles are then as they would have been.
    ///
    /// # Safety
    /// The library is Open MPI, and its `MPI_Waitall` has completed `requests` and stored `error` for one.
    #[cold]
    unsafe fn raise_hidden_error(&self, requests: &mut [Handle], error: Code) -> Code {
        extern "C" fn fail(error: Word, status: Word) -> Code {
            // SAFETY: Open MPI passes a status, whose third integer is `MPI_ERROR`.
            unsafe { ptr::with_exposed_provenance_mut::<Code>(status).add(2).write(error as Code) };
            error as Code
        }
        extern "C" fn succeed() -> Code {
            SUCCESS
        }
        let Ok(functions) = WaitallFunctions::find() else { return SUCCESS };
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
