//! The text that `racetrace timing` prints: findings first, then tables.

use super::table::{Cell, Table};
use super::tables::TableKind;
use super::{findings, heavy_branches, notes, setting_name};
use crate::view::places;
use crate::view::text::{self, counted, percent};
use clap::ValueEnum;
use racetrace_analyzer::timing::{RunTiming, SettingTiming, Time, Timing};
use racetrace_trace::JobId;
use std::cmp::Reverse;
use std::slice;

const WIDTH: usize = 110;
const MOST_FINDINGS: usize = 6;
/// For each of several settings.
const FEW_FINDINGS: usize = 3;
const MOST_ROWS: usize = 8;
const MOST_SITES: usize = 5;
/// In a table that is not shown in full.
const LONGEST_NAME: usize = 60;
const MOST_FUNCTIONS: usize = 16;
/// Of the time in MPI, for a branch of the call tree to be shown.
const HEAVY: f64 = 0.1;
const MOST_NOTED_RUNS: usize = 3;

pub fn of(timing: &Timing) -> String {
    let mut sections = Vec::new();
    for series in timing.scaling.iter().filter(|series| series.adds_workers()) {
        let job = if timing.settings.iter().any(|it| it.job > JobId(0)) {
            format!("Job {}: ", series.job)
        } else {
            String::new()
        };
        let setting = &timing.settings[series.points[0].setting];
        sections.push(wrapped("", &(job + &findings::on_scaling(series))));
        sections.push(shown(
            &TableKind::Scaling.table(timing.typical(setting), setting, slice::from_ref(series)),
            usize::MAX,
        ));
    }
    let is_alone = timing.settings.len() == 1;
    for (position, setting) in timing.settings.iter().enumerate() {
        let (run, mut section) = (timing.typical(setting), heading(timing, position));
        for finding in findings::of(timing, setting).iter().take(if is_alone { MOST_FINDINGS } else { FEW_FINDINGS }) {
            section += &wrapped("- ", &finding.text);
            section.extend(finding.advice.iter().map(|advice| wrapped("  ", advice)));
        }
        if run.recorded_ranks() > 1 {
            section += &wrapped("- ", &efficiency(run));
            section.extend(clocks(run).map(|clocks| wrapped("- ", &clocks)));
        }
        sections.push(section + &noted(timing, setting));
        if is_alone {
            let mut ranks = TableKind::Ranks.table(run, setting, &[]);
            if ranks.rows.len() > MOST_ROWS {
                keep_extremes(&mut ranks);
            }
            let table = |kind: TableKind| kind.table(run, setting, &[]);
            let tables =
                [(ranks, MOST_ROWS), (table(TableKind::Regions), MOST_ROWS), (table(TableKind::Sites), MOST_SITES)];
            sections.extend(tables.iter().filter(|(it, _)| !it.rows.is_empty()).map(|(it, most)| shown(it, *most)));
            // A tree of one function says no more than the sites.
            if run.tree.iter().any(|it| it.depth > 1) {
                sections.push(shown(&heavy_branches(run, HEAVY), MOST_FUNCTIONS));
            }
        }
    }
    let names: Vec<_> = TableKind::value_variants().iter().filter_map(TableKind::to_possible_value).collect();
    let names: Vec<&str> = names.iter().map(|name| name.get_name()).collect();
    sections.push(wrapped("", &format!("More with --show or --csv: {}.", names.join(", "))));
    sections.join("\n")
}

pub fn in_full(timing: &Timing, kinds: &[TableKind]) -> String {
    let mut sections = Vec::new();
    for (position, setting) in timing.settings.iter().enumerate() {
        let is_last = position + 1 == timing.settings.len();
        if kinds.iter().any(|&kind| kind != TableKind::Scaling) {
            sections.push(heading(timing, position) + &noted(timing, setting));
        }
        let tables = kinds.iter().filter(|&&kind| kind != TableKind::Scaling || is_last);
        sections.extend(
            tables.map(|kind| shown(&kind.table(timing.typical(setting), setting, &timing.scaling), usize::MAX)),
        );
    }
    sections.join("\n")
}

pub fn heading(timing: &Timing, position: usize) -> String {
    let (setting, name) = (&timing.settings[position], setting_name(timing, position));
    let (run, compared) = (timing.typical(setting), setting.compared_runs.len());
    let name = if name.is_empty() { name } else { format!("{name}: ") };
    let [min, max] = [setting.elapsed.min, setting.elapsed.max].map(Time::from_seconds);
    match compared {
        1 => format!("{name}{}\n", run.name),
        _ => format!("{name}{}, the median of {} that take from {min} to {max}\n", run.name, counted(compared, "run")),
    }
}

pub fn efficiency(run: &RunTiming) -> String {
    let efficiency = run.efficiency;
    let [parallel, balance, communication] =
        [efficiency.parallel, efficiency.load_balance, efficiency.communication].map(percent);
    format!(
        "Parallel efficiency {parallel}: load balance {balance}, communication efficiency {communication}. Start-up skew {}.",
        run.startup_skew
    )
}

/// Nothing if all ranks read one clock.
pub fn clocks(run: &RunTiming) -> Option<String> {
    let clocks = || run.ranks.iter().filter(|rank| rank.recorded).map(|rank| rank.clock);
    let offset = Time::from_seconds(clocks().map(|clock| clock.offset.abs()).fold(0.0, f64::max));
    let drift = Time::from_seconds(clocks().map(|clock| clock.drift.abs()).fold(0.0, f64::max));
    let uncertainty = clocks().try_fold(Time(0), |most, clock| Some(most.max(clock.uncertainty?)));
    let drift = if drift.0 > 0 { format!(" and drift by up to {drift} a second") } else { String::new() };
    let accuracy = uncertainty.map_or("as far as messages tell".to_owned(), |time| format!("to within {time}"));
    (offset.0 > 0 || uncertainty != Some(Time(0)))
        .then(|| format!("The clocks are up to {offset} from rank 0's{drift}. They are corrected {accuracy}."))
}

pub fn notes(timing: &Timing, setting: &SettingTiming) -> Vec<String> {
    let mut notes = notes::of(timing.typical(setting));
    let busiest = timing.typical(setting).sites.iter().take(MOST_SITES);
    notes.extend(places::advice(busiest.map(|site| &site.callers[0].stack)));
    let left_out = setting.runs.iter().filter(|run| setting.compared_runs.binary_search(run).is_err());
    let left_out: Vec<&RunTiming> = left_out.map(|&run| &timing.runs[run]).collect();
    for run in left_out.iter().take(MOST_NOTED_RUNS) {
        notes.push(format!("{} is left out. {}", run.name, notes::of(run).first().map_or("", String::as_str)));
    }
    if left_out.len() > MOST_NOTED_RUNS {
        notes.push(format!("{} are left out in all.", counted(left_out.len(), "incomplete run")));
    }
    notes
}

fn noted(timing: &Timing, setting: &SettingTiming) -> String {
    notes(timing, setting).iter().map(|note| wrapped("Note: ", note)).collect()
}

/// Moves the ranks with the most compute and those with the least to the top.
fn keep_extremes(ranks: &mut Table) {
    let compute = ranks.columns.iter().position(|&name| name == "compute").expect("it is a table of times");
    ranks.rows.sort_by_key(|row| if let Cell::Time(time) = row[compute] { Reverse(time) } else { Reverse(Time(0)) });
    ranks.rows[MOST_ROWS / 2..].rotate_right(MOST_ROWS / 2);
    ranks.title = "The ranks with the most compute, and those with the least";
}

fn shown(table: &Table, most: usize) -> String {
    if table.rows.is_empty() {
        return format!("{}: none.\n", table.title);
    }
    let left_out = table.rows.len().saturating_sub(most);
    let more = if left_out > 0 { format!("  and {} more\n", text::grouped(left_out as u64)) } else { String::new() };
    let mut rows = table.for_people(most);
    for name in rows.iter_mut().map(|row| &mut row[0]).filter(|_| most < usize::MAX) {
        if let Some((cut, _)) = name.char_indices().nth(LONGEST_NAME) {
            name.replace_range(cut.., "…");
        }
    }
    format!("{}\n{}{more}", table.title, text::table(&rows))
}

fn wrapped(lead: &str, sentences: &str) -> String {
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(lead).subsequent_indent(&indent).break_words(false);
    textwrap::fill(sentences, options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}
