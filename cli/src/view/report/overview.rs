//! The top of the page, and the list of runs at its foot.

use super::answer::Answer;
use super::parts::{HtmlTable, shell_words, shortened};
use crate::view::analysis::allowances::Allowances;
use crate::view::analysis::{headline, summary, wording};
use crate::view::text::{counted, grouped};
use askama::Template;
use racetrace_analyzer::pipeline::{Analysis, Aspect, RunSummary, Setting, Verdict};
use std::collections::BTreeSet;
use std::path::Path;

const MOST_RUNS: usize = 500;

#[derive(Template)]
#[template(path = "overview.html")]
pub struct Overview<'a> {
    pub folder: String,
    pub analysis: &'a Analysis,
    answer: Option<Answer>,
    /// That of the setting which the verdict rests on.
    command: String,
    other_commands: Option<String>,
    /// A number and what it counts.
    facts: Vec<(String, String)>,
    alarm: Option<String>,
    notes: BTreeSet<String>,
}

impl<'a> Overview<'a> {
    pub fn of(folder: &Path, analysis: &'a Analysis, allowed: &Allowances) -> Self {
        let span = |values: Vec<usize>, noun: &str| {
            let [least, most] = [values.iter().min(), values.iter().max()].map(|it| *it.unwrap_or(&0) as u64);
            let number = if least == most { grouped(most) } else { format!("{}–{}", grouped(least), grouped(most)) };
            (number, noun.replace("(s)", if most == 1 { "" } else { "s" }))
        };
        let of_runs = |count: fn(&RunSummary) -> usize| analysis.runs.iter().map(count).collect();
        let (settings, patterns) = (analysis.settings.len(), analysis.settings.iter().map(|it| it.patterns).collect());
        let facts = [
            Some(span(vec![analysis.runs.len()], "run(s)")),
            (settings > 1).then(|| span(vec![settings], "setting(s)")),
            Some(span(of_runs(|run| run.ranks), "rank(s)")),
            Some(span(of_runs(|run| run.messages), "message(s) per run")),
            Some(span(patterns, if settings > 1 { "pattern(s) per setting" } else { "pattern(s)" })),
            Some(span(vec![analysis.sources.len()], "source(s)")),
        ];
        let commands: BTreeSet<_> = analysis.settings.iter().map(|setting| &setting.command).collect();
        Self {
            folder: folder.display().to_string(),
            analysis,
            answer: Answer::of(analysis, allowed),
            command: shortened(&shell_words(worst_setting(analysis).command.iter().map(String::as_str))),
            other_commands: (commands.len() > 1).then(|| counted(commands.len() - 1, "other command")),
            facts: facts.into_iter().flatten().collect(),
            alarm: alarm(analysis),
            notes: summary::notes(analysis),
        }
    }

    fn has_failures(&self) -> bool {
        self.analysis.runs.iter().any(headline::went_wrong)
    }

    /// The class that colours the badge. It is green only if every run ended well.
    fn tone(&self) -> &'static str {
        match self.analysis.verdict {
            _ if self.has_failures() => "failed",
            Verdict::Deterministic if self.alarm.is_some() => "incomplete",
            verdict => verdict.name(),
        }
    }

    fn meaning(&self) -> &'static str {
        let patterns_differ = self.analysis.settings.iter().any(|it| it.differs_in.contains(&Aspect::Pattern));
        let mut aspects = self.analysis.settings.iter().flat_map(|it| &it.differs_in);
        match self.analysis.verdict {
            Verdict::NonDeterministic if aspects.any(|it| matches!(it, Aspect::Output | Aspect::Result)) => {
                "The same command did not give the same results each time. Timings and dates are not counted."
            }
            Verdict::NonDeterministic if !patterns_differ => {
                "The same command did not end in the same way each time, although its messages agree as far as each \
                 run got."
            }
            Verdict::Inconclusive if self.has_failures() => {
                "Mend the failure first. Until runs succeed, they cannot show whether the program is deterministic."
            }
            Verdict::NonDeterministic => {
                "The same command did not send and receive the same messages in the same order each time. \
                 Whatever the program computes from that order can change from run to run."
            }
            Verdict::Latent => {
                "Only timing kept the order of messages the same. \
                 Another machine, another MPI library or a busy network can change it."
            }
            Verdict::Inconclusive => "The runs do not prove the program deterministic. The notes below say why.",
            Verdict::Deterministic => {
                "With this input and this number of ranks, the order of messages does not depend on timing."
            }
        }
    }
}

fn worst_setting(analysis: &Analysis) -> &Setting {
    let gravity = |it: &&Setting| {
        let has_failed = it.runs.iter().any(|&run| headline::went_wrong(&analysis.runs[run]));
        // The bits of a distance are in its order, since it is not negative.
        (has_failed, it.verdict, it.largest_distance().to_bits())
    };
    analysis.settings.iter().rev().max_by_key(gravity).expect("there is a setting")
}

/// A run that was cut short matters even where the verdict is mild. The headline has those that failed.
fn alarm(analysis: &Analysis) -> Option<String> {
    let (run, ending) = headline::troubled(analysis).into_iter().next()?;
    Some(if headline::went_wrong(run) { "Not every run ended well.".to_owned() } else { format!("{ending}.") })
}

pub fn runs(analysis: &Analysis) -> HtmlTable {
    let heading = ["run", "setting", "pattern", "ranks", "events", "messages", "fingerprint", "ending"];
    let row = |run: &RunSummary| {
        vec![
            run.name.clone(),
            wording::setting_name(analysis, &analysis.settings[run.setting]),
            (run.pattern + 1).to_string(),
            grouped(run.ranks as u64),
            grouped(run.vertices as u64),
            grouped(run.messages as u64),
            format!("#{}", run.fingerprint),
            headline::ending(run).unwrap_or_else(|| "complete".to_owned()),
        ]
    };
    let rows = [heading.map(String::from).to_vec()].into_iter().chain(analysis.runs.iter().take(MOST_RUNS).map(row));
    HtmlTable::new("Each run", rows.collect(), analysis.runs.len())
}
