//! Arranges the sizes of a setting's differences in floating-point data for the figure.

use super::figure::growth::GrowthChart;
use super::figure::palette::SERIES;
use super::slices::titled;
use crate::view::analysis::payloads::{ComparedRun, SettingData};
use anyhow::{Context, Result};
use itertools::Itertools;
use racetrace_analyzer::pipeline::{Analysis, Setting};

const MOST_ORIGINS: usize = 8;

/// For the setting that holds the named run, or else for the first that has something to draw.
pub fn choose(analysis: &Analysis, run: Option<&str>) -> Result<GrowthChart> {
    let settings = match run {
        Some(name) => {
            let run = analysis.runs.iter().find(|run| run.name == name);
            &analysis.settings[run.with_context(|| format!("there is no run named {name:?}"))?.setting..][..1]
        }
        None => &analysis.settings[..],
    };
    settings.iter().find_map(|setting| chart(analysis, setting)).context(
        "there is no growth to draw: it takes two runs, recorded with --payloads, whose floating-point data differ",
    )
}

/// With more runs than colours, those that differ most are drawn.
fn chart(analysis: &Analysis, setting: &Setting) -> Option<GrowthChart> {
    let data = SettingData::of(analysis, setting);
    let largest = |it: &ComparedRun| it.findings.largest.map_or(0.0, |size| size.relative);
    let measured = data.differing().filter(|it| !it.findings.growth.is_empty());
    let runs = measured.sorted_by(|a, b| largest(b).total_cmp(&largest(a))).take(SERIES.len());
    let runs = Vec::from_iter(runs.sorted_by_key(|it| &it.runs[1].name));
    let reference = &runs.first()?.runs[0].name;
    // Numbered as in the text, where those that are allowed come last.
    let open = || data.origins.iter().filter(|it| !it.origin.is_allowed);
    let first = &open().chain(&data.origins).next()?.origin.first.at;
    Some(GrowthChart {
        title: titled(&format!("How far the data are from those of {reference}"), analysis, setting),
        note: format!("It begins with {} at {}.", first.function, crate::view::places::brief(first.stack.own())),
        curves: runs.iter().map(|it| (it.runs[1].name.clone(), it.findings.growth.clone())).collect(),
        origins: open().take(MOST_ORIGINS).map(|it| it.origin.first.progress).collect(),
    })
}
