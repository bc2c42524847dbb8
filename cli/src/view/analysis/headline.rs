//! The sentences that answer the user's question first: how runs failed, and what the verdict rests on.

use super::wording;
use crate::view::text::{self, counted};
use itertools::Itertools;
use racetrace_analyzer::compare::sources::Effect;
use racetrace_analyzer::detect::defects::DefectKind;
use racetrace_analyzer::detect::termination::{Cut, Failure, FailureKind, Termination};
use racetrace_analyzer::pipeline::{Analysis, Aspect, Doubt, RunSummary, Setting, Verdict};

pub fn of(analysis: &Analysis) -> String {
    let failures = failures(analysis);
    // Beside a failure, that nothing else was found is no news.
    let judgement = (failures.is_none() || analysis.verdict != Verdict::Inconclusive).then(|| judgement(analysis));
    let errors = errors(analysis);
    // Nor is it beside an error that the runs agree.
    let judgement = judgement.filter(|_| errors.is_none() || analysis.verdict != Verdict::Latent);
    [failures, errors, judgement, proven_race(analysis), cut_short(analysis)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

/// "There is an error: a potential deadlock at ring.c:12."
fn errors(analysis: &Analysis) -> Option<String> {
    let errors = Vec::from_iter(analysis.errors().filter(|it| !it.kind().is_failure()));
    let first = errors.first()?;
    let opening = if errors.len() == 1 {
        "There is an error:".to_owned()
    } else {
        format!("There are {} errors, first", errors.len())
    };
    let what = match first.kind() {
        DefectKind::CollectiveMismatch => "a mismatch of collectives".to_owned(),
        DefectKind::Truncation => "a message that is too long for its receive".to_owned(),
        DefectKind::BufferOverwritten => "a buffer that is overwritten while MPI has it".to_owned(),
        DefectKind::WindowRace => "a race on the memory of a one-sided access".to_owned(),
        kind => format!("a {}", kind.to_string().replace('-', " ")),
    };
    Some(format!("{opening} {what}, at {}.", first.first().defect.calls[0].stack.own()))
}

/// The worst effect that `confirm` has shown a race to have.
fn proven_race(analysis: &Analysis) -> Option<String> {
    let source = analysis.sources.first()?;
    let harm = match source.confirmation()?.effect {
        Effect::Fails => "make the run fail",
        Effect::ChangesOutput => "change the output",
        Effect::ChangesData => "change the data that ranks exchange",
        Effect::NoneSeen => return None,
    };
    Some(format!("The race at {} can {harm}.", source.worst().line()))
}

/// Whether the run failed or hung, as far as can be told.
pub fn went_wrong(run: &RunSummary) -> bool {
    matches!(run.termination, Termination::Failed(_) | Termination::Stalled)
}

/// "2 of the 4 runs failed: in run002, rank 1 ...".
pub fn failures(analysis: &Analysis) -> Option<String> {
    let wrong: Vec<&RunSummary> = analysis.runs.iter().filter(|run| went_wrong(run)).collect();
    let first = wrong.iter().min_by_key(|run| run.termination.failure().is_none())?;
    let verb = match wrong.iter().filter(|run| run.termination.failure().is_some()).count() {
        0 => "stopped making progress",
        failed if failed == wrong.len() => "failed",
        _ => "failed or stopped making progress",
    };
    let which = match (wrong.len(), analysis.runs.len()) {
        (1, 1) => "The run".to_owned(),
        (2, 2) => "Both runs".to_owned(),
        (count, all) if count == all => format!("All {all} runs"),
        (count, all) => format!("{count} of the {all} runs"),
    };
    Some(format!("{which} {verb}: {}.", ending(first)?))
}

fn judgement(analysis: &Analysis) -> String {
    let worst: Vec<&Setting> = analysis.settings.iter().filter(|setting| setting.verdict == analysis.verdict).collect();
    let runs = analysis.runs.len();
    let scope = match analysis.settings.len() {
        1 => String::new(),
        all if all == worst.len() => format!(" in each of the {all} settings"),
        all => format!(" in {} of the {all} settings", worst.len()),
    };
    let are_compared = worst.iter().all(|setting| setting.is_compared());
    let agree = match runs {
        1 => "There is one run to look at",
        _ if runs == analysis.settings.len() => "Each setting has one run",
        _ if !are_compared => "The runs' messages were not compared",
        _ => "The runs agree",
    };
    let aspects = [(Aspect::Output, "output"), (Aspect::Result, "result files")];
    let differing = |aspect: Aspect| worst.iter().filter(|it| it.differs_in.contains(&aspect)).count();
    let results = aspects.iter().filter(|it| differing(it.0) > 0).map(|it| it.1).join(" and ");
    let are_alike = aspects.iter().all(|it| [0, worst.len()].contains(&differing(it.0)));
    let is_unsettled = worst.iter().any(|setting| setting.doubts.contains(&Doubt::UnsettledOutput));
    match analysis.verdict {
        Verdict::Inconclusive if is_unsettled => format!("The outputs differ{scope}, but perhaps only in timings."),
        Verdict::NonDeterministic if worst.iter().all(|setting| setting.differs_in == [Aspect::Data]) => {
            format!("The runs communicate alike, but their data differ{scope}.")
        }
        Verdict::NonDeterministic
            if worst.iter().all(|setting| setting.differs_in.first() == Some(&Aspect::Ending)) =>
        {
            format!("The runs differ in how they end{scope}.")
        }
        Verdict::NonDeterministic if !are_alike => {
            let part = |&(aspect, name)| {
                Some(differing(aspect)).filter(|&it| it > 0).map(|it| format!("in their {name} in {it}"))
            };
            format!("The runs differ{scope}, and {} of those.", aspects.iter().filter_map(part).join(" and "))
        }
        Verdict::NonDeterministic if !results.is_empty() => {
            let messages = match worst[0].patterns {
                _ if !scope.is_empty() => String::new(),
                1 => ", although they communicate alike".to_owned(),
                patterns => {
                    format!(", and in their messages: {patterns} distinct patterns among {}", counted(runs, "run"))
                }
            };
            format!("The runs differ in their {results}{scope}{messages}.")
        }
        Verdict::NonDeterministic if scope.is_empty() => {
            let patterns = counted(worst[0].patterns, "distinct pattern");
            format!("The runs differ: {patterns} among {}.", counted(runs, "run"))
        }
        Verdict::NonDeterministic => format!("The runs differ{scope}."),
        Verdict::Latent => {
            format!("{agree}, but MPI could have given a call another result{scope}: there is a latent race.")
        }
        Verdict::Inconclusive if !are_compared => format!("{agree}. No race was found in the recorded parts{scope}."),
        Verdict::Inconclusive => format!("No difference and no race was found, but the evidence is incomplete{scope}."),
        Verdict::Deterministic => {
            format!("The runs communicate alike{scope}, and no call had another possible result.")
        }
    }
}

fn cut_short(analysis: &Analysis) -> Option<String> {
    let runs = analysis.runs.len();
    let cuts = Vec::from_iter(
        analysis
            .runs
            .iter()
            .filter_map(|run| if let Termination::CutShort(cut) = run.termination { Some(cut) } else { None }),
    );
    let was_at_work = cuts.iter().all(|cut| matches!(cut, Cut::Timeout | Cut::Interrupt));
    match cuts.len() {
        0 => None,
        _ if runs == 1 && was_at_work => {
            Some("The run is incomplete: it was still making progress when it was ended.".to_owned())
        }
        _ if runs == 1 => Some("The run is incomplete.".to_owned()),
        cut if was_at_work => Some(format!(
            "{cut} of the {runs} runs {} incomplete: still making progress when ended.",
            if cut == 1 { "is" } else { "are" }
        )),
        cut => Some(format!("{cut} of the {runs} runs {} incomplete.", if cut == 1 { "is" } else { "are" })),
    }
}

/// The runs that did not end well, each with how; those that failed come first.
pub fn troubled(analysis: &Analysis) -> Vec<(&RunSummary, String)> {
    let mut troubled: Vec<_> = analysis.runs.iter().filter_map(|run| Some((run, ending(run)?))).collect();
    troubled.sort_by_key(|(run, _)| (run.termination.failure().is_none(), run.hangs.is_empty()));
    troubled
}

/// How a run ended, if not well. It starts with the run's name.
pub fn ending(run: &RunSummary) -> Option<String> {
    let how = match &run.termination {
        Termination::Success => return None,
        Termination::Failed(failures) => failure(run, &failures[0]),
        Termination::Stalled => {
            format!("was ended long after its last progress in MPI{}", stall(run).unwrap_or_default())
        }
        Termination::CutShort(Cut::Timeout) => "timed out while it was still making progress".to_owned(),
        Termination::CutShort(Cut::Interrupt) => "was interrupted while it was still making progress".to_owned(),
        Termination::CutShort(Cut::Kill(Some(signal))) => format!("{} from outside", text::ended_by(*signal)),
        Termination::CutShort(Cut::Kill(None)) => "was ended from outside".to_owned(),
        Termination::CutShort(Cut::Unfinished) => "is still being recorded, or its recording was killed".to_owned(),
        Termination::CutShort(Cut::Damage) => "is incomplete".to_owned(),
    };
    Some(format!("{} {how}", run.name))
}

fn failure(run: &RunSummary, Failure { kind, at, polls }: &Failure) -> String {
    let Some(at) = at else {
        return match *kind {
            FailureKind::Signal(signal) => text::ended_by(signal),
            FailureKind::Exit(status @ 1..) => format!("failed with exit status {status}"),
            _ => "ended before MPI_Finalize".to_owned(),
        };
    };
    let (rank, call) = (at.rank, wording::stop(at));
    let last_call = format!("{} {call}", if at.has_returned { "after" } else { "in" });
    match kind {
        FailureKind::Signal(signal) => format!("crashed with {} on rank {rank}, {last_call}", text::signal(*signal)),
        FailureKind::MpiError(class) => format!("was ended by {class} on rank {rank}, {last_call}"),
        FailureKind::Abort(code) => format!("was aborted with code {code} by rank {rank}, {last_call}"),
        FailureKind::Exit(0) => format!("ended early: rank {rank} exited without MPI_Finalize, {last_call}"),
        FailureKind::Exit(status) => format!("failed with exit status {status} on rank {rank}, {last_call}"),
        FailureKind::Deadlock => {
            let mut blocked = run.hangs.iter().flat_map(|hang| &hang.blocked);
            let state = blocked.find(|it| it.at == *at).map_or(last_call, wording::blockage);
            let caveat = if polls.is_empty() { "" } else { " unless a polling loop gives up later" };
            let awaited = run
                .hangs
                .iter()
                .flat_map(|hang| &hang.blocked)
                .find(|it| it.at == *at)
                .and_then(|it| it.waits_for.first());
            let other = run
                .hangs
                .iter()
                .flat_map(|hang| &hang.blocked)
                .find(|it| Some(&it.at.rank) == awaited && it.at.rank != rank);
            let other =
                other.map(|it| format!(", and rank {} {}", it.at.rank, wording::blockage(it))).unwrap_or_default();
            format!("deadlocked{caveat}, with rank {rank} {state}{other}")
        }
    }
}

/// The others wait for a rank that is outside MPI, if there is one.
fn stall(run: &RunSummary) -> Option<String> {
    let (ranks, state) = wording::states(run.hangs.first()?).into_iter().next()?;
    Some(format!(", with {} {state}", text::ranks(&ranks)))
}
