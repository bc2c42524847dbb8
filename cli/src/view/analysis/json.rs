//! The document that `analyze --json` prints. Scripts rely on it: add fields, and change none.

use super::allowances::Allowances;
use super::slice_json::{SlicesJson, active_stack};
use super::{causes, defects, headline, notes, outputs, payloads, source_wording, wording};
use itertools::Itertools;
use racetrace_analyzer::compare::kernel::Distance;
use racetrace_analyzer::compare::sources::{Caller, Confirmation, Effect, Hazard, Source};
use racetrace_analyzer::detect::hangs::{Blocked, Hang, Stop, Unreceived};
use racetrace_analyzer::detect::races::{Contrast, Kind};
use racetrace_analyzer::detect::termination::{FailureKind, Termination};
use racetrace_analyzer::pipeline::{Analysis, DefectGroup, RunSummary, Setting, Verdict};
use racetrace_analyzer::store::Exit;
use racetrace_analyzer::symbols::Place;
use racetrace_trace::Rank;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct AnalysisJson<'a> {
    schema: u32,
    verdict: Verdict,
    settings: Vec<Value>,
    runs: Vec<RunJson>,
    distances: Vec<Vec<Option<f64>>>,
    normalised_distances: Vec<Vec<Option<f64>>>,
    slices: SlicesJson<'a>,
    errors: Vec<Value>,
    warnings: Vec<Value>,
    withdrawn: Vec<Value>,
    sources: Vec<SourceJson>,
    causes: Vec<Value>,
}

#[derive(Serialize)]
struct RunJson {
    name: String,
    setting: usize,
    pattern: usize,
    ranks: usize,
    complete: bool,
    exit: Exit,
    ending: Value,
    faults: Vec<String>,
    messages: usize,
    unmatched_sends: usize,
    unmatched_receives: usize,
    fingerprint: String,
    blocked: Vec<Value>,
    cycle: Vec<Rank>,
    unreceived: Vec<Value>,
}

#[derive(Serialize)]
pub struct SourceJson {
    kind: Kind,
    call: String,
    #[serde(flatten)]
    all: CallerJson,
    callers: Vec<CallerJson>,
}

/// One caller, or all of a source's together.
#[derive(Serialize)]
struct CallerJson {
    #[serde(flatten)]
    place: Place,
    observed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    allowed: Option<bool>,
    races: u64,
    ranks: Vec<Rank>,
    rivals_differ_in: Vec<&'static str>,
    hazards: Vec<Hazard>,
    example: String,
    stacks: Vec<Vec<Place>>,
    effect: Option<Effect>,
    alternatives: Option<u32>,
    account: Option<String>,
    witness: Option<String>,
}

impl<'a> AnalysisJson<'a> {
    pub fn of(analysis: &'a Analysis, allowed: &Allowances) -> Self {
        let runs = 0..analysis.runs.len();
        let matrix = |value: fn(Distance) -> f64| {
            runs.clone().map(|a| runs.clone().map(|b| analysis.distance(a, b).map(value)).collect()).collect()
        };
        let defects = |is_wanted: fn(&DefectGroup) -> bool| {
            let groups = analysis.defects.iter().filter(|group| is_wanted(group));
            groups.map(|group| defects::json(analysis, group, Some(allowed.defect(group)))).collect()
        };
        Self {
            errors: defects(DefectGroup::is_error),
            warnings: defects(|group| group.kind().is_warning()),
            withdrawn: defects(DefectGroup::is_withdrawn),
            schema: 1,
            verdict: analysis.verdict,
            settings: analysis.settings.iter().map(|it| setting(analysis, it)).collect(),
            runs: analysis.runs.iter().map(run).collect(),
            distances: matrix(|distance| distance.raw),
            normalised_distances: matrix(|distance| distance.normalised),
            slices: SlicesJson(analysis),
            causes: causes::json(analysis, |setting| setting),
            sources: analysis.sources.iter().map(|source| SourceJson::of(analysis, source, Some(allowed))).collect(),
        }
    }
}

impl SourceJson {
    pub fn of(analysis: &Analysis, source: &Source, allowed: Option<&Allowances>) -> Self {
        let json = |place: &Place, callers: &[Caller], finding: Option<&Confirmation>| CallerJson {
            place: place.clone(),
            observed: callers.iter().any(Caller::is_observed),
            allowed: allowed.map(|allowed| callers.iter().all(|it| allowed.caller(it))),
            races: callers.iter().map(|it| it.races).sum(),
            ranks: callers.iter().flat_map(|it| &it.ranks).copied().sorted().dedup().collect(),
            rivals_differ_in: callers
                .iter()
                .map(|it| it.contrast)
                .fold(Contrast::default(), Contrast::or)
                .names()
                .collect(),
            hazards: callers.iter().flat_map(Caller::hazards).sorted().dedup().collect(),
            example: source_wording::example(analysis, &callers[0]),
            stacks: callers.iter().flat_map(|it| &it.stacks).map(|path| path.all().to_vec()).collect(),
            effect: finding.map(|finding| finding.effect),
            alternatives: finding.map(|finding| finding.alternatives),
            account: finding.map(|finding| finding.account.join(" ")),
            witness: finding.and_then(|finding| Some(finding.witness.as_ref()?.display().to_string())),
        };
        let caller = |it: &Caller| json(&it.place, std::slice::from_ref(it), it.confirmation.as_ref());
        Self {
            kind: source.kind,
            call: source.call.clone(),
            all: json(&source.place, &source.callers, source.confirmation().as_ref()),
            callers: source.callers.iter().map(caller).collect(),
        }
    }
}

fn setting(analysis: &Analysis, setting: &Setting) -> Value {
    let notes = notes::on_setting(setting);
    json!({
        "parameters": setting.parameters,
        "command": setting.command,
        "runs": setting.runs.iter().map(|&run| &analysis.runs[run].name).collect::<Vec<_>>(),
        "label": wording::setting_name(analysis, setting),
        "verdict": setting.verdict,
        "differs_in": setting.differs_in,
        "patterns": setting.is_compared().then_some(setting.patterns),
        "output": outputs::json(analysis, setting),
        "data": payloads::SettingData::of(analysis, setting).json(analysis),
        "notes": notes.collect::<Vec<_>>(),
        "active_stacks": setting.slices.stacks.iter().map(active_stack).collect::<Vec<_>>(),
    })
}

fn run(run: &RunSummary) -> RunJson {
    let cycle = run.hangs.iter().map(|hang| &hang.cycle).find(|cycle| !cycle.is_empty());
    RunJson {
        name: run.name.clone(),
        setting: run.setting,
        pattern: run.pattern,
        ranks: run.ranks,
        complete: run.complete,
        exit: run.exit,
        ending: ending(run),
        faults: run.faults.clone(),
        messages: run.messages,
        unmatched_sends: run.unmatched_sends,
        unmatched_receives: run.unmatched_receives,
        fingerprint: run.fingerprint.to_string(),
        blocked: of_jobs(run, |hang| hang.blocked.iter().map(blocked).collect()),
        cycle: cycle.into_iter().flatten().copied().collect(),
        unreceived: of_jobs(run, |hang| hang.unreceived.iter().map(unreceived).collect()),
    }
}

fn ending(run: &RunSummary) -> Value {
    let failure = run.termination.failure();
    let (kind, cause) = match &run.termination {
        Termination::Success => ("success", Value::Null),
        Termination::Stalled => ("stalled", Value::Null),
        Termination::CutShort(_) => ("cut-short", Value::Null),
        Termination::Failed(failures) => match &failures[0].kind {
            FailureKind::Signal(signal) => ("signal", json!(signal)),
            FailureKind::MpiError(class) => ("mpi-error", json!(class)),
            FailureKind::Abort(code) => ("abort", json!(code)),
            FailureKind::Exit(status) => ("exit", json!(status)),
            FailureKind::Deadlock => ("deadlock", Value::Null),
        },
    };
    let at = failure.and_then(|failure| failure.at.as_ref()).map(stop);
    json!({ "kind": kind, "cause": cause, "at": at, "account": headline::ending(run) })
}

/// The objects of each job that was cut short, with the number of that job.
fn of_jobs(run: &RunSummary, objects: fn(&Hang) -> Vec<Value>) -> Vec<Value> {
    let of_job = |hang: &Hang| {
        let mut own = objects(hang);
        own.iter_mut().for_each(|object| object["job"] = hang.job.0.into());
        own
    };
    run.hangs.iter().flat_map(of_job).collect()
}

fn stop(stop: &Stop) -> Value {
    let mut value = json!(stop.stack.own());
    (value["rank"], value["call"], value["stack"]) = (json!(stop.rank), json!(stop.call), json!(stop.stack.all()));
    value
}

fn blocked(blocked: &Blocked) -> Value {
    let mut value = stop(&blocked.at);
    value["waits_for"] = blocked.waits_for.iter().map(|rank| rank.0).collect();
    value
}

fn unreceived(message: &Unreceived) -> Value {
    let mut value = stop(&message.sent);
    (value["to"], value["tag"], value["bytes"]) = (message.to.0.into(), message.tag.0.into(), message.bytes.into());
    value["near_miss"] = message.near_miss.as_ref().map_or(Value::Null, |(receive, what)| {
        let mut value = stop(receive);
        value["differs_in"] = what.to_string().into();
        value
    });
    value
}
