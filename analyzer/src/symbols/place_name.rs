//! A place as the options of a command name it.

use super::place::Place;
use std::path::Path;

/// A line or a function, as a user names it.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum PlaceName {
    #[display("{file}:{line}")]
    Line {
        file: String,
        line: u32,
    },
    Function(String),
}

impl From<&str> for PlaceName {
    fn from(text: &str) -> Self {
        match text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))) {
            Some((file, line)) => Self::Line { file: file.trim_start_matches("./").to_owned(), line },
            None => Self::Function(text.to_owned()),
        }
    }
}

impl PlaceName {
    /// A file may lack its leading folders, and a function its namespaces.
    pub fn names(&self, place: &Place) -> bool {
        match self {
            Self::Line { file, line } => {
                place.line == Some(*line) && place.file.as_ref().is_some_and(|path| Path::new(path).ends_with(file))
            }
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
    }
}
