//! By how much the runs differ.

use super::along;
use super::parts::{HtmlTable, Plate, left_out};
use crate::view::analysis::summary;
use crate::view::plot::distances::{self, Measure};
use crate::view::plot::figure::distributions::Style;
use anyhow::Result;
use askama::Template;
use racetrace_analyzer::pipeline::{Analysis, SliceSample};
use std::cmp::Reverse;
use std::collections::BTreeSet;

const MOST_SETTINGS: usize = 200;
const MOST_PARAMETERS: usize = 4;
const MOST_VIOLINS: usize = 2 * MOST_SETTINGS;
const MOST_PANELS: usize = 12;

const DISTRIBUTION: &str = "Each pair of runs has one distance, and a shape is wide where many pairs lie. \
    The higher it stands, the more the runs differ. A flat bar at zero means that they are all equal.";
const HEAT_MAP: &str = "A row and a column for each run. The brighter a cell, the more its two runs differ. \
    A large dark square is a pattern that many runs share.";

#[derive(Template)]
#[template(path = "distances.html")]
pub struct Distances {
    settings: HtmlTable,
    plates: Vec<Plate>,
    notes: Vec<String>,
}

impl Distances {
    pub fn of(analysis: &Analysis, sample: Option<SliceSample>) -> Result<Self> {
        let mut rows = summary::setting_rows(analysis);
        rows.truncate(1 + MOST_SETTINGS);
        let settings = HtmlTable::new("Each setting", rows, analysis.settings.len());
        let mut section = Self { settings, plates: Vec::new(), notes: Vec::new() };
        if analysis.settings.iter().all(|setting| setting.runs.len() < 2) {
            section.notes.push("A distance takes two runs of one setting, and there are none.".to_owned());
        } else if analysis.settings.iter().all(|setting| !setting.is_compared()) {
            section.notes.push("The runs hold different parts of their job, so they have no distances.".to_owned());
        } else if analysis.settings.iter().flat_map(|setting| setting.pair_distances()).all(|it| it.raw == 0.0) {
            section.notes.push("Every distance is zero, so there is nothing to draw.".to_owned());
        } else {
            section.add_distributions(analysis)?;
            section.add_heat_map(analysis);
            let (plates, notes) = along::of(analysis, sample);
            section.plates.extend(plates);
            section.notes.extend(notes);
        }
        Ok(section)
    }

    /// Against each parameter that varies and can be drawn, or else by setting.
    fn add_distributions(&mut self, analysis: &Analysis) -> Result<()> {
        if analysis.settings.len() > MOST_SETTINGS {
            self.notes.push("There are too many settings for their distributions to be drawn here.".to_owned());
            return Ok(());
        }
        // Raw distances grow with the number of ranks.
        let ranks: BTreeSet<usize> = analysis.runs.iter().map(|run| run.ranks).collect();
        let measures = &[Measure::Raw, Measure::Normalised][..if ranks.len() > 1 { 2 } else { 1 }];
        let varying = distances::parameter_values(analysis).into_iter().filter(|(_, values)| values.len() > 1);
        let parameters: Vec<&str> = varying.map(|(parameter, _)| parameter).collect();
        let most = (MOST_VIOLINS / (analysis.settings.len() * measures.len())).min(MOST_PARAMETERS);
        self.notes.extend(left_out(parameters.len(), most, "parameter"));
        for &measure in measures {
            let against = |&parameter: &&str| distances::distributions(analysis, Some(parameter), measure).ok();
            let mut all: Vec<_> = parameters.iter().take(most).filter_map(against).collect();
            if all.is_empty() {
                all.push(distances::distributions(analysis, None, measure)?);
            }
            self.plates.extend(all.iter().map(|it| Plate::new("distances", &it.figure(Style::Violin), DISTRIBUTION)));
        }
        Ok(())
    }

    fn add_heat_map(&mut self, analysis: &Analysis) {
        let mut map = distances::heat_map(analysis, Measure::Raw);
        if let Some(note) = left_out(map.panels.len(), MOST_PANELS, "setting") {
            map.panels.sort_by_key(|panel| Reverse(panel.pattern_count));
            map.panels.truncate(MOST_PANELS);
            self.notes.push(format!("The heat map has the settings with the most patterns. {note}"));
        }
        self.plates.push(Plate::new("heatmap", &map.figure(), HEAT_MAP));
    }
}
