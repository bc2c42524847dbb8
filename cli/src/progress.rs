//! A progress bar for reading runs. It shows on a terminal only.

use indicatif::{ProgressBar, ProgressStyle};

/// Calls `work` with a function that takes how many runs are done, and of how many.
pub fn while_reading<T>(work: impl FnOnce(&(dyn Fn(usize, usize) + Sync)) -> T) -> T {
    let style =
        ProgressStyle::with_template("Analysing {bar:30} {pos}/{len} runs, {eta} left").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    let result = work(&|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    result
}
