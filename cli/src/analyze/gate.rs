//! `--fail-on` and `--allow`: which findings fail a build.

use super::data;
use racetrace_analyzer::data::Difference;
use racetrace_analyzer::{Analysis, Doubt, Place, Source, Verdict};
use std::fmt;
use std::path::Path;

#[derive(clap::Args)]
pub struct Gate {
    /// Exit with status 1 on this finding; `races` covers differences too
    #[arg(long, value_name = "FINDING")]
    fail_on: Option<Finding>,
    /// Accept the source at FILE:LINE or in a function, and what follows from it; may be repeated
    #[arg(long, value_name = "FILE:LINE|FUNCTION")]
    allow: Vec<Site>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Finding {
    Differences,
    Races,
}

/// A line or a function, as a user names it.
#[derive(Clone, Debug, PartialEq)]
pub enum Site {
    Line { file: String, line: u32 },
    Function(String),
}

impl From<&str> for Site {
    fn from(text: &str) -> Self {
        match text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))) {
            Some((file, line)) => Self::Line { file: file.trim_start_matches("./").to_owned(), line },
            None => Self::Function(text.to_owned()),
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(formatter, "{file}:{line}"),
            Self::Function(name) => formatter.write_str(name),
        }
    }
}

impl Site {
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

impl Gate {
    /// Naming a caller is enough, if every stack that reaches the source passes through one that is named.
    pub fn allows(&self, source: &Source) -> bool {
        source.stacks.iter().all(|stack| stack.iter().any(|place| self.allow.iter().any(|site| site.names(place))))
    }

    /// Either the call that moves the data or the race before it may be named.
    fn allows_data(&self, difference: &Difference) -> bool {
        let mut places = difference.race.iter().chain([&difference.at]).flat_map(|call| &call.stack);
        places.any(|place| self.allow.iter().any(|site| site.names(place)))
    }

    /// Why the build fails, if it does.
    pub fn objection(&self, analysis: &Analysis) -> Option<String> {
        let finding = self.fail_on?;
        let counts = |source: &&Source| source.observed || finding == Finding::Races;
        if let Some(source) = analysis.sources.iter().filter(counts).find(|source| !self.allows(source)) {
            let what = if source.observed { "runs differ" } else { "there is a race" };
            return Some(format!("--fail-on: {what} at {} ({})", source.place, source.call));
        }
        let mut data = analysis.settings.iter().flat_map(|setting| data::findings(analysis, setting));
        if let Some(finding) = data.find(|finding| !self.allows_data(finding.difference)) {
            return Some(format!("--fail-on: data differ: {}", finding.place()));
        }
        let is_explained = |runs: &[usize]| {
            analysis.sources.iter().any(|source| source.observed_in.iter().any(|run| runs.contains(run)))
        };
        let mut differing = analysis.settings.iter().filter(|setting| setting.verdict == Verdict::NonDeterministic);
        differing
            .any(|setting| !is_explained(&setting.runs))
            .then(|| "--fail-on: runs differ, and no source is known".to_owned())
    }

    /// Why a pass proves little, if it does.
    pub fn reservation(&self, analysis: &Analysis) -> Option<&'static str> {
        let mut doubts = analysis.settings.iter().flat_map(|setting| &setting.doubts);
        let is_blind = self.fail_on.is_some() && doubts.any(|doubt| matches!(doubt, Doubt::NothingToCompare { .. }));
        is_blind.then_some("--fail-on may have missed a difference: a setting has fewer than two complete runs")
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
            assert!(Site::from(name).names(&place), "{name}");
        }
        for name in ["solver.c:8", "olver.c:88", "ather", "Solver", "solver.c"] {
            assert!(!Site::from(name).names(&place), "{name}");
        }
    }
}
