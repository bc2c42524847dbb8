//! One table as CSV.

use super::table::{Cell, Table};
use super::tables::TableKind;
use crate::view::text;
use anyhow::Result;
use racetrace_analyzer::timing::Timing;
use racetrace_trace::JobId;
use std::io::Write;
use std::slice;

pub fn write(timing: &Timing, kind: TableKind, out: impl Write) -> Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let mut has_header = false;
    let mut add = |keys: &[(&str, Cell)], table: Table| -> Result<()> {
        if !std::mem::replace(&mut has_header, true) {
            csv.write_record(keys.iter().map(|(name, _)| name).chain(&table.columns))?;
        }
        for row in &table.rows {
            csv.write_record(keys.iter().map(|(_, cell)| cell).chain(row).map(Cell::for_spreadsheet))?;
        }
        Ok(())
    };
    for (setting, position) in timing.settings.iter().zip(0..) {
        let keys = [
            ("parameters", Cell::Text(text::parameters(&setting.parameters))),
            ("job", Cell::Number(setting.job.0.into())),
        ];
        match kind {
            TableKind::Scaling if position > 0 => {}
            TableKind::Scaling => {
                // The header is written even if there is no series.
                let about = |parameter: &str, job: JobId| {
                    [("over", Cell::text(parameter)), ("job", Cell::Number(job.0.into()))]
                };
                let table = |series| kind.table(timing.typical(setting), setting, series);
                add(&about("", JobId(0)), table(&[]))?;
                for series in &timing.scaling {
                    add(&about(&series.parameter, series.job), table(slice::from_ref(series)))?;
                }
            }
            TableKind::Spread => {
                let run = timing.typical(setting);
                add(&[&[("typical_run", Cell::text(&run.name))][..], &keys].concat(), kind.table(run, setting, &[]))?;
            }
            _ => {
                for run in setting.runs.iter().map(|&run| &timing.runs[run]) {
                    let own = [("run", Cell::text(&run.name)), ("complete", Cell::text(run.complete))];
                    add(&[&own[..], &keys].concat(), kind.table(run, setting, &[]))?;
                }
            }
        }
    }
    Ok(csv.flush()?)
}
