//! What was not compared, or only in part.

use super::{SIDES, conditions, outputs, results};
use crate::view::text::counted;
use racetrace_analyzer::pipeline::diff::{DataDoubt, DataFinding, Diff, LEAST_TIMED_RUNS, SettingDiff, Untimed};

/// Why a diff that finds no change proves little.
pub fn all_gaps(diff: &Diff) -> Vec<String> {
    diff.settings.iter().flat_map(gaps).chain(unpaired(diff)).collect()
}

pub fn unpaired(diff: &Diff) -> Vec<String> {
    let sides = SIDES.into_iter().zip(&diff.unpaired);
    let settings = sides.flat_map(|(side, all)| all.iter().map(move |it| (side, conditions::name(it))));
    settings.map(|(side, name)| format!("Only {side} has the setting \"{name}\", so it was not compared.")).collect()
}

/// The gaps, and then the lesser limits.
pub fn of(setting: &SettingDiff) -> Vec<String> {
    let complete = setting.complete_runs();
    let left_out = (0..2).filter(|&side| complete[side] > 0).filter_map(|side| {
        let first = setting.runs[side].iter().find(|run| !run.complete)?;
        let runs = counted(setting.runs[side].len() - complete[side], "incomplete run");
        Some(format!("The figures leave out {runs} of {}: {}.", SIDES[side], results::ending_of(first)))
    });
    let has_changed = !setting.changes.is_empty()
        || matches!(setting.data, DataFinding::Differs { .. })
        || setting.output.sure().next().is_some();
    let one_run = (has_changed && complete[0] == 1).then(|| {
        let races = if setting.has_races { ", and it has races" } else { "" };
        format!("A has one complete run{races}. Record more to tell a change from what varies anyway.")
    });
    let varying = (setting.varying_sites > 0).then(|| {
        let sites = counted(setting.varying_sites, "call site");
        format!("A's own runs differ at {sites}. There, only a change far beyond their spread counts.")
    });
    let data = match setting.data {
        DataFinding::NotCompared([a, b]) if a != b && !complete.contains(&0) => {
            Some(format!("Data were not compared: {} was recorded without --payloads.", SIDES[usize::from(a)]))
        }
        _ => None,
    };
    let times = setting.times.as_ref().err().map(|why| match why {
        Untimed::FewRuns => {
            format!("Times were not compared: that takes {LEAST_TIMED_RUNS} complete runs on each side.")
        }
        Untimed::OtherOptions => "Times were not compared: the sides were recorded with other options.".to_owned(),
    });
    let limits = [one_run, varying, outputs::omission(setting), data, times];
    gaps(setting).into_iter().chain(left_out).chain(limits.into_iter().flatten()).collect()
}

fn gaps(setting: &SettingDiff) -> Vec<String> {
    let complete = setting.complete_runs();
    let incomplete = (0..2).filter(|&side| complete[side] == 0).map(|side| {
        let shown = match complete[1 - side] {
            0 => "Calls were not compared",
            _ => ["Only removed calls can be shown", "Only added calls can be shown"][side],
        };
        format!("No run of {} is complete: {}. {shown}.", SIDES[side], results::ending_of(&setting.runs[side][0]))
    });
    let [before, after] = setting.conditions.each_ref().map(conditions::ranks);
    let ranks = (before != after && !complete.contains(&0)).then(|| {
        format!(
            "A has {before} and B has {after}. The calls that are made, and the number of collectives of all ranks, \
             were compared. Other counts, bytes, partners and data were not."
        )
    });
    let data = matches!(setting.data, DataFinding::Differs { doubt: Some(DataDoubt::Luck), .. })
        .then(|| "The data differ, but perhaps by luck. More runs on each side would tell.".to_owned());
    let calls = (setting.changes.iter().any(|change| change.may_be_luck && !change.is_allowed))
        .then(|| "Some calls differ a little, but perhaps by luck. More runs on each side would tell.".to_owned());
    incomplete.chain(ranks).chain(calls).chain(data).chain(outputs::gaps(&setting.output)).collect()
}
