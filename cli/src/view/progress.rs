//! Progress bars. They show on a terminal only.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use racetrace_analyzer::store::OnProgress;
use std::time::Duration;

/// `detail` is a template of indicatif's, which follows the count. The bar is gone once it is dropped.
pub fn bar(activity: &str, length: u64, detail: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{activity} {{bar:30}} {{pos}}/{{len}} {detail}"));
    ProgressBar::new(length).with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear)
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
