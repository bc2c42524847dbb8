//! Tells the frames that only pass a call on from the line that the user would change.

use super::stack::file_name;
use super::{Excerpt, Place};
use bincode::{Decode, Encode};
use std::path::Path;

/// Solver libraries, by the start of their file names in lower case.
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "libpetsc", "libslepc", "libhypre", "libtrilinos", "libsundials", "libsuperlu_dist", "libscalapack", "libparpack",
    "libparmetis", "libptscotch", "libzoltan", "libp4est", "libsc-", "libsc.", "libfftw3_mpi", "libfftw3f_mpi",
    "libmumps_common", "libsmumps", "libdmumps", "libcmumps", "libzmumps", "libcaf_", "libarmci", "libga.", "libga-",
];
/// For when they are linked statically.
#[rustfmt::skip]
const LIBRARY_FUNCTIONS: &[&str] = &[
    "hypre_", "HYPRE_", "Petsc", "Teuchos::", "Tpetra::", "Epetra_", "_gfortran_caf_", "ARMCI_", "PARMCI_", "pnga_",
];
const INSTALLED_PYTHON: &[&str] = &["/site-packages/", "/dist-packages/"];

/// Whole layers of wrappers: OpenFOAM's, Quantum ESPRESSO's, CP2K's and that of the BLACS.
#[rustfmt::skip]
const WRAPPER_FUNCTIONS: &[&str] = &[
    "Foam::Pstream", "Foam::UPstream", "Foam::UIPstream", "Foam::UOPstream", "Foam::IPstream", "Foam::OPstream",
    "Foam::reduce", "Foam::returnReduce", "Foam::sumReduce", "Foam::combineReduce", "Foam::gSum", "Foam::gMax",
    "Foam::gMin", "Foam::gAverage", "mp::mp_", "reduce_base_", "message_passing::mp_", "BI_",
];
const WRAPPER_MODULES: &[&str] = &["libPstream.so"];

/// The end of an MPI function's name, and other words that programmers use for it.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("recv", &["receive"]),
    ("bcast", &["broadcast"]),
    ("reduce", &["sum", "max", "min"]),
    ("barrier", &["sync"]),
    ("send", &[]),
    ("probe", &[]),
    ("waitall", &["wait"]),
];

/// A file, a module or a function that the user wants stepped over.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display, Encode, Decode)]
pub struct HelperName(String);

/// A place, with the path of the module that holds it unless it is interpreted.
pub(super) struct Frame<'a> {
    pub place: Place,
    pub module: Option<&'a str>,
}

impl From<&str> for HelperName {
    fn from(text: &str) -> Self {
        Self(text.trim().trim_start_matches("./").to_owned())
    }
}

impl HelperName {
    /// A path may lack its leading folders, and name a folder if it ends in `/`. A library may lack its version, and a
    /// function its namespaces and template arguments. A namespace or class stands for all its functions.
    pub(super) fn names(&self, Frame { place, module }: &Frame<'_>) -> bool {
        let name = self.0.as_str();
        let is_path = |path: &str| {
            let mut candidates = Path::new(path).ancestors().take(if name.ends_with('/') { usize::MAX } else { 1 });
            candidates.any(|it| it.ends_with(name))
        };
        let is_library = |path: &str| file_name(path).strip_prefix(name).is_some_and(|it| it.starts_with(['.', '-']));
        !name.is_empty()
            && (place.file.as_deref().is_some_and(is_path)
                || module.is_some_and(|path| is_path(path) || is_library(path))
                || self.names_function(place))
    }

    fn names_function(&self, place: &Place) -> bool {
        let is_named = |function: String| format!("::{function}::").contains(&format!("::{}::", self.0));
        place.function.as_ref() == Some(&self.0) || place.plain_function().is_some_and(is_named)
    }
}

/// How many of the innermost frames are thin wrappers around `call`, and the position of the user's line.
pub(super) fn step_over(
    call: &str,
    frames: &[Frame<'_>],
    named: &[HelperName],
    excerpt: impl Fn(&Place) -> Option<Excerpt>,
) -> (usize, usize) {
    let operation = call.strip_prefix("MPI_").unwrap_or(call).to_lowercase();
    let is_wrapper = |frame: &Frame<'_>| is_thin_wrapper(&operation, frame, &excerpt);
    let wrappers = frames.iter().position(|frame| !is_wrapper(frame)).unwrap_or(0);
    // A named function stands for all that it calls. A file or a library may call back into the user's code.
    let is_named_function = |frame: &Frame<'_>| named.iter().any(|name| name.names_function(&frame.place));
    let start = frames[..frames.len() - 1].iter().rposition(is_named_function).unwrap_or(0).max(wrappers);
    let first = |is_wanted: &dyn Fn(&Frame<'_>) -> bool| {
        let is_named = |frame: &Frame<'_>| named.iter().any(|name| name.names(frame));
        (start..frames.len()).find(|&at| is_wanted(&frames[at]) && !is_named(&frames[at]) && !is_wrapper(&frames[at]))
    };
    let own = first(&|frame| !is_in_library(frame)).or_else(|| first(&|_| true)).unwrap_or(wrappers);
    // A library that has no lines was not built by someone who wants to see them.
    let is_shared = frames[own].module.is_some_and(|it| it.contains(".so"));
    let has_line = |frame: &Frame<'_>| frame.place.line.is_some() && (is_shared || frame.module == frames[own].module);
    let with_line = frames[own].place.line.is_none().then(|| first(&|frame| has_line(frame) && !is_in_library(frame)));
    (wrappers, with_line.flatten().unwrap_or(own))
}

fn is_in_library(Frame { place, module }: &Frame<'_>) -> bool {
    let is_installed = |path: &str| INSTALLED_PYTHON.iter().any(|folder| path.contains(folder));
    let is_petsc = |path: &str| path.contains("petsc") && path.contains("/src/") && !path.contains("/tutorials/");
    let is_known = |path: &str| LIBRARIES.iter().any(|start| file_name(path).to_lowercase().starts_with(start));
    let function = place.function.as_deref().unwrap_or_default();
    let is_petsc_function = ["Vec", "Mat", "KSP", "PC", "SNES", "TS", "DM"].iter().any(|it| function.starts_with(it));
    module.is_some_and(|path| is_known(path) || is_installed(path))
        || LIBRARY_FUNCTIONS.iter().any(|prefix| function.starts_with(prefix))
        || place.file.as_deref().is_some_and(|path| is_installed(path) || is_petsc_function && is_petsc(path))
}

fn is_thin_wrapper(operation: &str, frame: &Frame<'_>, excerpt: impl Fn(&Place) -> Option<Excerpt>) -> bool {
    if frame.module.is_some_and(|path| WRAPPER_MODULES.contains(&file_name(path))) {
        return true;
    }
    let Some(function) = frame.place.plain_function() else { return false };
    let name = function.rsplit("::").next().unwrap_or_default().to_lowercase();
    let has_the_calls_name =
        ["mpi", "mpiu"].iter().any(|it| name.replace('_', "").contains(&format!("{it}{operation}")));
    let synonyms = SYNONYMS.iter().filter(|it| operation.ends_with(it.0)).flat_map(|it| it.1.iter().chain([&it.0]));
    let has_a_like_name = synonyms.copied().chain([operation]).any(|word| name.contains(word));
    let only_passes_on = || Some(only_passes_on(&name, &excerpt(&frame.place)?, frame.place.line?));
    WRAPPER_FUNCTIONS.iter().any(|prefix| function.starts_with(prefix))
        || has_the_calls_name
        || has_a_like_name && only_passes_on() == Some(true)
}

/// Whether the function ends right after this line, and has no loop or other MPI call near it. A line that spells out
/// a wildcard is itself the one to change.
fn only_passes_on(function: &str, excerpt: &Excerpt, line: u32) -> bool {
    let lines = Vec::from_iter(excerpt.lines.iter().map(|line| line.trim().to_lowercase()));
    let own = (line.saturating_sub(excerpt.first_line) as usize).min(lines.len());
    let is_last = |line: &String| line.ends_with('}') || ["return", "end "].iter().any(|it| line.starts_with(it));
    let Some(end) = lines[own..].iter().position(is_last) else { return false };
    let start = lines[..=own].iter().rposition(|line| line.contains(&format!("{function}("))).unwrap_or(0);
    let body = lines[start..=own + end].join(" ");
    let words = || body.split(|it: char| !it.is_alphanumeric() && it != '_');
    let calls = body.split('(').filter_map(|it| it.trim_end().rsplit([' ', '=', '{', ';']).next());
    calls.filter(|name| name.starts_with("mpi_") && !name.contains(')') && !name.contains(',')).count() <= 1
        && !words().any(|word| ["for", "while", "do", "else"].contains(&word) || word.contains("any_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame<'a>(function: &str, file: Option<&str>, module: &'a str) -> Frame<'a> {
        let (function, file) = (Some(function.to_owned()), file.map(str::to_owned));
        Frame {
            place: Place { function, line: file.as_ref().map(|_| 2), file, ..Place::default() },
            module: Some(module),
        }
    }

    fn steps(call: &str, frames: &[Frame<'_>]) -> (usize, usize) {
        step_over(call, frames, &[], |_| None)
    }

    #[test]
    fn a_library_lies_beneath_the_users_line_and_stands_for_it_where_there_is_none() {
        let frames = [
            frame("hypre_MPI_Iprobe", Some("mpistubs.c"), "/app"),
            frame("hypre_DataExchangeList", Some("exchange_data.c"), "/app"),
            frame("PCSetUp", None, "/usr/lib/libpetsc_real.so.3.18"),
            frame("main", Some("app.c"), "/app"),
        ];
        assert_eq!(steps("MPI_Iprobe", &frames), (1, 3));
        assert_eq!(steps("MPI_Iprobe", &frames[..3]), (1, 1));
        assert_eq!(steps("MPI_Iprobe", &frames[..1]), (0, 0));
    }

    #[test]
    fn a_library_without_lines_is_stepped_over_only_to_reach_a_line() {
        let frames = |file| {
            [
                frame("Foam::reduce", None, "/usr/lib/libPstream.so"),
                frame("Foam::gSumProd<double>", None, "/usr/lib/libOpenFOAM.so"),
                frame("Foam::PCG::scalarSolve", None, "/usr/lib/libOpenFOAM.so"),
                frame("main", file, "/usr/bin/icoFoam"),
            ]
        };
        assert_eq!(steps("MPI_Allreduce", &frames(None)), (2, 2));
        assert_eq!(steps("MPI_Allreduce", &frames(Some("icoFoam.C"))), (2, 3));
    }

    #[test]
    fn so_is_one_that_is_linked_statically() {
        let frames = |module| [frame("sync_images_internal", None, "/app"), frame("total", Some("a.f90"), module)];
        assert_eq!(["/app", "/libcaller.so"].map(|module| steps("MPI_Send", &frames(module)).1), [1, 0]);
    }

    #[test]
    fn a_named_function_takes_what_it_calls_with_it_and_a_named_file_does_not() {
        let frames = [("get", "a.c"), ("first", "net.c"), ("solver", "a.c")].map(|it| frame(it.0, Some(it.1), "/app"));
        let own = |name: &str| step_over("MPI_Recv", &frames, &[name.into()], |_| None).1;
        assert_eq!(["first", "get", "net.c", "solver"].map(own), [2, 1, 0, 0]);
    }

    #[test]
    fn a_function_is_thin_if_its_name_and_its_text_both_say_so() {
        let is_thin = |function: &str, call: &str, text: &str| {
            let frames = [frame(function, Some("a.c"), "/app"), frame("main", Some("a.c"), "/app")];
            let excerpt = Excerpt { first_line: 1, lines: text.lines().map(str::to_owned).collect() };
            step_over(call, &frames, &[], |_| Some(excerpt.clone())).1 == 1
        };
        assert!(is_thin("my_recv", "MPI_Recv", "void my_recv(int from) {\n  MPI_Recv(x, from);\n}"));
        assert!(is_thin("global_sum", "MPI_Allreduce", "  double y;\n  MPI_Allreduce(&x, &y);\n  return y;\n}"));
        assert!(is_thin("my_send", "MPI_Send", "int f() { MPI_Recv(); }\nvoid my_send() { MPI_Send(x); }\n"));
        assert!(!is_thin("exchange", "MPI_Recv", "void exchange(int from) {\n  MPI_Recv(x, from);\n}"));
        assert!(!is_thin("my_recv", "MPI_Recv", "void my_recv() {\n  MPI_Recv(x, MPI_ANY_SOURCE);\n}"));
        assert!(!is_thin("my_recv", "MPI_Recv", "  for (;;)\n    MPI_Recv(x, from);\n}"));
        assert!(!is_thin("my_recv", "MPI_Recv", "  MPI_Send(x, to);\n  MPI_Recv(x, from);\n}"));
        assert!(!is_thin("my_recv", "MPI_Recv", "  work();\n  MPI_Recv(x, from);\n  work();\n  work();"));
    }

    #[test]
    fn a_helper_is_named_by_its_file_folder_module_class_or_function() {
        let frame = frame("net::Comm<int>::pull", Some("/src/app/net/comm.cpp"), "/opt/libnet.so.2");
        for name in ["comm.cpp", "./net/comm.cpp", "app/net/", "libnet", "libnet.so", "pull", "Comm", "net::Comm::pull"]
        {
            assert!(HelperName::from(name).names(&frame), "{name}");
        }
        for name in ["omm.cpp", "app", "libne", "pul", "Comm::push", ""] {
            assert!(!HelperName::from(name).names(&frame), "{name}");
        }
    }
}
