//! A place as the options of a command name it.

use super::stack::file_name;
use super::{CallPath, Place};
use std::path::Path;

/// A line, an address or a function, as a user names it.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum PlaceName {
    #[display("{file}:{line}")]
    Line {
        file: String,
        line: u32,
    },
    #[display("{module}+{offset:#x}")]
    Address {
        module: String,
        offset: u64,
    },
    Function(String),
}

/// It takes a place in any form that racetrace prints.
impl From<&str> for PlaceName {
    fn from(text: &str) -> Self {
        let text = text.trim();
        let line = |text: &str| {
            let (file, line) = text.rsplit_once(':')?;
            Some(Self::Line { file: file.trim_start_matches("./").to_owned(), line: line.parse().ok()? })
        };
        let address = || {
            let bracketed = text.strip_suffix(')').and_then(|text| text.rsplit_once('(')).map(|it| it.1);
            let (module, offset) = bracketed.unwrap_or(text).rsplit_once("+0x")?;
            Some(Self::Address { module: file_name(module).to_owned(), offset: u64::from_str_radix(offset, 16).ok()? })
        };
        let line_in_function = || line(text.rsplit_once(" in ")?.0);
        line(text).or_else(address).or_else(line_in_function).unwrap_or_else(|| Self::Function(text.to_owned()))
    }
}

impl PlaceName {
    /// Frames that were stepped over count too.
    pub fn is_on(&self, path: &CallPath) -> bool {
        path.all().iter().any(|place| self.names(place))
    }

    /// A file may lack its leading folders, and a function its namespaces.
    pub fn names(&self, place: &Place) -> bool {
        match self {
            Self::Line { file, line } => {
                place.line == Some(*line) && place.file.as_ref().is_some_and(|path| Path::new(path).ends_with(file))
            }
            Self::Address { module, offset } => place.module.as_ref() == Some(module) && place.offset == Some(*offset),
            Self::Function(name) => place.function.as_deref().is_some_and(|function| {
                function.strip_suffix(name.as_str()).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_named_by_whole_parts_of_its_path_or_function() {
        let (function, file) =
            (Some("(anonymous namespace)::Solver::gather".to_owned()), Some("/src/app/solver.c".to_owned()));
        let place = Place { function, file, line: Some(88), ..Place::default() };
        for name in
            ["solver.c:88", "./app/solver.c:88", "gather", "Solver::gather", "(anonymous namespace)::Solver::gather"]
        {
            assert!(PlaceName::from(name).names(&place), "{name}");
        }
        for name in ["solver.c:8", "olver.c:88", "ather", "Solver", "solver.c"] {
            assert!(!PlaceName::from(name).names(&place), "{name}");
        }
        assert!(PlaceName::from("solver.c:88 in gather").names(&place));
    }

    #[test]
    fn a_place_without_a_line_is_named_as_it_is_printed() {
        let (module, offset) = (Some("libx++.so".to_owned()), Some(0x11f3));
        let bare = Place { module, offset, ..Place::default() };
        let named = Place { function: Some("halo".to_owned()), ..bare.clone() };
        for name in [bare.to_string(), named.to_string(), "./lib/libx++.so+0x11F3".to_owned()] {
            assert!(PlaceName::from(&*name).names(&bare) && PlaceName::from(&*name).names(&named), "{name}");
        }
        assert!(!PlaceName::from("libx++.so+0x11f4").names(&bare));
    }
}
