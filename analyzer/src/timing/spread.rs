//! How much a figure varies between runs.

use serde::Serialize;

/// A time is in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spread {
    pub min: f64,
    pub median: f64,
    pub max: f64,
}

impl Spread {
    /// There must be a value.
    pub(crate) fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self { min: values[0], median: crate::median::median(values.iter().copied()).unwrap_or(0.0), max: values[last] }
    }
}
