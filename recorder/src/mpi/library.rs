//! Recognises the library and gathers what the recorder needs of it.

use super::abi::{self, Abi};
use super::{Code, Handle, StatusEffect, Word, callees, find, out, sessions};
use crate::host::modules;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;

/// MPICH and those of its descendants that keep its binary interface.
const MPICH_FAMILY: [&str; 3] = ["MPICH", "MVAPICH", "Intel(R) MPI"];
/// The starts of the file names of Open MPI's plug-ins and support libraries.
const COMPONENTS: [&str; 3] = ["mca_", "libmca_", "libopen-pal"];

callees! {
    Queries by find,
    comm_rank: "PMPI_Comm_rank",
    comm_size: "PMPI_Comm_size",
    comm_test_inter: "PMPI_Comm_test_inter",
    comm_remote_size: "PMPI_Comm_remote_size",
    comm_group: "PMPI_Comm_group",
    comm_remote_group: "PMPI_Comm_remote_group",
    comm_create_keyval: "PMPI_Comm_create_keyval",
    comm_set_attr: "PMPI_Comm_set_attr",
    comm_split: "PMPI_Comm_split",
    info_get: "PMPI_Info_get",
    group_rank: "PMPI_Group_rank",
    group_size: "PMPI_Group_size",
    group_translate_ranks: "PMPI_Group_translate_ranks",
    group_free: "PMPI_Group_free",
    topo_test: "PMPI_Topo_test",
    cartdim_get: "PMPI_Cartdim_get",
    cart_shift: "PMPI_Cart_shift",
    graph_neighbors_count: "PMPI_Graph_neighbors_count",
    graph_neighbors: "PMPI_Graph_neighbors",
    dist_graph_neighbors_count: "PMPI_Dist_graph_neighbors_count",
    dist_graph_neighbors: "PMPI_Dist_graph_neighbors",
    type_size: "PMPI_Type_size_x",
    type_get_extent: "PMPI_Type_get_extent_x",
    type_get_true_extent: "PMPI_Type_get_true_extent_x",
    get_count: "PMPI_Get_count",
    get_elements: "PMPI_Get_elements_x",
    test_cancelled: "PMPI_Test_cancelled",
    query_thread: "PMPI_Query_thread",
    error_class: "PMPI_Error_class",
    file_get_position: "PMPI_File_get_position",
    file_get_byte_offset: "PMPI_File_get_byte_offset",
}

pub struct Library {
    pub abi: Abi,
    pub status_effect: StatusEffect,
    pub world: Handle,
    /// `MPI_COMM_SELF`.
    pub own: Handle,
    /// A communicator of this rank alone that may be used: `own`, unless a session came before `MPI_Init`.
    pub private: Handle,
    pub info_null: Handle,
    pub(super) errors_return: Handle,
    pub comm_null: Handle,
    pub request_null: Handle,
    pub group_null: Handle,
    pub byte: Handle,
    pub(super) datatype_null: Handle,
    pub(super) queries: Queries,
    operators: Vec<Handle>,
    thread_level: i32,
    addresses: Range<usize>,
}

impl Library {
    /// Call it only once MPI is initialised. The error is a clause for the user.
    pub fn get() -> Result<&'static Self, &'static str> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(String::as_str)
    }

    /// A handle that the library has written to `place`, before the rest of it is known.
    ///
    /// # Safety
    /// `place` holds a handle.
    pub unsafe fn handle_at(place: Word) -> Option<Handle> {
        let mut bytes = [0; size_of::<Word>()];
        // SAFETY: the caller vouches for the source, and a word holds any handle.
        unsafe { std::ptr::copy(place as *const u8, bytes.as_mut_ptr(), Self::abi()?.handle_bytes) };
        Some(Handle(Word::from_le_bytes(bytes)))
    }

    /// The first line of the version string; without one, the library's path.
    pub fn version() -> String {
        let Some(get_version) = find("PMPI_Get_library_version") else {
            let module = find("MPI_Init").and_then(|init| modules::containing(init.0));
            return module.map_or_else(|| "none is loaded".to_owned(), |loaded| loaded.module.path);
        };
        let (mut text, mut length) = (vec![0_u8; 1 << 14], 0_i32);
        // SAFETY: the buffer is twice the largest MPI_MAX_LIBRARY_VERSION_STRING known.
        unsafe { get_version.invoke([text.as_mut_ptr() as Word, out(&mut length)]) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        text.lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn abi() -> Option<Abi> {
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
        let mut thread_level = abi.thread_multiple;
        if sessions::count() == 0 {
            // SAFETY: it writes one integer.
            unsafe { queries.query_thread.invoke([out(&mut thread_level)]) };
        }
        let own = predefined("PMPI_Comm_f2c", abi.predefined.own)?;
        let info_null = predefined("PMPI_Info_f2c", abi.predefined.info_null)?;
        let errors_return = predefined("PMPI_Errhandler_f2c", abi.predefined.errors_return)?;
        Ok(Self {
            abi,
            thread_level,
            operators: abi.operators.iter().map(|&it| predefined("PMPI_Op_f2c", it)).collect::<Result<_, _>>()?,
            status_effect: StatusEffect::of(&Self::version()),
            world: predefined("PMPI_Comm_f2c", abi.predefined.world)?,
            own,
            private: sessions::communicator(c"mpi://SELF", [info_null, errors_return]).unwrap_or(own),
            info_null,
            errors_return,
            comm_null: predefined("PMPI_Comm_f2c", abi.predefined.comm_null)?,
            request_null: predefined("PMPI_Request_f2c", abi.predefined.request_null)?,
            group_null: predefined("PMPI_Group_f2c", abi.predefined.group_null)?,
            byte: predefined("PMPI_Type_f2c", abi.predefined.byte)?,
            datatype_null: predefined("PMPI_Type_f2c", abi.predefined.datatype_null)?,
            addresses: modules::containing(queries.comm_rank.0).map_or(0..0, |loaded| loaded.addresses),
            queries,
        })
    }

    /// Whether the program has said that only its main thread calls MPI.
    pub fn is_funneled(&self) -> bool {
        // The levels are in rising order, and their numbers are 0 to 3, or 0 and powers of two.
        self.thread_level < (self.abi.thread_multiple + 1) / 2
    }

    /// Whether several threads may be in MPI at once.
    pub fn is_multithreaded(&self) -> bool {
        self.thread_level >= self.abi.thread_multiple
    }

    /// `None` for an operator of the program's own.
    pub fn operator_name(&self, operator: Handle) -> Option<&'static str> {
        self.operators.iter().position(|&it| it == operator).map(|place| abi::OPERATORS[place])
    }

    /// Whether the code at `address` is the library's own. Its language bindings are not.
    pub fn contains(&self, address: usize) -> bool {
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

/// The answer to a call that the library does not have.
#[cold]
pub fn unsupported() -> Code {
    Library::abi().unwrap_or(abi::STANDARD).err_unsupported
}
