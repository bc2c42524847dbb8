//! Reads ANACIN-X's policy files: for slicing, for kernels and for anomaly detection.

use crate::Error;
use crate::compare::kernel::{Kernel, Label};
use crate::compare::slices::{Pick, SliceClock, SliceRule, Slicing};
use crate::import::quoted;
use racetrace_trace::Rank;
use serde_json::Value;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;
/// Each event is in this many overlapping windows at most.
const MAX_OVERLAP: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Policy {
    Slicing(Slicing),
    /// At least one.
    Kernels(Vec<(Kernel, Label)>),
    /// At least one.
    Picks(Vec<Pick>),
}

impl Policy {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)));
        let text = file.map_err(|cause| Error::Io { path: path.to_owned(), cause })?;
        Self::parse(&text).map_err(|cause| Error::Policy { path: path.to_owned(), cause })
    }

    /// The error is the cause, as a phrase.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if text.len() as u64 > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes"));
        }
        let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        match ["policy", "kernels", "policies"].map(|field| file.get(field).is_some()) {
            [true, false, false] => slicing(&file).map(Self::Slicing),
            [false, true, false] => entries(&file, "kernels", kernel).map(Self::Kernels),
            [false, false, true] => entries(&file, "policies", pick).map(Self::Picks),
            _ => Err(r#"it needs exactly one of the fields "policy", "kernels" and "policies""#.to_owned()),
        }
    }
}

fn slicing(file: &Value) -> Result<Slicing, String> {
    let window = || {
        let clock = match name(file, "clock")? {
            "logical" => SliceClock::Logical,
            "wall" => SliceClock::Wall,
            other => return Err(lacking("clock", other, "logical and wall")),
        };
        let length = field(file, "slice_len", "a length above 0", |value| clock.ticks(value.as_f64()?))?;
        Ok((clock, length))
    };
    let cut = match name(file, "policy")? {
        "barrier_delimited_full" => SliceRule::Barriers,
        "barrier_delimited_fixed_len" => window().map(|(clock, length)| SliceRule::BeforeBarriers { clock, length })?,
        "fixed_len_overlapping" => {
            let (clock, length) = window()?;
            let stride = field(file, "slice_overlap", "a length from 0 to 99% of slice_len", |value| {
                let overlap = if value.as_f64()? == 0.0 { 0 } else { clock.ticks(value.as_f64()?)? };
                length.checked_sub(overlap).filter(|&stride| stride >= length.div_ceil(MAX_OVERLAP))
            })?;
            SliceRule::Windows { clock, length, stride }
        }
        other => {
            let known = "barrier_delimited_full, barrier_delimited_fixed_len and fixed_len_overlapping";
            return Err(lacking("slicing policy", other, known));
        }
    };
    let ranks = optional(file, "ranks", r#""all" or a list of ranks"#, |value| {
        let rank = |rank| whole(rank).and_then(|rank| u32::try_from(rank).ok()).map(Rank);
        if value == "all" {
            Some(None)
        } else {
            value.as_array()?.iter().map(rank).collect::<Option<Vec<_>>>().map(Some)
        }
    })?;
    let mut ranks = ranks.flatten();
    ranks.iter_mut().for_each(|ranks| ranks.sort_unstable());
    let with_neighbours = optional(file, "include_endpoints", "true or false", Value::as_bool)?.unwrap_or(true);
    Ok(Slicing { ranks, with_neighbours, ..Slicing::by(cut) })
}

fn kernel(kernel: &str, parameters: &Value) -> Result<(Kernel, Label), String> {
    let label = || match name(parameters, "label")? {
        "logical_time" => Ok(Label::LogicalTime),
        "event_type" => Ok(Label::EventType),
        "process_id" => Ok(Label::Rank),
        "callstack" => Ok(Label::CallSite),
        other => Err(lacking("vertex label", other, "logical_time, event_type, process_id and callstack")),
    };
    match kernel {
        "wlst" => {
            let rounds = |value| whole(value).filter(|&it| it <= Kernel::MAX_ROUNDS as usize).map(|it| it as u32);
            let rounds = field(parameters, "n_iters", &format!("a whole number up to {}", Kernel::MAX_ROUNDS), rounds)?;
            Ok((Kernel::WeisfeilerLehman { rounds }, label()?))
        }
        "vh" => Ok((Kernel::VertexHistogram, label()?)),
        "eh" => match name(parameters, "label")? {
            "logical_latency" => Ok((Kernel::EdgeHistogram, Label::LogicalTime)),
            other => Err(lacking("edge label", other, "logical_latency")),
        },
        other => Err(lacking("kernel", other, "wlst, vh and eh")),
    }
}

fn pick(policy: &str, parameters: &Value) -> Result<Pick, String> {
    let width = || field(parameters, "width", "a whole number from 2", |value| whole(value).filter(|&it| it >= 2));
    Ok(match policy {
        "all" => Pick::All,
        "naive_max" => Pick::Maximum,
        "median_exceeds_threshold" => Pick::Threshold(field(parameters, "threshold", "a number", Value::as_f64)?),
        "increasing_median" => {
            Pick::RisingMedian(optional(parameters, "threshold", "a number", Value::as_f64)?.unwrap_or(0.0))
        }
        "kolmogorov_smirnov" => Pick::KolmogorovSmirnov(Pick::SIGNIFICANCE),
        "random" => Pick::Random(field(parameters, "n_samples", "a whole number", whole)?),
        "ruptures_binary_segmentation" => change_point(parameters, None)?,
        "ruptures_window_based" => change_point(parameters, Some(width()?))?,
        other => {
            let known = "all, naive_max, median_exceeds_threshold, increasing_median, kolmogorov_smirnov, random, \
                         ruptures_binary_segmentation and ruptures_window_based";
            return Err(lacking("anomaly detection policy", other, known));
        }
    })
}

fn change_point(parameters: &Value, window: Option<usize>) -> Result<Pick, String> {
    let count = field(parameters, "n_change_points", r#""unknown" or a whole number"#, |value| {
        if value == "unknown" { Some(None) } else { whole(value).map(Some) }
    })?;
    match name(parameters, "model")? {
        "l2" if count.is_none() && (parameters["penalty"] != true || parameters["epsilon"] == true) => {
            Err(r#"racetrace lacks the stopping rule "epsilon"; set "penalty" to true and "epsilon" to false"#
                .to_owned())
        }
        "l2" => Ok(Pick::ChangePoint { window, count }),
        other => Err(lacking("change-point model", other, "l2")),
    }
}

/// Reads a list of `{"name": ..., "params": {...}}`.
fn entries<T>(file: &Value, list: &str, read: fn(&str, &Value) -> Result<T, String>) -> Result<Vec<T>, String> {
    let entries = field(file, list, "a list with an entry", |value| value.as_array().filter(|it| !it.is_empty()))?;
    entries.iter().map(|entry| read(name(entry, "name")?, &entry["params"])).collect()
}

fn name<'a>(object: &'a Value, key: &str) -> Result<&'a str, String> {
    field(object, key, "a name", Value::as_str)
}

fn field<'a, T>(object: &'a Value, key: &str, what: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<T, String> {
    optional(object, key, what, read)?.ok_or_else(|| format!("{key:?} is missing"))
}

fn optional<'a, T>(
    object: &'a Value,
    key: &str,
    what: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let wrong = |value: &Value| format!("{key:?} must be {what}, but is {:.60}", value.to_string());
    object.get(key).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
}

/// 5.0 will do for 5.
fn whole(value: &Value) -> Option<usize> {
    value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
}

fn lacking(kind: &str, name: &str, known: &str) -> String {
    format!("racetrace lacks the {kind} {}; it has {known}", quoted(name))
}

#[cfg(test)]
mod tests;
