//! Tells the user's frames from those of bindings, I/O libraries, language runtimes and start-up code.

use super::Place;
use super::helpers::Frame;
use super::names::FORTRAN_MAIN;
use super::stack::{Module, file_name};

/// Libraries by their name up to the first `.`, `-` or `_`: `libmpi` stands for `libmpi_mpifh.so.40` too.
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "libmpi", "libmpich", "libmpichfort", "libmpichcxx", "libmpifort", "libmpicxx", "libfmpich", "libopen", "mca",
    "libpnetcdf", "libnetcdf", "libnetcdff", "libhdf5",
    "ld", "libc", "libpthread", "libstdc++", "libc++", "libstd", "libgfortran", "libgomp", "libomp", "libiomp5",
    "python", "python3", "libpython3", "libffi",
];
#[rustfmt::skip]
const MODULE_PATHS: &[&str] = &[
    "/mpi4py/MPI.", "/h5py/h5", "/h5py/_", "/h5py/defs.", "/netCDF4/_netCDF4.", "/lib-dynload/", "/libboost_mpi",
];

#[rustfmt::skip]
const SOURCE_PATHS: &[&str] = &[
    "/ompi/mpi/cxx/", "/mpicxx.h", "/boost/mpi/", "/include/c++/",
    "/library/std/src/", "/library/core/src/", "/library/alloc/src/",
    "-packages/mpi4py/", "/mpi4py/futures/_", "/mpi4py/util/pkl5.py", "-packages/h5py/", "/h5py/_hl/", "<frozen ",
];
/// Files and folders of Python's standard library.
const PYTHON_PATHS: &[&str] = &["/runpy.py", "/threading.py", "/concurrent/futures/"];
const CRATES: &[&str] = &["mpi", "mpi-sys", "timeloop"];

/// For frames without a source file only: a user's own namespace may be called `mpi`.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "mpi::", "timeloop::", "std::", "core::", "alloc::", "__rust", "MPI::", "PMPI::", "boost::mpi::", "__libc_start",
];
/// The prefixes that I/O libraries reserve, for when they are linked statically.
const IO_FUNCTIONS: &[&str] = &["ncmpi_", "ncmpii_", "ncmpio_", "nfmpi_", "nf90mpi_", "pnetcdf::", "NC4_", "H5"];

/// Such a module need not be opened at all.
pub(super) fn is_plumbing_module(module: &Module) -> bool {
    let name = module.name();
    let stem = name.split(['.', '-', '_']).next().unwrap_or(name);
    // A program called `mca_test` or `python_demo` is the user's.
    let is_library = name.contains(".so") || name.split('.').next() == Some(stem);
    is_library && (LIBRARIES.contains(&stem) || MODULE_PATHS.iter().any(|part| module.path.contains(part)))
}

/// The user's own among the frames of a stack, which come innermost first.
pub(super) fn users_frames(mut frames: Vec<Frame<'_>>) -> Vec<Frame<'_>> {
    let is_first_of_start_up =
        |&depth: &usize| is_start_up(&frames[depth].place, frames[..depth].last().map(|it| &it.place));
    frames.truncate((0..frames.len()).find(is_first_of_start_up).unwrap_or(usize::MAX));
    frames.retain(|frame| !is_plumbing(&frame.place));
    frames
}

fn is_start_up(place: &Place, callee: Option<&Place>) -> bool {
    match place.function.as_deref() {
        Some("_start") => true,
        // Fortran compilers add a `main` that calls the main program.
        Some("main") => callee.is_some_and(|callee| {
            callee.function.as_deref() == Some(FORTRAN_MAIN) || place.file.as_deref().is_some_and(is_fortran_source)
        }),
        Some(function) => function.starts_with("std::rt::lang_start"),
        None => false,
    }
}

fn is_fortran_source(path: &str) -> bool {
    file_name(path).rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with(['f', 'F']))
}

fn is_plumbing(place: &Place) -> bool {
    let function = place.function.as_deref().unwrap_or_default();
    IO_FUNCTIONS.iter().any(|prefix| function.starts_with(prefix))
        || match &place.file {
            Some(file) => {
                let has = |parts: &[&str]| parts.iter().any(|part| file.contains(part));
                has(SOURCE_PATHS) || has(PYTHON_PATHS) && file.contains("/python3") || is_in_plumbing_crate(file)
            }
            None => FUNCTIONS.iter().any(|prefix| owner(function).starts_with(prefix)),
        }
}

/// Cargo keeps a crate's code in `NAME/src` or `NAME-VERSION/src`.
fn is_in_plumbing_crate(file: &str) -> bool {
    let Some((folder, _)) = file.strip_suffix(".rs").and_then(|file| file.rsplit_once("/src/")) else { return false };
    let folder = file_name(folder);
    let is_version = |version: &str| version.split('.').filter(|number| number.parse::<u32>().is_ok()).count() == 3;
    match folder.rsplit_once('-') {
        Some((name, version)) if is_version(version) => CRATES.contains(&name),
        // A folder called `mpi` is more likely the user's.
        _ => folder == "timeloop",
    }
}

/// Rust's `<Type as Trait>::method` is its type's, unless that is a parameter such as `T`.
fn owner(function: &str) -> &str {
    let function = function.trim_start_matches(['<', '&']);
    match function.split_once(" as ") {
        Some((implementor, implemented)) if !implementor.contains("::") => implemented,
        _ => function,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(path: &str) -> Module {
        Module::new(&racetrace_trace::Module { path: path.to_owned(), build_id: vec![1] }, 0)
    }

    #[test]
    fn libraries_are_plumbing_and_programs_with_like_names_are_not() {
        for path in [
            "/lib/libmpi_usempif08.so.40",
            "/lib/libmpichfort.so.12",
            "/lib/libhdf5_openmpi.so.103",
            "/lib/libc.so.6",
            "/usr/bin/python3.11",
            "/site-packages/mpi4py/MPI.cpython-311-x86_64-linux-gnu.so",
        ] {
            assert!(is_plumbing_module(&module(path)), "{path}");
        }
        for path in [
            "/lib/liblammps.so.0",
            "/lib/libcp2k.so",
            "/lib/libmpisolver.so",
            "/mca_test",
            "/python_demo",
            "/mpi4py/app",
        ] {
            assert!(!is_plumbing_module(&module(path)), "{path}");
        }
    }

    #[test]
    fn a_source_file_decides_before_a_name() {
        let at = |function: &str, file: &str| Place::in_source(Some(function.to_owned()), file.to_owned(), 1);
        assert!(is_plumbing(&at("receive", "/cargo/registry/src/index/mpi-0.8.2/src/point_to_point.rs")));
        assert!(is_plumbing(&at("MPI::Comm::Recv", "/include/openmpi/ompi/mpi/cxx/comm_inln.h")));
        assert!(is_plumbing(&at("ncmpio_read_write", "/build/ncmpio_file_io.c")));
        assert!(is_plumbing(&at("run", "/usr/lib/python3/dist-packages/mpi4py/run.py")));
        assert!(!is_plumbing(&at("gather", "/home/course/mpi4py/gather.py")));
        assert!(!is_plumbing(&at("work", "/home/course/threading.py")));
        assert!(!is_plumbing(&at("mpi::exchange", "/home/mpi/src/halo.cpp")));
        assert!(!is_plumbing(&at("main", "/home/mpi/src/main.rs")));
        assert!(!is_plumbing(&at("main", "/home/mpi-1/src/main.rs")));
    }

    #[test]
    fn without_a_source_file_a_rust_method_belongs_to_its_type() {
        let named = |function: &str| Place::in_module(Some(function.to_owned()), &module("/app"), 1);
        assert!(is_plumbing(&named("mpi::point_to_point::Source::receive")));
        assert!(is_plumbing(&named("<mpi::topology::Process as mpi::Source>::receive")));
        assert!(is_plumbing(&named("<C as mpi::collective::CommunicatorCollectives>::barrier")));
        assert!(!is_plumbing(&named("<app::Halo as core::ops::Drop>::drop")));
        assert!(!is_plumbing(&named("app::main::{{closure}}")));
    }
}
