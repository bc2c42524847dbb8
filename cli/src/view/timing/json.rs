//! The document that `timing --json` prints. Scripts rely on it: add fields, and change none.

use super::{findings, names, notes};
use racetrace_analyzer::timing::{CodeSection, RunTiming, Timing};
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
    let run = |figures| Annotated { figures, words: on_run(figures) };
    TimingJson {
        schema: 1,
        settings: timing.settings.iter().map(setting).collect(),
        scaling: timing.scaling.iter().map(series).collect(),
        runs: timing.runs.iter().map(run).collect(),
    }
}

fn on_run(run: &RunTiming) -> Value {
    let [blame, path] = [&run.blame, &run.critical_path].map(|shares| described(shares, |it| &it.code));
    json!({ "blame": blame, "critical_path": path, "noise": described(&run.noise, |it| &it.code), "notes": notes::of(run) })
}

fn described<T: Serialize>(rows: &[T], code: fn(&T) -> &CodeSection) -> Value {
    let mut all = json!(rows);
    rows.iter().enumerate().for_each(|(at, row)| all[at]["code"]["description"] = names::of_code(code(row)).into());
    all
}
