//! `analyze --csv`: distances, slices and sources for spreadsheets and data frames.

use super::allowances::Allowances;
use super::notes;
use super::source_wording;
use crate::view::text::{self, spreadsheet_cell as cell};
use anyhow::{Result, bail};
use itertools::Itertools;
use racetrace_analyzer::pipeline::{Analysis, Setting};
use std::io::Write;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum CsvTable {
    /// A row for each pair of runs in a setting
    Distances,
    /// The same for each slice; it takes --slice
    Slices,
    /// A row for each source
    Sources,
}

pub fn write(analysis: &Analysis, allowed: &Allowances, which: CsvTable, out: impl Write) -> Result<()> {
    let is_sliced = |setting: &Setting| !setting.slices.list.is_empty();
    if matches!(which, CsvTable::Slices) && !analysis.settings.iter().any(is_sliced) {
        let note = analysis.settings.iter().flat_map(|setting| &setting.slices.notes).next();
        bail!("there are no slices. {}", note.map_or("Ask for them with --slice.".to_owned(), notes::on_slices));
    }
    let mut table = csv::Writer::from_writer(text::Guarded::stdout(out));
    match which {
        CsvTable::Distances => distances(analysis, &mut table)?,
        CsvTable::Slices => slices(analysis, &mut table)?,
        CsvTable::Sources => sources(analysis, allowed, &mut table)?,
    }
    Ok(table.flush()?)
}

fn distances(analysis: &Analysis, table: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    table.write_record(["setting", "parameters", "run_a", "run_b", "distance", "normalised_distance"])?;
    for (position, setting) in analysis.settings.iter().enumerate() {
        let parameters = text::parameters(&setting.parameters);
        for ((a, b), runs) in pairs(analysis, setting) {
            let distance = setting.distances[a][b];
            table.serialize((position, cell(&parameters), runs.map(cell), distance.raw, distance.normalised))?;
        }
    }
    Ok(())
}

fn slices(analysis: &Analysis, table: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    table.write_record([
        "setting",
        "parameters",
        "slice",
        "name",
        "picked_by",
        "run_a",
        "run_b",
        "distance",
        "normalised_distance",
    ])?;
    for (position, setting) in analysis.settings.iter().enumerate() {
        let parameters = text::parameters(&setting.parameters);
        for (number, slice) in setting.slices.list.iter().enumerate() {
            let about = (position, cell(&parameters), number, cell(&slice.name), slice.picked_by.join(" "));
            for ((a, b), runs) in pairs(analysis, setting) {
                let distances = slice.distance(a, b).map(|it| (it.raw, it.normalised)).unzip();
                table.serialize((&about, runs.map(cell), distances))?;
            }
        }
    }
    Ok(())
}

fn sources(analysis: &Analysis, allowed: &Allowances, table: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    let about = ["kind", "call", "function", "file", "line", "module", "offset"];
    table.write_record(about.into_iter().chain([
        "observed",
        "allowed",
        "effect",
        "races",
        "ranks",
        "rivals_differ_in",
        "example",
    ]))?;
    for source in &analysis.sources {
        let place = &source.place;
        let [function, file, module] =
            [&place.function, &place.file, &place.module].map(|text| text.as_deref().map(cell));
        let (ranks, contrast) = (source.ranks().iter().join(" "), source.contrast().names().join(" "));
        let about = (source.kind, cell(&source.call), function, file, place.line, module, place.offset);
        let standing =
            (source.is_observed(), allowed.source(source), source.confirmation().map(|finding| finding.effect));
        table.serialize((
            about,
            standing,
            source.races(),
            ranks,
            contrast,
            cell(&source_wording::example(analysis, source.worst())),
        ))?;
    }
    Ok(())
}

/// Each pair of a setting's runs once: their places in it, and their names.
fn pairs<'a>(analysis: &'a Analysis, setting: &'a Setting) -> impl Iterator<Item = ((usize, usize), [&'a str; 2])> {
    let names = setting.runs.iter().map(|&run| analysis.runs[run].name.as_str());
    names.enumerate().tuple_combinations().map(|((a, first), (b, second))| ((a, b), [first, second]))
}
