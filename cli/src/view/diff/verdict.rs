//! The word and the sentence that answer first: did anything change?

use super::{notes, outputs};
use crate::view::text::{self, counted};
use itertools::Itertools;
use racetrace_analyzer::pipeline::diff::{Diff, Measure, SettingDiff, TimeChange};

/// The respects in which B differs, by their names in JSON. Times are none.
pub fn aspects(setting: &SettingDiff) -> Vec<&'static str> {
    let all = [
        (setting.ending.is_some(), "ending"),
        (setting.changes.iter().any(|change| !change.may_be_luck), "calls"),
        (setting.data.change().is_some(), "data"),
        (setting.output.sure().any(|it| !it.difference.stream.is_result()), "output"),
        (setting.output.sure().any(|it| it.difference.stream.is_result()), "result"),
    ];
    all.into_iter().filter_map(|(has_changed, name)| has_changed.then_some(name)).collect()
}

pub fn word(diff: &Diff) -> &'static str {
    match () {
        () if diff.settings.iter().any(|setting| !aspects(setting).is_empty()) => "changed",
        () if !notes::all_gaps(diff).is_empty() => "inconclusive",
        () => "unchanged",
    }
}

pub fn headline(diff: &Diff) -> String {
    let changed = diff.settings.iter().filter(|setting| !aspects(setting).is_empty()).count();
    let scope = match diff.settings.len() {
        1 => String::new(),
        all if changed == 0 || changed == all => format!(" in the {all} settings"),
        all => format!(" in {changed} of the {all} settings"),
    };
    let respects = diff.settings.iter().flat_map(aspects).map(|it| if it == "result" { "result files" } else { it });
    let judgement = match &respects.unique().collect_vec()[..] {
        [] if diff.settings.iter().any(|setting| !outputs::gaps(&setting.output).is_empty()) => {
            "The output differs, but it is not known whether that is a change.".to_owned()
        }
        [] if word(diff) == "inconclusive" => format!("No change was found{scope}, but not all could be compared."),
        [] => {
            let sites = diff.settings.iter().map(|setting| setting.paired_sites).max().unwrap_or(0);
            format!("B does what A does{scope}, at {}.", counted(sites, "call site"))
        }
        [only] => format!("B differs from A in its {only}{scope}."),
        [others @ .., last] => format!("B differs from A in its {} and {last}{scope}.", others.join(", ")),
    };
    let times = diff.settings.iter().flat_map(|setting| setting.times.iter().flatten());
    let share = |time: &TimeChange| time.growth() / time.seconds[0].median;
    let most = times.filter(|it| it.measure == Measure::Elapsed).map(share).max_by(|a, b| a.abs().total_cmp(&b.abs()));
    let speed = most.map(|share| {
        let up_to = if diff.settings.len() > 1 { "up to " } else { "" };
        format!("It takes {up_to}{} {} time.", text::percent(share.abs()), if share < 0.0 { "less" } else { "more" })
    });
    [judgement].into_iter().chain(speed).join(" ")
}
