//! Progress bars. They show on a terminal only.

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use racetrace_analyzer::store::OnProgress;
use std::fmt;
use std::time::Duration;

/// `detail` is a template of indicatif's, which follows the count and may hold `{left}`. A dropped bar is gone.
pub fn bar(activity: &str, length: u64, detail: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{activity} {{bar:30}} {{pos}}/{{len}} {detail}"));
    let style = style.expect("the template is valid").with_key("left", write_time_left);
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// For work of unknown length.
pub fn spinner(activity: &'static str) -> ProgressBar {
    ProgressBar::new_spinner().with_message(activity).with_finish(ProgressFinish::AndClear)
}

/// Nothing is known until the first run ends.
fn write_time_left(state: &ProgressState, line: &mut dyn fmt::Write) {
    if state.pos() > 0 {
        write!(line, ", {:#} left", HumanDuration(state.eta())).ok();
    }
}

pub fn while_reading<T>(work: impl FnOnce(OnProgress<'_>) -> T) -> T {
    let bar = bar("Analysing", 0, "runs, {elapsed} so far");
    // One large run may take minutes, and the clock shows that work goes on.
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    let result = work(&|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    result
}
