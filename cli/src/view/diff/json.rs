//! The document that `diff --json` prints. Scripts rely on it: add fields, and change none.

use super::{calls, conditions, notes, results, verdict};
use crate::view::analysis::outputs::difference_json;
use crate::view::analysis::payloads;
use racetrace_analyzer::pipeline::diff::{
    Change, ChangeKind, Conditions, DataFinding, Diff, Link, Measure, OutputChange, OutputDiff, Partner, Scope,
    SettingDiff, TimeChange,
};
use racetrace_analyzer::symbols::Place;
use serde_json::{Value, json};
use std::path::Path;

pub fn of(folders: [&Path; 2], diff: &Diff) -> Value {
    // Each finding names its setting by position.
    let of_settings = |findings: &dyn Fn(&SettingDiff) -> Vec<Value>| -> Vec<Value> {
        let numbered = diff.settings.iter().enumerate();
        let all = numbered.flat_map(|(number, it)| findings(it).into_iter().map(move |finding| (number, finding)));
        all.map(|(number, finding)| merged(finding, json!({ "setting": number }))).collect()
    };
    json!({
        "schema": 1,
        "verdict": verdict::word(diff),
        "before": folders[0].to_string_lossy(),
        "after": folders[1].to_string_lossy(),
        "settings": Vec::from_iter(diff.settings.iter().map(setting)),
        "unpaired": {
            "before": Vec::from_iter(diff.unpaired[0].iter().map(side)),
            "after": Vec::from_iter(diff.unpaired[1].iter().map(side)),
        },
        "endings": of_settings(&|it| Vec::from_iter(ending(it))),
        "changes": of_settings(&|it| it.changes.iter().map(change).collect()),
        "data": of_settings(&|it| Vec::from_iter(data(it))),
        "output": of_settings(&|it| it.output.changes.iter().map(|change| output(&it.output, change)).collect()),
        "times": of_settings(&|it| it.times.iter().flatten().map(time).collect()),
    })
}

fn setting(setting: &SettingDiff) -> Value {
    let complete = setting.complete_runs();
    let [before, after] =
        [0, 1].map(|at| merged(side(&setting.conditions[at]), json!({ "complete_runs": complete[at] })));
    let compared = [
        (complete != [0; 2], "calls"),
        (!matches!(setting.data, DataFinding::NotCompared(_)), "data"),
        (setting.output.was_compared(), "output"),
        (setting.output.knows_files == [true; 2], "result"),
        (setting.times.is_ok(), "times"),
    ];
    json!({
        "before": before,
        "after": after,
        "differs_in": verdict::aspects(setting),
        "compared": Vec::from_iter(compared.into_iter().filter_map(|(was, name)| was.then_some(name))),
        "notes": notes::of(setting),
    })
}

fn side(side: &Conditions) -> Value {
    json!({
        "label": conditions::label(side),
        "parameters": side.group.parameters,
        "command": side.group.command,
        "ranks": side.sizes.iter().sum::<u32>(),
        "library": side.library,
        "runs": side.group.runs.len(),
    })
}

fn ending(setting: &SettingDiff) -> Option<Value> {
    let runs = setting.ending?;
    let [before, after] = [0, 1].map(|side| results::ending_of(&setting.runs[side][runs[side]]));
    Some(json!({ "before": before, "after": after }))
}

fn change(change: &Change) -> Value {
    let [before, after] = [0, 1].map(|side| match change.kind {
        ChangeKind::Added | ChangeKind::Removed | ChangeKind::Count => json!(change.calls[side].median.round() as u64),
        ChangeKind::Bytes => json!(change.bytes[side].median.round() as u64),
        ChangeKind::Partners => change.links[side].iter().map(link).collect(),
    });
    let (scope, rank) = match change.scope {
        Scope::AllRanks => ("all-ranks", None),
        Scope::Rank(rank) => ("rank", Some(rank)),
        Scope::EachRank => ("each-rank", None),
    };
    let fields = json!({
        "call": change.call,
        "change": <&str>::from(change.kind),
        "before": before,
        "after": after,
        "scope": scope,
        "rank": rank,
        "ranks": change.ranks,
        "places_before": change.places[0],
        "places_after": change.places[1],
        "callers": change.callers,
        "allowed": change.is_allowed,
        "certain": !change.may_be_luck,
        "account": calls::account(change),
    });
    merged(fields, json!(change.place))
}

fn link(&(rank, partner): &Link) -> Value {
    match partner {
        Partner::To(peer) => json!({ "rank": rank, "to": peer }),
        Partner::From(peer) => json!({ "rank": rank, "from": peer }),
        Partner::FromAny => json!({ "rank": rank, "from": "any" }),
        Partner::Root(root) => json!({ "rank": rank, "root": root }),
        Partner::Group { size, lowest, .. } => json!({ "rank": rank, "group": { "size": size, "lowest": lowest } }),
    }
}

fn data(setting: &SettingDiff) -> Option<Value> {
    let DataFinding::Differs { origin, doubt } = &setting.data else { return None };
    let first = &origin.first;
    let fields = json!({
        "call": first.at.function,
        "rank": first.at.rank,
        "received": first.received,
        "cause": first.cause,
        "certain": doubt.is_none(),
        "size": payloads::size_json(first.size),
        "callers": first.at.stack.callers(),
        "allowed": origin.is_allowed,
        "account": results::data(setting).join(" "),
    });
    Some(merged(fields, json!(first.at.stack.own())))
}

fn output(output: &OutputDiff, change: &OutputChange) -> Value {
    let fields = json!({
        "runs": ([0, 1].map(|side| &output.runs[side][change.runs[side]].name)),
        "certain": change.doubt.is_none(),
        "doubt": change.doubt.map(<&str>::from),
    });
    merged(fields, difference_json(&change.difference))
}

fn time(time: &TimeChange) -> Value {
    let (measure, site) = match &time.measure {
        Measure::Elapsed => ("elapsed", None),
        Measure::Compute => ("compute", None),
        Measure::Mpi => ("mpi", None),
        Measure::Inside(call, place) => ("in-call", Some((call, place))),
        Measure::Before(call, place) => ("before-call", Some((call, place))),
    };
    let (call, place) = site.unzip();
    let fields = json!({ "time": measure, "call": call, "before": time.seconds[0], "after": time.seconds[1] });
    merged(fields, json!(place.unwrap_or(&Place::default())))
}

fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}
