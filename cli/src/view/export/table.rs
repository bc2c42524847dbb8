//! Some rows of an exported table.

use anyhow::Result;
use std::io::Write;

pub fn write_rows<T: serde::Serialize>(out: &mut dyn Write, mut rows: impl Iterator<Item = T>) -> Result<()> {
    let mut table = csv::Writer::from_writer(out);
    rows.try_for_each(|row| table.serialize(row))?;
    Ok(table.flush()?)
}
