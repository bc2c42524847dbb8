//! The slices as text: a strip for the whole run, the slices that stand out, and the calls in them.

use super::wording;
use crate::view::places;
use crate::view::text::{self, counted, figure};
use racetrace_analyzer::compare::slices::{ActiveStack, Slice};
use racetrace_analyzer::median::median;
use racetrace_analyzer::pipeline::{Analysis, Setting};

const MOST_SLICES: usize = 8;
const MOST_STACKS: usize = 5;
const STRIP_WIDTH: usize = 64;

pub fn of(analysis: &Analysis, all: bool) -> String {
    let sliced = analysis.settings.iter().filter(|setting| !setting.slices.list.is_empty());
    sliced.map(|setting| of_setting(analysis, setting, all)).collect::<Vec<_>>().join("\n")
}

fn of_setting(analysis: &Analysis, setting: &Setting, all: bool) -> String {
    let list = &setting.slices.list;
    let scope = match analysis.settings.len() {
        1 => String::new(),
        _ => format!(" ({})", wording::setting_name(analysis, setting)),
    };
    let heading = format!("Along the run{scope}: {}", counted(list.len(), "slice"));
    let differing = list.iter().filter(|slice| largest(slice) > 0.0).count();
    let standing_out = list.iter().filter(|slice| slice.stands_out()).count();
    let mut text = match (setting.runs.len(), differing) {
        (1, _) => return format!("{heading}, and no second run to compare them with.\n"),
        (_, 0) => format!("{heading}, all at distance 0.\n"),
        _ => format!(
            "{heading}. Runs differ in {}, and {} stand{} out.\n  start |{}| end\n",
            text::grouped(differing as u64),
            text::grouped(standing_out as u64),
            if standing_out == 1 { "s" } else { "" },
            strip(list)
        ),
    };
    if differing > 0 || all {
        text += &table(list, all);
    }
    text + &stacks(&setting.slices.stacks, all)
}

fn largest(slice: &Slice) -> f64 {
    slice.pair_distances().map(|distance| distance.raw).fold(0.0, f64::max)
}

/// The largest distance in each stretch of the run, as bars. A blank is zero.
fn strip(list: &[Slice]) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let stretches = list.chunks(list.len().div_ceil(STRIP_WIDTH));
    let heights: Vec<f64> = stretches.map(|slices| slices.iter().map(largest).fold(0.0, f64::max)).collect();
    let top = heights.iter().copied().fold(0.0, f64::max);
    heights.iter().map(|height| BARS[(height / top * 8.0).ceil() as usize]).collect()
}

/// Those that stand out come first when not all fit, and then those with the largest distances.
fn table(list: &[Slice], all: bool) -> String {
    let mut shown: Vec<(usize, &Slice, f64)> = list.iter().zip(1..).map(|(it, at)| (at, it, largest(it))).collect();
    if !all && list.len() > MOST_SLICES {
        shown.retain(|&(_, slice, largest)| slice.stands_out() || largest > 0.0);
        shown.sort_by(|a, b| b.1.stands_out().cmp(&a.1.stands_out()).then(b.2.total_cmp(&a.2)));
        shown.truncate(MOST_SLICES);
        shown.sort_by_key(|&(number, ..)| number);
    }
    let width = shown.last().map_or(0, |(number, ..)| number.to_string().len());
    let mut rows = vec![["slice", "distance", "largest", "stands out by"].map(String::from).to_vec()];
    rows.extend(shown.iter().map(|&(number, slice, largest)| {
        let median = median(slice.pair_distances().map(|distance| distance.raw));
        let [median, largest] = [median, median.and(Some(largest))].map(|it| it.map_or("-".to_owned(), figure));
        vec![format!("{number:width$}  {}", slice.name.replace('\n', " ")), median, largest, slice.picked_by.join(", ")]
    }));
    text::table(&rows) + &left_out(list.len() - shown.len(), "slice")
}

/// The sources are shown however few their events are.
fn stacks(stacks: &[ActiveStack], all: bool) -> String {
    let is_shown = |&(place, stack): &(usize, &ActiveStack)| all || place < MOST_STACKS || stack.source.is_some();
    let shown: Vec<&ActiveStack> = stacks.iter().enumerate().filter(is_shown).map(|(_, stack)| stack).collect();
    let Some(width) = shown.first().map(|stack| text::grouped(stack.events).len()) else { return String::new() };
    let line = |stack: &&ActiveStack| {
        let mark = if stack.source.is_some() { "  <- source" } else { "" };
        let callers = wording::callers(stack).map(|callers| format!(", {callers}")).unwrap_or_default();
        format!(
            "    {:>width$}  {}{callers}{mark}\n",
            text::grouped(stack.events),
            wording::active_call(stack, places::place)
        )
    };
    let lines: String = shown.iter().map(line).collect();
    format!(
        "  Events in the slices that stand out, in all runs:\n{lines}{}",
        left_out(stacks.len() - shown.len(), "call stack")
    )
}

fn left_out(count: usize, noun: &str) -> String {
    if count == 0 { String::new() } else { format!("  {} left out; --all shows every one.\n", counted(count, noun)) }
}
