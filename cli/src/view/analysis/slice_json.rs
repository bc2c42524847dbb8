//! The `slices` of `analyze --json`. There may be very many, so each is made as it is printed.

use racetrace_analyzer::compare::slices::{ActiveStack, Slice};
use racetrace_analyzer::pipeline::{Analysis, Setting};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// The k-th entry holds the k-th slice of every setting.
pub struct SlicesJson<'a>(pub &'a Analysis);

#[derive(Serialize)]
struct SliceJson<'a> {
    distances: Vec<Vec<Option<f64>>>,
    /// By setting; null for one with fewer slices.
    settings: Vec<Option<&'a Slice>>,
}

impl Serialize for SlicesJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let count = self.0.settings.iter().map(|setting| setting.slices.list.len()).max().unwrap_or(0);
        serializer.collect_seq((0..count).map(|number| SliceJson::of(self.0, number)))
    }
}

impl<'a> SliceJson<'a> {
    fn of(analysis: &'a Analysis, number: usize) -> Self {
        let slice_of = |setting: &'a Setting| setting.slices.list.get(number);
        let mut distances = vec![vec![None; analysis.runs.len()]; analysis.runs.len()];
        for (runs, slice) in analysis.settings.iter().filter_map(|setting| Some((&setting.runs, slice_of(setting)?))) {
            for (a, b) in (0..runs.len()).flat_map(|a| (0..runs.len()).map(move |b| (a, b))) {
                distances[runs[a]][runs[b]] = slice.distance(a, b).map(|distance| distance.raw);
            }
        }
        Self { distances, settings: analysis.settings.iter().map(slice_of).collect() }
    }
}

pub fn active_stack(stack: &ActiveStack) -> Value {
    json!({"call": stack.call, "stack": stack.path.all(), "events": stack.events, "source": stack.source})
}
