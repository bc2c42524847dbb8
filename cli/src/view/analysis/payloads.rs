//! What the hashes of `record --payloads` show, as text and as JSON.

use super::wording;
use crate::view::places;
use crate::view::text::{self, counted};
use itertools::Itertools;
use racetrace_analyzer::compare::payloads::{DataCause, DataFindings, Difference, PayloadCall, Size};
use racetrace_analyzer::pipeline::{Analysis, RunSummary, Setting, SharedOrigin};
use racetrace_analyzer::symbols::CallPath;
use serde_json::{Value, json};

const IN_FULL: usize = 3;
const IN_BRIEF: usize = 8;

/// A run that was held against its setting's reference.
pub struct ComparedRun<'a> {
    position: usize,
    pub runs: [&'a RunSummary; 2],
    pub findings: &'a DataFindings,
}

/// What the runs of one setting show.
pub struct SettingData<'a> {
    /// Those whose data differ come first, and among them those of one pattern, since nothing else shows them.
    compared: Vec<ComparedRun<'a>>,
    pub origins: Vec<SharedOrigin>,
}

impl<'a> SettingData<'a> {
    pub fn of(analysis: &'a Analysis, setting: &Setting) -> Self {
        let compare = |&position: &usize| {
            let (run, payloads) = (&analysis.runs[position], analysis.runs[position].payloads.as_ref()?);
            Some(ComparedRun {
                position,
                runs: [&analysis.runs[payloads.reference?], run],
                findings: &payloads.findings,
            })
        };
        let mut compared: Vec<ComparedRun> = setting.runs.iter().filter_map(compare).collect();
        compared.sort_by_key(|it| (it.findings.origins.is_empty(), !it.has_one_pattern()));
        Self { origins: SharedOrigin::of(compared.iter().map(|it| (it.position, it.findings))), compared }
    }

    pub fn differing(&self) -> impl Iterator<Item = &ComparedRun<'a>> {
        self.compared.iter().filter(|it| !it.findings.origins.is_empty())
    }

    /// In any one run.
    fn most(&self, count: fn(&DataFindings) -> usize) -> usize {
        self.compared.iter().map(|it| count(it.findings)).max().unwrap_or(0)
    }

    fn largest(&self) -> Option<Size> {
        self.compared.iter().map(|it| it.findings.largest).fold(None, Size::larger)
    }

    fn paragraphs(&self, scope: &str, all: bool) -> Vec<Vec<String>> {
        let explained = match self.most(|it| it.explained) {
            0 => None,
            count => Some(format!("timings, process ids or host names ({})", counted(count, "buffer"))),
        };
        let Some(first) = self.differing().next() else {
            let apart = explained.map_or(String::new(), |it| format!(", apart from {it}"));
            return vec![vec![format!(
                "Data{scope}: equal in the {} runs with payloads{apart}.",
                self.compared.len() + 1
            )]];
        };
        let differing = self.differing().count();
        let mut paragraphs = vec![vec![format!(
            "Data{scope}: {differing} of {} differ{} from {}{}. The differences have {}:",
            counted(self.compared.len(), "run"),
            if differing == 1 { "s" } else { "" },
            first.runs[0].name,
            if first.has_one_pattern() { ", although the pattern does not" } else { "" },
            counted(self.origins.len(), "origin"),
        )]];
        let (in_full, in_brief) = if all { (usize::MAX, usize::MAX) } else { (IN_FULL, IN_BRIEF) };
        for (shared, number) in self.origins.iter().sorted_by_key(|it| it.origin.is_allowed).take(in_brief).zip(1..) {
            let (Difference { at, cause, .. }, is_allowed) = (&shared.origin.first, shared.origin.is_allowed);
            let (place, mark) = (places::place(at.stack.own()), if is_allowed { ", allowed" } else { "" });
            let mut lines =
                vec![format!("{number}. {} at {place}{} ({cause}{mark})", at.function, self.parting_caller(at))];
            if number <= in_full && (all || !is_allowed) {
                lines.extend(details(shared, all));
            }
            paragraphs.push(lines);
        }
        let more = format!("Add --all for the details of all {}.", counted(self.origins.len(), "origin"));
        let closing = (self.origins.len() > in_full).then_some(more).into_iter().chain(self.following());
        paragraphs.extend(closing.chain(explained.map(|it| format!("Left out: {it}."))).map(|line| vec![line]));
        paragraphs
    }

    /// What tells the call from other origins at its place, if there are any.
    fn parting_caller(&self, call: &PayloadCall) -> String {
        let paths = self.origins.iter().map(|it| &it.origin.first.at.stack).filter(|it| it.own() == call.stack.own());
        let caller = CallPath::parting_places([&call.stack].into_iter().chain(paths)).swap_remove(0);
        let caller = Some(caller).filter(|&it| it != call.stack.own());
        caller.map_or(String::new(), |caller| format!(", from {caller}"))
    }

    fn following(&self) -> Vec<String> {
        let count @ 1.. = self.most(|it| it.following) else { return Vec::new() };
        let can_allow = self.origins.iter().any(|it| !it.origin.is_allowed && it.origin.first.race.is_none());
        let advice = if can_allow { " To look past an origin, give it to --allow." } else { "" };
        let buffers = counted(count, "more differing buffer");
        let largest = self.largest().map(|it| format!("The largest difference is {}.", size(it)));
        [format!("Up to {buffers} of a run may follow from there.{advice}")].into_iter().chain(largest).collect()
    }

    /// Null unless two of the setting's runs were compared.
    pub fn json(&self, analysis: &Analysis) -> Value {
        if self.compared.is_empty() {
            return Value::Null;
        }
        let origin = |SharedOrigin { origin, runs }: &SharedOrigin| {
            let mut value = difference_json(&origin.first);
            value["callers"] = json!(origin.first.at.stack.callers());
            (value["received"], value["size"]) = (origin.first.received.into(), size_json(origin.first.size));
            (value["ranks"], value["count"]) = (json!(origin.ranks), origin.count.into());
            value["runs"] = runs.iter().sorted().map(|&run| analysis.runs[run].name.as_str()).collect();
            value["allowed"] = origin.is_allowed.into();
            value
        };
        let mut value = json!({});
        if let Some(first) = self.differing().next() {
            value = difference_json(&first.findings.origins[0].first);
            value["runs"] = json!(first.runs.map(|run| &run.name));
            (value["following"], value["largest"]) = (self.most(|it| it.following).into(), size_json(self.largest()));
        }
        (value["differs"], value["explained"]) =
            ((!self.origins.is_empty()).into(), self.most(|it| it.explained).into());
        value["origins"] = self.origins.iter().map(origin).collect();
        value
    }
}

impl ComparedRun<'_> {
    fn has_one_pattern(&self) -> bool {
        self.runs[0].pattern == self.runs[1].pattern
    }
}

pub fn text(analysis: &Analysis, all: bool) -> String {
    paragraphs(analysis, all).into_iter().map(|lines| lines.join("\n   ") + "\n").collect()
}

/// Each is a line and its details.
pub fn paragraphs(analysis: &Analysis, all: bool) -> Vec<Vec<String>> {
    let mut paragraphs = Vec::new();
    for setting in &analysis.settings {
        let scope = match analysis.settings.len() {
            1 => String::new(),
            _ => format!(" with {}", wording::setting_name(analysis, setting)),
        };
        let data = SettingData::of(analysis, setting);
        if !data.compared.is_empty() {
            paragraphs.extend(data.paragraphs(&scope, all));
        } else if setting.runs.len() > 1 && setting.runs.iter().any(|&run| analysis.runs[run].payloads.is_some()) {
            paragraphs.push(vec![format!("Data{scope}: not compared, since that needs two runs with --payloads.")]);
        }
    }
    if let Some(most @ 1..) = analysis.runs.iter().filter_map(|run| Some(run.payloads.as_ref()?.unhashed)).max() {
        let operations = counted(most, "operation");
        paragraphs
            .push(vec![format!("Note: no hash for up to {operations} of a run, such as those on device memory.")]);
    }
    paragraphs
}

/// "rank 1 sends other data with MPI_Send at app.c:9 in main".
pub fn place(Difference { at, received, .. }: &Difference) -> String {
    let verb = if *received { "receives" } else { "sends" };
    format!("rank {} {verb} other data with {} at {}", at.rank, at.function, places::place(at.stack.own()))
}

fn details(SharedOrigin { origin, runs }: &SharedOrigin, all: bool) -> Vec<String> {
    let (first, ranks) = (&origin.first, text::ranks(&Vec::from_iter(origin.ranks.iter().copied())));
    let verb = if first.received { "received" } else { "sent" };
    let lines = [
        Some(format!(
            "Other data are {verb} here by {ranks}, in {}. {}",
            counted(runs.len(), "run"),
            explanation(first)
        )),
        first.size.map(|it| format!("The difference is {}.", size(it))),
    ];
    lines.into_iter().flatten().chain(places::around(&first.at.stack, first.at.stack.own(), all)).collect()
}

pub fn explanation(difference: &Difference) -> String {
    let words = match (difference.cause, &difference.race) {
        (_, Some(PayloadCall { rank, function, stack })) => {
            return format!("It follows a race: rank {rank}'s {function} at {} had different results.", stack.own());
        }
        (DataCause::Computed, _) => "Nothing that was received before accounts for it.",
        (DataCause::Reduction, _) => "All inputs were equal: the reduction combined them in another order or way.",
        (DataCause::Transfer, _) => {
            "Equal data were sent. Look for a buffer that is written while its request is pending."
        }
        (DataCause::Race | DataCause::Unknown, _) => {
            "The cause is unknown, since not all that came before can be compared."
        }
    };
    words.to_owned()
}

/// Follows "the difference is". The estimate is good for one digit.
pub fn size(Size { relative, is_round_off }: Size) -> String {
    match relative {
        f64::INFINITY => "a NaN or an infinity in only one of the runs".to_owned(),
        0.0 => "too small to measure, as between 0 and -0".to_owned(),
        _ if is_round_off => format!("about {relative:.0e} of the numbers' size, which is round-off"),
        0.5.. => "as large as the numbers themselves".to_owned(),
        _ => format!("about {relative:.0e} of the numbers' size, which is more than round-off"),
    }
}

/// An infinite size comes out as null.
pub fn size_json(size: Option<Size>) -> Value {
    json!(size.map(|it| json!({"relative": it.relative, "round_off": it.is_round_off})))
}

fn difference_json(difference: &Difference) -> Value {
    let call = |at: &PayloadCall| {
        let mut value = json!(at.stack.own());
        (value["rank"], value["call"]) = (at.rank.0.into(), at.function.as_str().into());
        value
    };
    json!({"cause": difference.cause, "at": call(&difference.at), "race": difference.race.as_ref().map(call)})
}
