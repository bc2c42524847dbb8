//! Arranges a setting's slices, and the call stacks in them, for the figures.

use super::distances::Measure;
use super::figure::bars::{Bar, Bars};
use super::figure::slices::{SliceChart, SliceColumn};
use crate::view::analysis::notes;
use crate::view::analysis::wording;
use crate::view::places;
use anyhow::{Result, bail};
use racetrace_analyzer::compare::slices::{ActiveStack, Slice};
use racetrace_analyzer::pipeline::{Analysis, Setting};

/// The setting that holds the named run, or else the one whose runs are furthest apart.
pub fn setting<'a>(analysis: &'a Analysis, run: Option<&str>) -> Result<&'a Setting> {
    let setting = match run {
        Some(name) => analysis.runs.iter().find(|run| run.name == name).map(|run| &analysis.settings[run.setting]),
        None => Some(furthest_apart(analysis)),
    };
    match setting {
        None => bail!("there is no run named {:?}", run.unwrap_or_default()),
        Some(it) if it.slices.list.is_empty() => bail!(
            "there are no slices to draw. {}",
            Vec::from_iter(it.slices.notes.iter().map(notes::on_slices)).join(" ")
        ),
        Some(setting) => Ok(setting),
    }
}

pub fn furthest_apart(analysis: &Analysis) -> &Setting {
    let settings = analysis.settings.iter().rev();
    settings.max_by(|a, b| a.largest_distance().total_cmp(&b.largest_distance())).expect("there is a setting")
}

pub fn along_the_run(analysis: &Analysis, setting: &Setting, measure: Measure) -> SliceChart {
    let list = &setting.slices.list;
    let slice = |slice: &Slice| SliceColumn {
        distances: slice.pair_distances().map(|distance| measure.of(distance)).collect(),
        stands_out: slice.stands_out(),
    };
    let span = match &list[..] {
        [first, .., last] => format!(", from “{}” to “{}”", first.name, last.name),
        _ => String::new(),
    };
    SliceChart {
        title: titled("Distances along the run", analysis, setting),
        x_label: format!("Slice{span}"),
        y_label: measure.name().to_owned(),
        slices: list.iter().map(slice).collect(),
    }
}

pub fn stacks(analysis: &Analysis, setting: &Setting) -> Bars {
    let bar = |stack: &ActiveStack| Bar {
        name: wording::active_call(stack, places::brief),
        detail: wording::callers(stack).unwrap_or_default(),
        value: stack.events as f64,
        marked: stack.source.is_some(),
    };
    Bars {
        title: titled("Calls in the slices that stand out", analysis, setting),
        note: "A long bar is a busy call, and need not be a cause. Only a marked call is to blame.".to_owned(),
        x_label: "Events in all runs".to_owned(),
        mark: "source".to_owned(),
        bars: setting.slices.stacks.iter().map(bar).collect(),
    }
}

pub(super) fn titled(title: &str, analysis: &Analysis, setting: &Setting) -> String {
    match analysis.settings.len() {
        1 => title.to_owned(),
        _ => format!("{title}: {}", wording::setting_name(analysis, setting)),
    }
}
