//! Recognises the library and gathers what the recorder needs of it.

use super::abi::{self, Abi};
use super::queries::Queries;
use super::{Handle, StatusEffect, Word, find, out};
use crate::intercept::{Route, Symbol};
use crate::stack::modules;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;

/// MPICH and those of its descendants that keep its binary interface.
const MPICH_FAMILY: [&str; 3] = ["MPICH", "MVAPICH", "Intel(R) MPI"];
/// The starts of the file names of Open MPI's plug-ins and support libraries.
const COMPONENTS: [&str; 3] = ["mca_", "libmca_", "libopen-pal"];

pub struct Library {
    pub abi: Abi,
    pub status_effect: StatusEffect,
    pub world: Handle,
    /// `MPI_COMM_SELF`.
    pub own: Handle,
    pub comm_null: Handle,
    pub request_null: Handle,
    pub group_null: Handle,
    pub(super) byte: Handle,
    pub(super) datatype_null: Handle,
    pub(super) queries: Queries,
    addresses: Range<usize>,
}

impl Library {
    /// Call it only once MPI is initialised. The error is a clause for the user.
    pub fn get() -> Result<&'static Self, &'static str> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(String::as_str)
    }

    /// The first line of the version string; without one, the library's path.
    pub fn version() -> String {
        let Some(get_version) = find("PMPI_Get_library_version") else {
            let module = find("MPI_Init").and_then(|init| modules::containing(init.address()));
            return module.map_or_else(|| "none is loaded".to_owned(), |loaded| loaded.module.path);
        };
        let (mut text, mut length) = (vec![0_u8; 1 << 14], 0_i32);
        // SAFETY: the buffer is twice the largest MPI_MAX_LIBRARY_VERSION_STRING known.
        unsafe { get_version.invoke([text.as_mut_ptr() as Word, out(&mut length)]) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        text.lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub(super) fn abi() -> Option<Abi> {
        let (mut major, mut minor) = (-1_i32, -1_i32);
        if let Some(get_version) = find("PMPI_Abi_get_version") {
            // SAFETY: it writes two integers.
            unsafe { get_version.invoke([out(&mut major), out(&mut minor)]) };
        }
        if major > 0 {
            (major == 1).then_some(abi::STANDARD)
        } else if find("ompi_mpi_comm_world").is_some() {
            Some(abi::OPEN_MPI)
        } else {
            let version = Self::version();
            MPICH_FAMILY.iter().any(|name| version.contains(name)).then_some(abi::MPICH)
        }
    }

    fn load() -> Result<Self, String> {
        let abi = Self::abi().ok_or_else(|| {
            format!("the MPI library ({}) is not Open MPI, MPICH or the standard ABI", Self::version())
        })?;
        let lacks = |name: &str| format!("the MPI library ({}) lacks {name}", Self::version());
        let predefined = |converter: &str, handle: Word| {
            if !abi.via_fortran {
                return Ok(Handle(handle));
            }
            // SAFETY: the converter takes an integer. `dlsym` would miss the executable's copy of the object.
            find(converter).map(|f2c| Handle(unsafe { f2c.invoke([handle]) })).ok_or_else(|| lacks(converter))
        };
        let queries = Queries::find().map_err(lacks)?;
        Ok(Self {
            abi,
            status_effect: StatusEffect::of(&Self::version()),
            world: predefined("PMPI_Comm_f2c", abi.predefined.world)?,
            own: predefined("PMPI_Comm_f2c", abi.predefined.own)?,
            comm_null: predefined("PMPI_Comm_f2c", abi.predefined.comm_null)?,
            request_null: predefined("PMPI_Request_f2c", abi.predefined.request_null)?,
            group_null: predefined("PMPI_Group_f2c", abi.predefined.group_null)?,
            byte: predefined("PMPI_Type_f2c", abi.predefined.byte)?,
            datatype_null: predefined("PMPI_Type_f2c", abi.predefined.datatype_null)?,
            addresses: modules::containing(queries.comm_rank.address()).map_or(0..0, |loaded| loaded.addresses),
            queries,
        })
    }

    /// Whether the library has called itself. A callback of the program's that ends in a tail call
    /// leaves a return address in the library too, but mostly uses a name that the library does not.
    pub fn is_own_call(&self, symbol: &Symbol, return_address: usize) -> bool {
        match symbol.route {
            Route::Name => self.contains(return_address) && modules::imports(return_address, symbol.name),
            Route::ProfilingName => self.contains(return_address),
            Route::Handle => false,
        }
    }

    /// Whether the code at `address` is the library's own. Its language bindings are not.
    fn contains(&self, address: usize) -> bool {
        self.addresses.contains(&address)
            || modules::containing(address)
                .is_some_and(|loaded| COMPONENTS.iter().any(|start| loaded.file_name().starts_with(start)))
    }

    /// A handle that was passed by value. The upper half of a register that holds an `int` is arbitrary.
    #[inline]
    pub fn handle(&self, word: Word) -> Handle {
        Handle(if self.abi.handle_bytes == 4 { word as u32 as Word } else { word })
    }
}
