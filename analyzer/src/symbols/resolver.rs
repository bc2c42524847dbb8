//! From an address in one module to functions and lines.

use super::Place;
use super::debug_file::DebugFile;
use super::names::demangle;
use super::stack::Module;
use addr2line::Loader;
use addr2line::gimli::{self, DwLang};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};

pub(super) struct Resolver {
    pub file: DebugFile,
    /// Made on first use, since it indexes the whole file.
    loader: OnceCell<Option<Loader>>,
}

impl Resolver {
    pub fn new(file: DebugFile) -> Self {
        Self { file, loader: OnceCell::new() }
    }

    /// The functions that were inlined at `address`, innermost first, and then the one that holds it.
    pub fn resolve(&self, module: &Module, address: u64) -> Option<Vec<Place>> {
        let load = || Loader::new_with_sup(&self.file.path, self.file.supplement.as_ref()).ok();
        let loader = self.loader.get_or_init(load).as_ref()?;
        let symbol = || loader.find_symbol(address).map(|symbol| demangle(symbol, true));
        let mut places = Vec::new();
        if let Ok(mut frames) = loader.find_frames(address) {
            while let Ok(Some(frame)) = frames.next() {
                let function = frame
                    .function
                    .and_then(|name| Some(demangle(&name.raw_name().ok()?, name.language.is_none_or(is_fortran))));
                places.push(match frame.location.and_then(|location| location.file.zip(location.line)) {
                    Some((file, line @ 1..)) => Place::in_source(function, without_dots(file), line),
                    _ => Place::in_module(function, module, address),
                });
            }
        }
        match places.last_mut() {
            Some(outermost) => outermost.function = outermost.function.take().or_else(symbol),
            None => places.push(Place::in_module(symbol(), module, address)),
        }
        Some(places)
    }
}

fn is_fortran(language: DwLang) -> bool {
    use gimli::{DW_LANG_Fortran03, DW_LANG_Fortran08, DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95};
    [DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95, DW_LANG_Fortran03, DW_LANG_Fortran08].contains(&language)
}

/// `/src/./a.c` and `/src/a.c` are one file.
fn without_dots(path: &str) -> String {
    Path::new(path).components().collect::<PathBuf>().to_string_lossy().into_owned()
}
