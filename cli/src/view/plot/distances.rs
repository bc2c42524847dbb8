//! Arranges an analysis's distances for the figures.

use super::figure::distributions::{DistributionSeries, Distributions};
use super::figure::heat_map::{HeatMap, Panel};
use super::figure::palette::SERIES;
use crate::view::analysis::wording::setting_name;
use crate::view::text;
use anyhow::{Result, bail, ensure};
use racetrace_analyzer::compare::kernel::Distance;
use racetrace_analyzer::pipeline::{Analysis, Setting};
use std::collections::{BTreeMap, BTreeSet};

pub const FILE_NAME: &str = "distances.svg";
/// The column of settings that were recorded without the parameter.
const NOT_SET: &str = "(not set)";

#[derive(Clone, Copy)]
pub enum Measure {
    Raw,
    Normalised,
}

impl Measure {
    pub fn of(self, distance: Distance) -> f64 {
        match self {
            Self::Raw => distance.raw,
            Self::Normalised => distance.normalised,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "Kernel distance",
            Self::Normalised => "Normalised kernel distance",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Raw => "Distances between runs",
            Self::Normalised => "Normalised distances between runs",
        }
    }

    fn of_pairs(self, setting: &Setting) -> Vec<f64> {
        setting.pair_distances().map(|distance| self.of(distance)).collect()
    }
}

pub fn heat_map(analysis: &Analysis, measure: Measure) -> HeatMap {
    let row = |row: &Vec<Distance>| row.iter().map(|&distance| measure.of(distance)).collect();
    let panel = |setting: &Setting| Panel {
        name: setting_name(analysis, setting),
        runs: setting.runs.iter().map(|&run| analysis.runs[run].name.clone()).collect(),
        pattern_count: setting.patterns,
        distances: setting.distances.iter().map(row).collect(),
    };
    let panels = analysis.settings.iter().map(panel).collect();
    HeatMap { title: "The distance between each two runs".to_owned(), scale_label: measure.name().to_owned(), panels }
}

/// Without `against`: against the parameter with the most values, or else a column for each setting.
pub fn distributions(analysis: &Analysis, against: Option<&str>, measure: Measure) -> Result<Distributions> {
    let values = parameter_values(analysis);
    let Some(parameter) = against else {
        let richest = values.iter().rev().filter(|(_, values)| values.len() > 1).max_by_key(|(_, values)| values.len());
        let sweep = richest.and_then(|(parameter, _)| against_parameter(analysis, parameter, measure).ok());
        return Ok(sweep.unwrap_or_else(|| per_setting(analysis, measure)));
    };
    if !values.contains_key(parameter) {
        let known = values.into_keys().collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none".to_owned() } else { known };
        bail!("cannot plot against {parameter:?}: the settings have no such parameter (they have {known})");
    }
    against_parameter(analysis, parameter, measure)
}

pub fn parameter_values(analysis: &Analysis) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut values: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (name, value) in analysis.settings.iter().flat_map(|setting| &setting.parameters) {
        values.entry(name).or_default().insert(value);
    }
    values
}

fn per_setting(analysis: &Analysis, measure: Measure) -> Distributions {
    let samples = analysis.settings.iter().map(|setting| Some(measure.of_pairs(setting))).collect();
    Distributions {
        title: measure.title().to_owned(),
        x_label: "Setting".to_owned(),
        y_label: measure.name().to_owned(),
        columns: analysis.settings.iter().map(|setting| setting_name(analysis, setting)).collect(),
        series: vec![DistributionSeries { name: String::new(), samples }],
    }
}

/// Settings that share a value, and so a column, go to different series. They are never pooled.
fn against_parameter(analysis: &Analysis, parameter: &str, measure: Measure) -> Result<Distributions> {
    let columns = columns(analysis, parameter);
    // Each with its first setting. Their names are the other parameters.
    let mut all: Vec<(&Setting, DistributionSeries)> = Vec::new();
    for setting in &analysis.settings {
        let mut others = setting.parameters.clone();
        others.remove(parameter);
        let name = text::parameters(&others);
        let column = columns.iter().position(|column| column == value(setting, parameter)).expect("each has a column");
        let has_room = |(_, series): &(_, DistributionSeries)| series.name == name && series.samples[column].is_none();
        let index = all.iter().position(has_room).unwrap_or(all.len());
        if index == all.len() {
            all.push((setting, DistributionSeries { name, samples: vec![None; columns.len()] }));
        }
        all[index].1.samples[column] = Some(measure.of_pairs(setting));
    }
    ensure!(
        all.len() <= SERIES.len(),
        "cannot plot against {parameter:?}: that takes {} colours, and only {} can be told apart; leave out --against",
        all.len(),
        SERIES.len()
    );
    let names: Vec<String> = all.iter().map(|(_, series)| series.name.clone()).collect();
    let series = all.into_iter().map(|(first, mut series)| {
        // They differ in their build or their command.
        if series.name.is_empty() || names.iter().filter(|name| **name == series.name).count() > 1 {
            series.name = format!("{} from {}", series.name, analysis.runs[first.runs[0]].name).trim_start().to_owned();
        }
        series
    });
    Ok(Distributions {
        title: format!("{}, by {parameter}", measure.title()),
        x_label: parameter.to_owned(),
        y_label: measure.name().to_owned(),
        columns,
        series: series.collect(),
    })
}

/// Numbers in rising order, then other values as they were recorded.
fn columns(analysis: &Analysis, parameter: &str) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let values = analysis.settings.iter().map(|setting| value(setting, parameter));
    let mut columns: Vec<String> = values.filter(|&value| seen.insert(value)).map(str::to_owned).collect();
    let number = |value: &String| value.parse().unwrap_or(f64::INFINITY);
    columns.sort_by(|a, b| number(a).total_cmp(&number(b)));
    columns
}

fn value<'a>(setting: &'a Setting, parameter: &str) -> &'a str {
    setting.parameters.get(parameter).map_or(NOT_SET, String::as_str)
}
