//! Holds the table against all of MPI's functions: each is wrapped, or is known to be local.

use super::header_tests::{LIBRARIES, prototypes};
use super::table::ROWS;
use crate::call::Param;
use std::collections::BTreeSet;

/// The C functions of MPI 5.0, without their large-count forms.
const STANDARD: &str = include_str!("mpi-5-functions.txt");

/// The functions that neither move data between ranks nor wait for another. A `*` at either end stands for any text.
/// Those that ask about ports are among them, since the calls that use one are counted.
const LOCAL: &str = "
    Abi_* Aint_* Errhandler_* Group_* Info_* Keyval_* Op_* Status_* T_* Type_* Pack* Unpack*
    *_c2f *_f2c *_toint *_fromint *_errhandler *_errhandler_x *_keyval *_attr Attr_* *_get_name *_set_name *_get_info
    Add_error_* Remove_error_* Delete_error_* Error_class Error_string
    Address Get_address Alloc_mem Free_mem Reduce_local Register_datarep Wtick Wtime
    Initialized Finalized Is_thread_main Query_thread Query_* GPU_query_support
    Get_version Get_library_version Get_processor_name Get_hw_resource_info
    Get_count Get_elements Get_elements_x Test_cancelled
    Buffer_attach Comm_attach_buffer Session_attach_buffer
    Comm_compare Comm_get_parent Comm_group Comm_rank Comm_remote_group Comm_remote_size Comm_size
    Comm_test_inter Comm_get_stream Comm_test_threadcomm
    Cart_coords Cart_get Cart_map Cart_rank Cart_shift Cartdim_get Dims_create Topo_test
    Graph_get Graph_map Graph_neighbors Graph_neighbors_count Graphdims_get
    Dist_graph_neighbors Dist_graph_neighbors_count
    File_get_amode File_get_atomicity File_get_byte_offset File_get_group File_get_position
    File_get_size File_get_type_extent File_get_view File_seek
    Win_attach Win_detach Win_get_group Win_set_info Win_shared_query Open_port Close_port
    Session_get_nth_pset Session_get_num_psets Session_get_pset_info Session_set_info
    Grequest_complete Grequest_class_create Async_get_state
    Stream_create Stream_free Stream_progress Start_progress_thread Stop_progress_thread
";

fn is_local(function: &str) -> bool {
    let (_, name) = function.split_once('_').unwrap();
    LOCAL.split_whitespace().any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == pattern,
    })
}

fn is_wrapped(function: &str) -> bool {
    // This one is local, and only watched.
    ROWS.iter().filter(|row| row.0 != "MPI_Type_free").any(|&(name, _, _, own)| {
        name == function || own.contains(&Param::CollectiveInfo) && name == function.replace("MPIX_", "MPI_")
    })
}

#[test]
fn each_function_of_the_standard_and_of_the_headers_is_either_wrapped_or_local() {
    let declared: Vec<String> = LIBRARIES.into_iter().flat_map(|library| prototypes(library).into_keys()).collect();
    assert!(declared.iter().any(|function| function.starts_with("MPIX_")));
    let plain = declared.iter().map(|function| function.strip_suffix("_c").unwrap_or(function));
    let functions: BTreeSet<&str> = STANDARD.lines().chain(plain).collect();
    let undecided: Vec<_> = functions.iter().filter(|function| is_wrapped(function) == is_local(function)).collect();
    assert!(undecided.is_empty(), "{undecided:?}");
}

#[test]
fn each_row_that_is_no_extension_is_a_function_of_the_standard() {
    for &(name, ..) in ROWS {
        assert!(name.starts_with("MPIX_") || STANDARD.lines().any(|function| function == name), "{name}");
    }
}
