//! The sentences that the text summary and the report share.

use crate::view::text::{self, counted};
use crate::view::{actions, places};
use itertools::Itertools;
use racetrace_analyzer::compare::slices::ActiveStack;
use racetrace_analyzer::compare::sources::Confirmation;
use racetrace_analyzer::detect::hangs::{Blocked, Hang, Stop, Unreceived};
use racetrace_analyzer::pipeline::{Analysis, RunSummary, Setting};
use racetrace_analyzer::store::settings::Distinction;
use racetrace_analyzer::symbols::{Excerpt, Place};
use racetrace_trace::Rank;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Its parameters, and what else tells it from the others.
pub fn setting_name(analysis: &Analysis, setting: &Setting) -> String {
    let label = setting_label(&setting.parameters, &setting.distinctions);
    let is_twin = |it: &&Setting| (&it.parameters, &it.distinctions) == (&setting.parameters, &setting.distinctions);
    let name = |run: usize| &analysis.runs[run].name;
    let span = match setting.runs[..] {
        [first, .., last] => format!("{}..{}", name(first), name(last)),
        _ => name(setting.runs[0]).clone(),
    };
    match (label.is_empty(), analysis.settings.iter().filter(is_twin).count()) {
        (true, 1) if analysis.settings.len() == 1 => "all runs".to_owned(),
        (true, _) => span,
        (false, 1) => label,
        (false, _) => format!("{label} ({span})"),
    }
}

/// "solver=cg, 4 ranks, build 2". Empty if there is nothing to say.
pub fn setting_label(parameters: &BTreeMap<String, String>, distinctions: &[Distinction]) -> String {
    let told = distinctions.iter().map(|distinction| match distinction {
        Distinction::Programs(names) => names.iter().join("+"),
        Distinction::Ranks(sizes) => match sizes[..] {
            [size] => counted(size, "rank"),
            _ => format!("{} ranks", sizes.iter().join("+")),
        },
        Distinction::Build(version) => format!("build {version}"),
        Distinction::Input { name, version } => format!("{name} version {version}"),
        Distinction::Scripts(version) => format!("scripts version {version}"),
        Distinction::Part(version) => format!("part {version}"),
        Distinction::Command(version) => format!("command {version}"),
    });
    let parameters = Some(text::parameters(parameters)).filter(|words| !words.is_empty());
    parameters.into_iter().chain(told).join(", ")
}

/// "MPI_Recv at solver.c:88 in gather". An imported graph may know only the call.
pub fn active_call(stack: &ActiveStack, place: fn(&Place) -> String) -> String {
    match stack.path.own() {
        unknown if *unknown == Place::default() => stack.call.clone(),
        known => format!("{} at {}", stack.call, place(known)),
    }
}

/// "from step.c:12, main.c:40".
pub fn callers(stack: &ActiveStack) -> Option<String> {
    const MOST: usize = 3;
    let callers: Vec<String> = stack.path.callers().iter().take(MOST).map(places::brief).collect();
    let more = if stack.path.callers().len() > MOST { ", ..." } else { "" };
    (!callers.is_empty()).then(|| format!("from {}{more}", callers.join(", ")))
}

/// What `confirm` forced and saw, and the command that makes it happen again.
pub fn confirmation(confirmation: &Confirmation) -> Vec<String> {
    let command = |witness: &PathBuf| format!("To repeat it: {}", command("replay", witness));
    confirmation.account.iter().cloned().chain(confirmation.witness.as_ref().map(command)).collect()
}

/// As it is typed into a shell.
pub fn command(subcommand: &str, folder: &Path) -> String {
    let folder = Some(folder.to_string_lossy()).filter(|it| !it.is_empty()).unwrap_or(".".into());
    format!("racetrace {subcommand} {}", shlex::try_quote(&folder).unwrap_or(folder.clone()))
}

pub fn downstream(analysis: &Analysis) -> Option<String> {
    let most = analysis.settings.iter().filter_map(|setting| setting.downstream.as_ref()).max_by_key(|it| it.calls);
    let downstream = most.filter(|downstream| downstream.calls > 0 && !analysis.sources.is_empty())?;
    let [first, second] = downstream.runs.map(|run| &analysis.runs[run].name);
    let (calls, stacks) = (counted(downstream.calls, "more call"), counted(downstream.call_stacks, "other site"));
    Some(format!("Downstream and not to blame: as a result, {first} and {second} differ in {calls} at {stacks}."))
}

pub fn stop(stop: &Stop) -> String {
    format!("{} at {}", stop.call, stop.stack.own())
}

/// Follows the rank or ranks.
pub fn blockage(blocked: &Blocked) -> String {
    let mut words = format!("{} {}", if blocked.is_polling { "polling with" } else { "in" }, stop(&blocked.at));
    match (blocked.waits_for.is_empty(), blocked.waits_for_anyone) {
        (false, _) => words += &format!(", waiting for {}", text::ranks(&blocked.waits_for)),
        (true, true) => words += ", waiting for any sender",
        (true, false) => {}
    }
    if blocked.is_mismatched {
        words += ", after a mismatch of collectives";
    }
    words
}

/// Where the ranks stopped, with those in the same state together and the cycle's first.
pub fn states(hang: &Hang) -> Vec<(Vec<Rank>, String)> {
    let outside = hang
        .outside
        .iter()
        .map(|last| (last.rank, format!("outside MPI, after {}{}", stop(last), places::aside(&last.stack))));
    let blocked = hang.blocked.iter().sorted_by_key(|blocked| !hang.cycle.contains(&blocked.at.rank));
    let mut states: Vec<(Vec<Rank>, String)> = Vec::new();
    for (rank, state) in
        outside.chain(blocked.map(|blocked| (blocked.at.rank, blockage(blocked) + &places::aside(&blocked.at.stack))))
    {
        match states.iter_mut().find(|(_, known)| *known == state) {
            // Several threads of a rank may do the same.
            Some((ranks, _)) if ranks.last() == Some(&rank) => {}
            Some((ranks, _)) => ranks.push(rank),
            None => states.push((vec![rank], state)),
        }
    }
    states
}

pub fn cycle(hang: &Hang) -> Option<String> {
    const MOST: usize = 12;
    let mut ranks: Vec<String> = hang.cycle.iter().chain(hang.cycle.first()).map(ToString::to_string).collect();
    if hang.cycle.len() > MOST {
        ranks.splice(
            MOST - 2..hang.cycle.len() - 1,
            [format!("({})", counted(hang.cycle.len() + 1 - MOST, "more rank"))],
        );
    }
    (!ranks.is_empty()).then(|| format!("These ranks wait for each other in a cycle: {}.", ranks.join(" -> ")))
}

/// Messages that read alike are told once, with their number.
pub fn all_unreceived(hang: &Hang) -> Vec<String> {
    let told = |(count, line)| if count == 1 { line } else { format!("{line} ({count} such messages)") };
    hang.unreceived.iter().map(unreceived).dedup_with_count().map(told).collect()
}

fn unreceived(message: &Unreceived) -> String {
    let Unreceived { sent, to, tag, bytes, near_miss } = message;
    let words = format!(
        "rank {} to rank {to}, tag {tag}, {}, sent at {}",
        sent.rank,
        counted(*bytes, "byte"),
        sent.stack.own()
    );
    match near_miss {
        Some((receive, what)) => format!("{words}; rank {to}'s {} would take it but for its {what}", stop(receive)),
        None => words,
    }
}

/// Where a run first differs from its setting's reference run.
pub fn divergence(analysis: &Analysis, run: &RunSummary) -> Option<String> {
    let divergence = run.divergence.as_ref()?;
    let (reference, [theirs, own]) =
        (&analysis.runs[divergence.reference].name, divergence.actions.each_ref().map(actions::did));
    Some(format!("It first differs from {reference} where rank {} {own}; in {reference} it {theirs}.", divergence.rank))
}

/// The line of `place`, marked, with its neighbours or with `all` of the excerpt.
pub fn code(excerpt: Option<&Excerpt>, place: &Place, all: bool) -> Vec<String> {
    let line = |(text, number): (&String, u32)| {
        let distance = place.line.map_or(0, |line| line.abs_diff(number));
        (all || distance <= 1)
            .then(|| format!("{} {number:>4} | {}", if distance == 0 { '>' } else { ' ' }, text.trim_end()))
    };
    excerpt.iter().flat_map(|excerpt| excerpt.lines.iter().zip(excerpt.first_line..)).filter_map(line).collect()
}
