//! Passes a call on to the library.

use super::symbol::Next;
use super::{Arguments, Param, narrow};
use crate::mpi::{self, Code, Word};

impl Arguments {
    /// Calls the library with the arguments as they now stand.
    #[inline(always)]
    pub fn call_library(&self) -> Code {
        match self.symbol.known() {
            Some(Next::Same(callee)) => self.call(callee),
            _ => self.find_and_call(),
        }
    }

    /// Calls the library with other values for some arguments, and then puts the program's back.
    pub fn call_library_with<const N: usize>(&self, changes: [(Param, Word); N]) -> Code {
        self.with_arguments(changes, || self.call_library())
    }

    /// The same for any way of making the call.
    pub fn with_arguments<const N: usize>(&self, changes: [(Param, Word); N], make: impl FnOnce() -> Code) -> Code {
        let (mut same_frame, originals) = (Self { ..*self }, changes.map(|(param, _)| (param, self.word(param))));
        changes.into_iter().for_each(|(param, word)| same_frame.set(param, word));
        let code = make();
        originals.into_iter().for_each(|(param, word)| same_frame.set(param, word));
        code
    }

    /// The function that takes these arguments, for a call that has no arrays of counts.
    pub fn callee(&self) -> Option<mpi::Callee> {
        match self.symbol.next() {
            Next::Same(callee) | Next::Plain(callee) => Some(callee),
            Next::Missing => None,
        }
    }

    #[cold]
    fn find_and_call(&self) -> Code {
        match self.symbol.next() {
            Next::Same(callee) => self.call(callee),
            Next::Plain(callee) => narrow::forward(Self { ..*self }, callee),
            Next::Missing => mpi::unsupported(),
        }
    }
}
