//! What was run on each side, and how that differs.

use crate::view::analysis::wording;
use crate::view::report::parts::shell_words;
use crate::view::text::counted;
use itertools::Itertools;
use racetrace_analyzer::pipeline::diff::{Conditions, SettingDiff};

const MOST_HOSTS: usize = 3;

/// Empty for the only setting of a folder, if that has no parameters.
pub fn label(conditions: &Conditions) -> String {
    wording::setting_label(&conditions.group.parameters, &conditions.group.distinctions)
}

/// Never empty.
pub fn name(conditions: &Conditions) -> String {
    Some(label(conditions)).filter(|label| !label.is_empty()).unwrap_or_else(|| ranks(conditions))
}

/// That of both sides, or each side's.
pub fn pair_name(setting: &SettingDiff) -> String {
    setting.conditions.iter().map(name).dedup().join(" against ")
}

pub fn ranks(conditions: &Conditions) -> String {
    match conditions.sizes[..] {
        [] => "no rank".to_owned(),
        [size] => counted(size, "rank"),
        _ => format!("{} ranks", conditions.sizes.iter().join("+")),
    }
}

/// "3 runs on 4 ranks: mpirun -np 4 ./app".
pub fn of_side(conditions: &Conditions) -> String {
    let command = Some(shell_words(conditions.group.command.iter().map(String::as_str))).filter(|it| !it.is_empty());
    let runs = format!("{} on {}", counted(conditions.group.runs.len(), "run"), ranks(conditions));
    [runs].into_iter().chain(command).join(": ")
}

/// What else B has that A has not. `None` if there is nothing.
pub fn contrast([before, after]: &[Conditions; 2]) -> Option<String> {
    let is_edited = |(name, digest): &(&String, &String)| before.inputs.get(*name).is_some_and(|it| it != *digest);
    let inputs = after.inputs.iter().filter(is_edited).map(|(name, _)| format!("an edited {name}"));
    let short = |library: &str| library.split(',').next().unwrap_or(library).split_whitespace().join(" ");
    let libraries = before.library.as_deref().map(short).zip(after.library.as_deref().map(short));
    let library = libraries.filter(|(a, b)| a != b).map(|(a, b)| format!("another MPI library ({b}, for {a})"));
    let has_traces = !before.builds.is_empty() && !after.builds.is_empty();
    let build = (has_traces && before.builds != after.builds).then(|| "another build".to_owned());
    let more = if after.hosts.len() > MOST_HOSTS { ", ..." } else { "" };
    let hosts = format!("other hosts ({}{more})", after.hosts.iter().take(MOST_HOSTS).join(", "));
    let hosts = (has_traces && before.hosts != after.hosts).then_some(hosts);
    let all = build.into_iter().chain(library).chain(inputs).chain(hosts).join(", ");
    (!all.is_empty()).then(|| format!("B has {all}."))
}
