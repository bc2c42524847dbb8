//! A progress bar for reading runs. It shows on a terminal only.

use indicatif::{ProgressBar, ProgressStyle};
use racetrace_analyzer::store::OnProgress;
use std::time::Duration;

pub fn while_reading<T>(work: impl FnOnce(OnProgress<'_>) -> T) -> T {
    let style = ProgressStyle::with_template("Analysing {bar:30} {pos}/{len} runs, {elapsed} so far");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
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
