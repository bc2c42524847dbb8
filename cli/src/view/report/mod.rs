//! The report: one HTML file that opens offline.
//!
//! Each section is a struct with a template. Templates escape all text; only the SVG of a figure,
//! which is escaped where it is drawn, and other templates go in as they are.

mod along;
mod distances;
mod events;
mod hangs;
mod overview;
mod parts;
mod payloads;
mod secrets;
mod sources;
mod timing;
mod waits;

use crate::view::{destination, text};
use anyhow::Result;
use askama::Template;
use racetrace_analyzer::pipeline::{Analysis, Options};
use racetrace_analyzer::store::RunFolder;
use std::path::Path;

pub const FILE_NAME: &str = "report.html";

const STYLE: &str = include_str!("assets/report.css");
const THEME_SCRIPT: &str = include_str!("assets/theme.js");
/// In this order they make one module.
const SCRIPTS: [&str; 4] = [
    include_str!("assets/page.js"),
    include_str!("assets/events-model.js"),
    include_str!("assets/events-drawing.js"),
    include_str!("assets/events-controls.js"),
];

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    overview: overview::Overview<'a>,
    hangs: Option<hangs::Hangs>,
    sources: Option<sources::Sources<'a>>,
    data: Option<payloads::PayloadSection>,
    events: Option<events::Events>,
    distances: distances::Distances,
    timing: Option<timing::TimingSection>,
    runs: parts::HtmlTable,
}

/// `analysis` is that of runs in `folder`, with `options`.
pub fn write(folder: &Path, options: &Options, mut analysis: Analysis, out: &Path) -> Result<()> {
    let mut secrets = secrets::Secrets::default();
    analysis.settings.iter_mut().for_each(|setting| secrets.hide(&mut setting.command, &mut setting.parameters));
    let mut runs = analysis.runs.iter().map(|run| RunFolder::open(&run.path)).collect::<Result<Vec<_>, _>>()?;
    runs.iter_mut().flat_map(|run| &mut run.manifest).for_each(|it| secrets.hide(&mut it.command, &mut it.parameters));
    let analysis = &analysis;
    let page = Page {
        overview: overview::Overview::of(folder, analysis),
        hangs: hangs::Hangs::of(analysis),
        sources: sources::Sources::of(folder, analysis),
        data: payloads::PayloadSection::of(analysis),
        events: events::Events::of(folder, analysis)?,
        distances: distances::Distances::of(analysis, options)?,
        timing: timing::TimingSection::of(&runs)?,
        runs: overview::runs(analysis),
    };
    let page = text::printable(&page.render()?);
    destination::write(out, |out| Ok(out.write_all(page.as_bytes())?))
}
