//! The exported names of a function, and the definitions that calls to them go on to.

use super::Function;
use crate::host::modules;
use crate::mpi::{self, Callee, Library};
use std::sync::OnceLock;

/// One exported name of a function: `MPI_Send`, `PMPI_Send`, `MPI_Send_c` or `PMPI_Send_c`.
pub struct Symbol {
    pub function: &'static Function,
    pub name: &'static str,
    pub linkage: Linkage,
    /// Whether counts are `MPI_Count` and offsets `MPI_Aint`.
    pub large: bool,
    next: OnceLock<Next>,
}

/// How the caller came by the function's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Name,
    /// By the name that starts with `PMPI`.
    ProfilingName,
    /// From `dlsym` on a library's handle.
    Handle,
}

/// Where a call goes on to.
#[derive(Clone, Copy)]
pub enum Next {
    Same(Callee),
    /// The library lacks this large-count form, but has the plain one.
    Plain(Callee),
    Missing,
}

impl Symbol {
    pub const fn new(function: &'static Function, name: &'static str, large: bool, linkage: Linkage) -> Self {
        Self { function, name, linkage, large, next: OnceLock::new() }
    }

    /// Whether the library has called itself. A callback of the program's that ends in a tail call
    /// leaves a return address in the library too, but mostly uses a name that the library does not.
    pub fn is_internal_call(&self, mpi: &Library, return_address: usize) -> bool {
        match self.linkage {
            Linkage::Name => mpi.contains(return_address) && modules::imports(return_address, self.name),
            Linkage::ProfilingName => mpi.contains(return_address),
            Linkage::Handle => false,
        }
    }

    /// Has calls go on to `callee`. `false` if they already go elsewhere.
    pub fn bind(&self, callee: Callee) -> bool {
        matches!(self.next.get_or_init(|| Next::Same(callee)), Next::Same(bound) if bound.0 == callee.0)
    }

    /// `None` until [`next`](Self::next) has found it.
    #[inline]
    pub fn known(&self) -> Option<Next> {
        self.next.get().copied()
    }

    /// The search takes the loader's lock, whose holder may be calling this very function, so it
    /// is not made inside `get_or_init`.
    pub fn next(&self) -> Next {
        if let Some(next) = self.known() {
            return next;
        }
        let plain = || mpi::find(self.name.strip_suffix("_c")?).map(Next::Plain);
        match mpi::find(self.name).map(Next::Same).or_else(plain) {
            Some(next) => *self.next.get_or_init(|| next),
            None => Next::Missing,
        }
    }
}
