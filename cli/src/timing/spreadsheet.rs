//! One table as CSV.

use super::table::{Cell, Table};
use super::tables::Kind;
use crate::text;
use anyhow::Result;
use racetrace_analyzer::timing::Timing;
use std::io::Write;

pub fn write(timing: &Timing, kind: Kind, out: impl Write) -> Result<()> {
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
            ("job", Cell::Number(setting.job.into())),
        ];
        match kind {
            Kind::Scaling if position > 0 => {}
            Kind::Scaling => add(&[], kind.table(timing.typical(setting), setting, &timing.scaling))?,
            Kind::Spread => add(&keys, kind.table(timing.typical(setting), setting, &[]))?,
            _ => {
                for run in setting.runs.iter().map(|&run| &timing.runs[run]) {
                    let own = [("run", Cell::text(&run.name)), ("complete", Cell::text(run.complete))];
                    add(&[own, keys.clone()].concat(), kind.table(run, setting, &[]))?;
                }
            }
        }
    }
    Ok(csv.flush()?)
}
