//! Where the time goes, as text, JSON and CSV.

pub mod findings;
pub mod json;
pub mod names;
mod notes;
pub mod spreadsheet;
pub mod summary;
pub mod table;
mod tables;
#[cfg(test)]
mod tests;

pub use tables::{TableKind, heavy_branches};

use crate::view::analysis::wording;
use racetrace_analyzer::timing::Timing;
use racetrace_trace::JobId;

/// Tells a setting from the others, such as "np=4". It is empty if there are no others.
pub fn setting_name(timing: &Timing, position: usize) -> String {
    let setting = &timing.settings[position];
    let mut words = vec![wording::setting_label(&setting.parameters, &setting.distinctions)];
    let alike = timing.settings.iter().filter(|it| {
        (&it.parameters, &it.distinctions, it.job) == (&setting.parameters, &setting.distinctions, setting.job)
    });
    if alike.count() > 1 {
        words.push(format!("from {}", timing.runs[setting.runs[0]].name));
    }
    if timing.settings.iter().any(|it| it.job > JobId(0)) {
        words.push(format!("job {}", setting.job));
    }
    words.retain(|word| !word.is_empty());
    words.join(", ")
}
