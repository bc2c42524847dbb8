//! The report: one HTML file that opens offline.
//!
//! Each section is a struct with a template. Templates escape all text; only the SVG of a figure,
//! which is escaped where it is drawn, and other templates go in as they are.

mod along;
mod answer;
mod defects;
mod distances;
mod events;
mod hangs;
mod overview;
pub(super) mod parts;
mod payloads;
mod results;
pub(super) mod secrets;
mod sources;
mod timing;
mod waits;

use crate::view::analysis::allowances::Allowances;
use crate::view::analysis::causes::{self, CauseText};
use crate::view::window::WindowStage;
use crate::view::{destination, text};
use anyhow::Result;
use askama::Template;
use racetrace_analyzer::pipeline::{Analysis, Options, Setting, SliceStage, Stage, TimingStage};
use racetrace_analyzer::store::{RunFolder, settings};
use std::path::Path;
use std::{panic, thread};

pub const FILE_NAME: &str = "report.html";

pub(super) const STYLE: &str = include_str!("assets/report.css");
pub(super) const THEME_SCRIPT: &str = include_str!("assets/theme.js");
pub(super) const PAGE_SCRIPT: &str = include_str!("assets/page.js");
/// In this order they make one module.
const SCRIPTS: [&str; 5] = [
    PAGE_SCRIPT,
    include_str!("assets/events-model.js"),
    include_str!("assets/events-drawing.js"),
    include_str!("assets/events-view.js"),
    include_str!("assets/events-controls.js"),
];

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    overview: overview::Overview<'a>,
    defects: Option<defects::DefectSection>,
    hangs: Option<hangs::Hangs>,
    causes: Vec<CauseText>,
    results: Option<results::ResultSection>,
    sources: Option<sources::Sources<'a>>,
    data: Option<payloads::PayloadSection>,
    events: Option<events::Events>,
    distances: distances::Distances,
    timing: Option<timing::TimingSection>,
    runs: parts::HtmlTable,
}

/// Gathers what the report shows beside the analysis, while the analysis reads the runs.
pub struct ReportStages<'a> {
    options: &'a Options,
    allowed: Allowances,
    timing: TimingStage,
    windows: WindowStage,
    slices: SliceStage,
}

impl<'a> ReportStages<'a> {
    pub fn new(options: &'a Options, allowed: Allowances) -> Self {
        let windows = WindowStage::with_room(events::EVENT_ROOM);
        Self { options, allowed, timing: TimingStage::default(), windows, slices: SliceStage::default() }
    }

    pub fn all(&mut self) -> Vec<&mut dyn Stage> {
        let mut all: Vec<&mut dyn Stage> = vec![&mut self.timing, &mut self.windows];
        if self.options.slicing.is_none() {
            all.push(&mut self.slices);
        }
        all
    }
}

/// `analysis` and `stages` are those of these `runs` of `folder`.
pub fn write(
    folder: &Path,
    runs: &[RunFolder],
    mut analysis: Analysis,
    stages: ReportStages<'_>,
    out: &Path,
) -> Result<()> {
    let mut secrets = secrets::Secrets::default();
    analysis.settings.iter_mut().for_each(|setting| secrets.hide(&mut setting.command, &mut setting.parameters));
    // Times are never pooled.
    let groups = if stages.options.pool {
        let mut groups = settings::group(runs, false);
        groups.iter_mut().for_each(|group| secrets.hide(&mut group.command, &mut group.parameters));
        groups
    } else {
        analysis.settings.iter().map(Setting::group).collect()
    };
    let analysis = &analysis;
    let (events, slices) = thread::scope(|scope| {
        let slices = scope.spawn(|| stages.slices.finish(analysis, stages.options));
        let events = events::Events::of(folder, analysis, &stages.windows.finish(analysis));
        (events, slices.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    });
    let page = Page {
        overview: overview::Overview::of(folder, analysis, &stages.allowed),
        defects: defects::DefectSection::of(analysis, &stages.allowed),
        hangs: hangs::Hangs::of(analysis),
        causes: causes::all(analysis),
        results: results::ResultSection::of(analysis),
        sources: sources::Sources::of(folder, analysis, &stages.allowed),
        data: payloads::PayloadSection::of(analysis),
        events,
        distances: distances::Distances::of(analysis, slices?)?,
        timing: timing::TimingSection::of(&stages.timing.finish(groups))?,
        runs: overview::runs(analysis),
    };
    let page = text::printable(&page.render()?);
    destination::write(out, |out| Ok(out.write_all(page.as_bytes())?))
}
