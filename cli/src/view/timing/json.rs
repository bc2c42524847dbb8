//! The document that `timing --json` prints. Scripts rely on it: add fields, and change none.

use super::{findings, notes};
use racetrace_analyzer::timing::Timing;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct TimingJson<S, C, R> {
    schema: u32,
    settings: Vec<S>,
    scaling: Vec<C>,
    runs: Vec<R>,
}

/// One object with the fields of both.
#[derive(Serialize)]
struct Annotated<T> {
    #[serde(flatten)]
    figures: T,
    #[serde(flatten)]
    words: Value,
}

pub fn of(timing: &Timing) -> impl Serialize {
    let setting = |figures| Annotated { figures, words: json!({ "findings": findings::of(timing, figures) }) };
    let series = |figures| Annotated { figures, words: json!({ "finding": findings::on_scaling(figures) }) };
    let run = |figures| Annotated { figures, words: json!({ "notes": notes::of(figures) }) };
    TimingJson {
        schema: 1,
        settings: timing.settings.iter().map(setting).collect(),
        scaling: timing.scaling.iter().map(series).collect(),
        runs: timing.runs.iter().map(run).collect(),
    }
}
