//! The findings in SARIF 2.1.0, from which a code host annotates the lines of a pull request.

use super::allowances::Allowances;
use super::defects::DefectText;
use super::{causes, source_wording};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use racetrace_analyzer::compare::sources::Effect;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::symbols::{CallPath, Place};
use serde_json::{Value, json};
use std::path::{Component, Path, PathBuf};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

struct SarifResult<'a> {
    rule: String,
    level: &'static str,
    sentences: Vec<String>,
    /// Each call, with its stack and the line to show. The one to blame comes first.
    calls: Vec<(&'a str, &'a CallPath, &'a Place)>,
    is_allowed: bool,
}

/// Files beneath `root` get paths relative to it.
pub fn of(analysis: &Analysis, allowed: &Allowances, root: &Path) -> Value {
    let defects = analysis.defects.iter().filter(|it| !it.is_withdrawn()).map(|group| {
        let words = DefectText::of(analysis, group, false);
        let calls = group.variants.iter().flat_map(|it| &it.defect.calls).unique_by(|it| it.stack.own());
        SarifResult {
            rule: group.kind().to_string(),
            level: if group.is_error() { "error" } else { "warning" },
            sentences: [words.sentence].into_iter().chain(words.details).chain(words.cure.map(str::to_owned)).collect(),
            calls: calls.map(|it| (it.call.as_str(), &it.stack, it.stack.own())).collect(),
            is_allowed: allowed.defect(group),
        }
    });
    let callers = analysis.sources.iter().flat_map(|source| source.callers.iter().map(move |it| (source, it)));
    let sources = callers.map(|(source, caller)| {
        let found = caller.confirmation.as_ref().or(source.joint_confirmation.as_ref());
        let opening = [source_wording::evidence(analysis, source, caller), source_wording::example(analysis, caller)];
        let account =
            source_wording::warning(caller).into_iter().chain(found.into_iter().flat_map(|it| it.account.clone()));
        SarifResult {
            rule: source.kind.to_string(),
            level: match found.map(|it| it.effect) {
                None => "warning",
                Some(Effect::NoneSeen) => "note",
                Some(Effect::Fails | Effect::ChangesOutput | Effect::ChangesData) => "error",
            },
            sentences: opening
                .into_iter()
                .chain(account)
                .chain([source_wording::cure(source, caller).into()])
                .collect(),
            calls: [caller.line(), &source.place].map(|line| (&*source.call, &caller.stacks[0], line)).into(),
            is_allowed: allowed.caller(caller),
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
            calls: cause.stack.iter().map(|path| (&*cause.call, path, path.own())).collect(),
            is_allowed: cause.stack.as_ref().is_some_and(|path| allowed.path(path)),
        }
    });
    let results = defects.chain(sources).chain(causes).collect_vec();
    let rules = results.iter().map(|it| &it.rule).unique().map(|id| json!({ "id": id })).collect_vec();
    let driver = json!({ "name": "racetrace", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let results = results.iter().map(|it| it.json(allowed, root)).collect_vec();
    json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": driver }, "results": results }] })
}

impl SarifResult<'_> {
    fn json(&self, allowed: &Allowances, root: &Path) -> Value {
        let mut locations = self
            .calls
            .iter()
            .filter_map(|&(call, path, line)| location(call, path, line, root))
            .unique_by(Value::to_string);
        let reason = allowed.reasons(self.calls.iter().map(|it| it.1)).unwrap_or_else(|| "--allow".to_owned());
        // In a message, brackets make a link and braces a placeholder.
        let text = self.sentences.join("\n").replace('[', "\\[").replace(']', "\\]");
        json!({
            "ruleId": self.rule,
            "level": self.level,
            "message": { "text": text },
            "locations": locations.next().as_slice(),
            "relatedLocations": locations.collect_vec(),
            "suppressions": self.is_allowed.then(|| json!({ "kind": "external", "justification": reason })).as_slice(),
        })
    }
}

/// From `line` outwards, the first line beneath `root`, or else the first of all.
fn location(call: &str, path: &CallPath, line: &Place, root: &Path) -> Option<Value> {
    let lines = path
        .all()
        .iter()
        .skip_while(|&it| it != line)
        .filter_map(|place| Some((normal(Path::new(place.file.as_ref()?)), place.line?)));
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
