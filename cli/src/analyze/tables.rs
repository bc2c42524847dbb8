//! `analyze --csv`: distances, slices and sources for spreadsheets and data frames.

use super::wording;
use crate::text::spreadsheet_cell as cell;
use anyhow::{Result, bail};
use racetrace_analyzer::{Analysis, Setting};
use std::io::Write;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Table {
    /// A row for each pair of runs in a setting
    Distances,
    /// The same for each slice; it takes --slice
    Slices,
    /// A row for each source
    Sources,
}

pub fn write(analysis: &Analysis, which: Table, out: impl Write) -> Result<()> {
    let is_sliced = |setting: &Setting| !setting.slices.list.is_empty();
    if matches!(which, Table::Slices) && !analysis.settings.iter().any(is_sliced) {
        let note = analysis.settings.iter().flat_map(|setting| &setting.slices.notes).next();
        bail!("there are no slices. {}", note.map_or("Ask for them with --slice.", String::as_str));
    }
    let mut table = csv::Writer::from_writer(out);
    match which {
        Table::Distances => distances(analysis, &mut table)?,
        Table::Slices => slices(analysis, &mut table)?,
        Table::Sources => sources(analysis, &mut table)?,
    }
    Ok(table.flush()?)
}

fn distances(analysis: &Analysis, table: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    table.write_record(["setting", "run_a", "run_b", "distance", "normalised_distance"])?;
    for setting in &analysis.settings {
        let name = wording::setting_name(analysis, setting);
        for ((a, b), [run_a, run_b]) in pairs(analysis, setting) {
            let distance = setting.distances[a][b];
            table.serialize((cell(&name), cell(run_a), cell(run_b), distance.raw, distance.normalised))?;
        }
    }
    Ok(())
}

fn slices(analysis: &Analysis, table: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    table.write_record([
        "setting",
        "slice",
        "name",
        "picked_by",
        "run_a",
        "run_b",
        "distance",
        "normalised_distance",
    ])?;
    for setting in &analysis.settings {
        let name = wording::setting_name(analysis, setting);
        for (number, slice) in setting.slices.list.iter().enumerate() {
            let about = (cell(&name), number, cell(&slice.name), slice.picked_by.join(" "));
            for ((a, b), runs) in pairs(analysis, setting) {
                let distances = slice.distance(a, b).map(|it| (it.raw, it.normalised)).unzip();
                table.serialize((&about, runs.map(cell), distances))?;
            }
        }
    }
    Ok(())
}

fn sources(analysis: &Analysis, table: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    let about = ["kind", "call", "function", "file", "line"];
    table.write_record(about.into_iter().chain(["observed", "races", "ranks", "rivals_differ_in", "example"]))?;
    for source in &analysis.sources {
        let [function, file] = [&source.place.function, &source.place.file].map(|text| text.as_deref().map(cell));
        let ranks = source.ranks.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
        let contrast = source.contrast.names().collect::<Vec<_>>().join(" ");
        let about = (source.kind, cell(&source.call), function, file, source.place.line);
        table.serialize((about, source.observed, source.races, ranks, contrast, cell(&source.example)))?;
    }
    Ok(())
}

/// Each pair of a setting's runs once: their places in it, and their names.
fn pairs<'a>(analysis: &'a Analysis, setting: &'a Setting) -> impl Iterator<Item = ((usize, usize), [&'a str; 2])> {
    let (count, name) = (setting.runs.len(), |place: usize| analysis.runs[setting.runs[place]].name.as_str());
    (0..count).flat_map(move |a| (a + 1..count).map(move |b| ((a, b), [name(a), name(b)])))
}
