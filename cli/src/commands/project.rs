//! `racetrace.toml`: the places that a project accepts, and the helpers that it wants stepped over.

use crate::view::analysis::allowances::Allowance;
use crate::view::text;
use anyhow::{Context, Result, anyhow};
use racetrace_analyzer::pipeline::Options;
use racetrace_analyzer::symbols::HelperName;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::{env, fs};
use toml::Spanned;

const FILE_NAME: &str = "racetrace.toml";

#[derive(clap::Args)]
#[command(next_help_heading = "Places")]
pub struct ProjectArgs {
    /// Show the callers of this helper in its place; may be repeated
    #[arg(long, value_name = "FILE|MODULE|FUNCTION")]
    through: Vec<HelperName>,
    /// The file of allowed places and helpers [default: racetrace.toml, here or above within a git repository]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Default)]
pub struct Project {
    pub allowed: Vec<Allowance>,
    pub helpers: Vec<HelperName>,
    /// Where each helper was named.
    origins: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectFile {
    #[serde(default)]
    through: Vec<Spanned<String>>,
    #[serde(default)]
    allow: Vec<AllowEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[allow]] table with a `place` and a `reason`")]
struct AllowEntry {
    place: Spanned<String>,
    reason: Spanned<String>,
}

impl ProjectArgs {
    pub fn read(&self) -> Result<Project> {
        let mut project =
            self.config.clone().or_else(find).map(|path| Project::read(&path)).transpose()?.unwrap_or_default();
        project.helpers.extend(self.through.iter().cloned());
        project.origins.resize(project.helpers.len(), "--through".to_owned());
        Ok(project)
    }
}

/// A file above the repository may be anybody's, and must not accept this project's races.
fn find() -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    let levels = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    (0..=levels).map(|up| PathBuf::from("../".repeat(up) + FILE_NAME)).find(|path| path.symlink_metadata().is_ok())
}

impl Project {
    fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\u{a0}', " ");
        let origin =
            |at: usize| format!("{}:{}", path.display(), 1 + text.bytes().take(at).filter(|&it| it == b'\n').count());
        let error = |at: usize, cause: &str| anyhow!("cannot use {}: {cause}", origin(at));
        let file: ProjectFile =
            toml::from_str(&text).map_err(|it| error(it.span().map_or(0, |span| span.start), it.message()))?;
        let filled = |value: &Spanned<String>, key: &str| match value.get_ref().trim() {
            "" => Err(error(value.span().start, &format!("the {key} is empty"))),
            words => Ok(words.to_owned()),
        };
        let mut project = Self::default();
        for name in &file.through {
            project.helpers.push(filled(name, "name of the helper")?.as_str().into());
            project.origins.push(format!("{}: through", origin(name.span().start)));
        }
        for AllowEntry { place, reason } in &file.allow {
            project.allowed.push(Allowance {
                place: filled(place, "place")?.as_str().into(),
                reason: Some(filled(reason, "reason")?),
                origin: format!("{}: allow", origin(place.span().start)),
            });
        }
        Ok(project)
    }

    /// `options` with its part in the analysis, which searches on past the data that is allowed.
    pub fn applied_to(&self, options: Options) -> Options {
        let allowed = options.allowed.iter().chain(self.allowed.iter().map(|it| &it.place)).cloned().collect();
        Options { allowed, helpers: self.helpers.clone(), ..options }
    }

    pub fn warn_of<'a>(&self, unused: impl IntoIterator<Item = &'a HelperName>) {
        let unused = Vec::from_iter(unused);
        for (helper, origin) in self.helpers.iter().zip(&self.origins).filter(|it| unused.contains(&it.0)) {
            text::warn(format_args!("{origin} {helper} names no file, module or function in the runs' call stacks"));
        }
    }
}
