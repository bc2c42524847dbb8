//! The findings in SARIF 2.1.0, from which a code host annotates the lines of a pull request.

use super::defects::DefectText;
use super::gate::Gate;
use super::{causes, wording};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use racetrace_analyzer::compare::sources::Effect;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::symbols::Place;
use serde_json::{Value, json};
use std::path::{Component, Path, PathBuf};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

struct SarifResult<'a> {
    rule: String,
    level: &'static str,
    sentences: Vec<String>,
    /// Each call, with its stack. The one to blame comes first.
    calls: Vec<(&'a str, &'a [Place])>,
    is_allowed: bool,
}

/// Files beneath `root` get paths relative to it.
pub fn of(analysis: &Analysis, gate: &Gate, root: &Path) -> Value {
    let defects = analysis.defects.iter().filter(|it| !it.is_withdrawn()).map(|group| {
        let words = DefectText::of(analysis, group, false);
        let calls = group.variants.iter().flat_map(|it| &it.defect.calls).unique_by(|it| &it.stack[0]);
        SarifResult {
            rule: group.kind().to_string(),
            level: if group.is_error() { "error" } else { "warning" },
            sentences: [words.sentence].into_iter().chain(words.details).chain(words.cure.map(str::to_owned)).collect(),
            calls: calls.map(|it| (it.call.as_str(), &it.stack[..])).collect(),
            is_allowed: gate.allows_defect(group),
        }
    });
    let sources = analysis.sources.iter().map(|source| {
        let account = source.confirmation.iter().flat_map(|it| it.account.clone());
        let sentences = [wording::evidence(source), wording::example(analysis, source)].into_iter().chain(account);
        SarifResult {
            rule: source.kind.to_string(),
            level: match source.confirmation.as_ref().map(|it| it.effect) {
                None => "warning",
                Some(Effect::NoneSeen) => "note",
                Some(Effect::Fails | Effect::ChangesOutput | Effect::ChangesData) => "error",
            },
            sentences: sentences.chain([wording::cure(source).to_owned()]).collect(),
            calls: vec![(
                &source.call,
                source.stacks.first().map_or(std::slice::from_ref(&source.place), Vec::as_slice),
            )],
            is_allowed: gate.allows(source),
        }
    });
    let found = causes::explained(analysis).flat_map(|(_, it)| it.causes.iter().map(move |cause| (it, cause)));
    let causes = found.map(|(explanation, cause)| {
        let words = causes::CauseText::of(analysis, explanation, cause);
        SarifResult {
            rule: format!("cause/{}", cause.kind),
            level: "error",
            sentences: vec![
                format!("Results differ between runs. Cause: {}.", words.title),
                words.account,
                words.cure.to_owned(),
            ],
            calls: vec![(&cause.call, &cause.stack)],
            is_allowed: gate.passes_through_allowed(&cause.stack),
        }
    });
    let results = defects.chain(sources).chain(causes).collect_vec();
    let rules = results.iter().map(|it| &it.rule).unique().map(|id| json!({ "id": id })).collect_vec();
    let driver = json!({ "name": "racetrace", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let results = results.iter().map(|it| it.json(root)).collect_vec();
    json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": driver }, "results": results }] })
}

impl SarifResult<'_> {
    fn json(&self, root: &Path) -> Value {
        let mut locations =
            self.calls.iter().filter_map(|&(call, stack)| location(call, stack, root)).unique_by(Value::to_string);
        // In a message, brackets make a link and braces a placeholder.
        let text = self.sentences.join("\n").replace('[', "\\[").replace(']', "\\]");
        json!({
            "ruleId": self.rule,
            "level": self.level,
            "message": { "text": text },
            "locations": locations.next().as_slice(),
            "relatedLocations": locations.collect_vec(),
            "suppressions": self.is_allowed.then(|| json!({ "kind": "external", "justification": "--allow" })).as_slice(),
        })
    }
}

/// The innermost line beneath `root`, or else the innermost of all.
fn location(call: &str, stack: &[Place], root: &Path) -> Option<Value> {
    let lines = stack.iter().filter_map(|place| Some((normal(Path::new(place.file.as_ref()?)), place.line?)));
    let (file, line) = lines.clone().find(|(file, _)| file.starts_with(root)).or_else(|| lines.clone().next())?;
    let path = file.strip_prefix(root).unwrap_or(&file);
    let uri = format!(
        "{}{}",
        if path.is_absolute() { "file://" } else { "" },
        utf8_percent_encode(&path.to_string_lossy(), RESERVED)
    );
    let place = json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": line.max(1) } });
    Some(json!({ "physicalLocation": place, "message": { "text": call } }))
}

/// A compiler that ran in a build folder leaves `..` in its paths.
fn normal(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, part| {
        if part != Component::ParentDir || !normal.pop() {
            normal.push(part);
        }
        normal
    })
}
