//! What the trials of one caller have shown, in words.

use super::analysis::{outputs, wording};
use super::text::{self, counted, saying};
use super::{actions, replay};
use crate::view::places;
use itertools::Itertools;
use racetrace_analyzer::compare::sources::{Confirmation, Effect};
use racetrace_analyzer::detect::actions::Action;
use racetrace_analyzer::experiment::confirm::{
    CompletionEffect, Conclusion, Consequence, ControlProblem, DeadlockOutcome, Observation, Remark,
};
use racetrace_analyzer::experiment::trial::TrialFailure;
use racetrace_analyzer::store::Exit;
use racetrace_trace::Rank;
use std::path::{Path, PathBuf};

/// The error says why no effect can be named. The race was forced in the run `recorded`.
pub fn of(
    Conclusion { effect, alternatives, remarks, witness, forced_stack }: Conclusion,
    recorded: &Path,
) -> Result<Confirmation, String> {
    let mut account: Vec<String> = remarks.iter().map(|it| remark(it, recorded)).collect();
    if effect == Some(Effect::NoneSeen) {
        let tried = counted(alternatives, "alternative");
        account.insert(0, format!("No effect showed in the {tried} tried. Others may have one."));
    }
    Ok(Confirmation { effect: effect.ok_or_else(|| account.join(" "))?, alternatives, account, witness, forced_stack })
}

/// The error says why nothing was decided.
pub fn of_deadlock(outcome: DeadlockOutcome, recorded: &Path) -> Result<Confirmation, String> {
    let (effect, account, witness) = match outcome {
        DeadlockOutcome::Fails(how, witness) => {
            (Effect::Fails, format!("When that was forced, the run {}.", failure(&how)), Some(witness))
        }
        DeadlockOutcome::Finishes => {
            let words = "When that was forced, the program took another path and finished, so the error is withdrawn.";
            (Effect::NoneSeen, words.to_owned(), None)
        }
        DeadlockOutcome::Unforceable => return Err("racetrace cannot make a call of this form wait.".into()),
        DeadlockOutcome::Disobeyed => return Err("It could not be forced: the other message never came.".into()),
        DeadlockOutcome::Strayed(how) => {
            return Err(format!("The run did not get there as recorded, and {}.", failure(&how)));
        }
        DeadlockOutcome::NoControl(it) => return Err(problem(&it, recorded)),
    };
    Ok(Confirmation { effect, alternatives: 1, account: vec![account], witness, forced_stack: None })
}

pub fn of_overwrite(witness: PathBuf) -> Confirmation {
    let account = vec!["An unchanged replay that hashed its data showed this.".to_owned()];
    Confirmation { effect: Effect::ChangesData, alternatives: 0, account, witness: Some(witness), forced_stack: None }
}

pub fn of_completion(
    CompletionEffect { is_early, consequence: came, witness, .. }: &CompletionEffect,
    recorded: &Path,
) -> Confirmation {
    let time = if *is_early { "early" } else { "late" };
    let account =
        vec![format!("When it took effect as {time} as MPI allows, the run {}.", consequence(came, recorded))];
    Confirmation { effect: came.effect(), alternatives: 1, account, witness: Some(witness.clone()), forced_stack: None }
}

/// For a confirmation that an earlier one outweighs.
pub fn overruled(found: &Confirmation) -> String {
    format!("This shorter try gave {}. {}", found.effect, wording::confirmation(found).join(" "))
}

/// A fatal one reads as an error message, and another as a sentence.
pub fn problem(problem: &ControlProblem, recorded: &Path) -> String {
    let name = recorded.display();
    match problem {
        ControlProblem::Fails(how) => format!("an unchanged replay of {name} {}", failure(how)),
        ControlProblem::LacksResult(file) => format!("--result: a replay of {name} wrote no {}", file.display()),
        ControlProblem::Departs(place) => format!("An unchanged replay left {name}: {}.", replay::departure(place)),
        ControlProblem::Unsound => format!("An unchanged replay could not follow {name}."),
    }
}

fn remark(remark: &Remark, recorded: &Path) -> String {
    let name = recorded.display();
    let when = |rank: &Rank, forced: &Action| format!("When rank {rank} had {}", actions::done(forced));
    let seen = |Observation { rank, forced, consequence: came, .. }: &Observation| {
        format!("{}, the run {}", when(rank, forced), consequence(came, recorded))
    };
    match remark {
        Remark::Shown(it) => format!("{}.", seen(it)),
        Remark::SharedWith(places) => {
            format!("The recorded order could not be kept at {}, which may share the blame.", places.iter().join(", "))
        }
        Remark::Dismissed(it) => format!("{}, but only once, so that does not count.", seen(it)),
        Remark::NotRepeated(it) => format!("{}, but a replay of it did not end in that way.", seen(it)),
        Remark::Overrun(it) => format!("{}. It did not hang, so it may be endless or only slow.", seen(it)),
        Remark::Unsteady(it, ending) => {
            let ending = ending.as_ref().map_or("succeeded".to_owned(), failure);
            format!("{}. But unchanged replays of {name} vary too: one {ending}.", seen(it))
        }
        Remark::Unverified(rank, forced) => {
            format!("{}, the output or data differed, but the replays to verify that failed.", when(rank, forced))
        }
        Remark::VariationIgnored => "What varies between unchanged replays was not compared.".into(),
        Remark::NotForced(count) => format!(
            "{} could not be forced: the program did not get there as recorded, or the other message or request never came.",
            counted(*count, "alternative")
        ),
        Remark::FailsEitherWay(how) => format!("It fails either way: {name} {}.", failure(how)),
        Remark::NoChoice => "MPI had no choice here, so there is no other result to force.".into(),
        Remark::NoAlternative => "No run shows another result that racetrace can force.".into(),
        Remark::NoControl(it) => problem(it, recorded),
        Remark::Untried => "The budget ran out before it was tried.".into(),
    }
}

/// Follows "the run".
fn consequence(consequence: &Consequence, recorded: &Path) -> String {
    match consequence {
        Consequence::Fails(how) => failure(how),
        Consequence::Succeeds(how) => format!("succeeded, whereas {} {}", recorded.display(), failure(how)),
        Consequence::Output(difference) => outputs::in_brief(difference),
        Consequence::Data(first) => {
            let (verb, at) = (if first.received { "received" } else { "sent" }, &first.at);
            let place = places::place(at.stack.own());
            format!("moved other data: first, what rank {} {verb} with {} at {place}", at.rank, at.function)
        }
    }
}

/// Follows "the run".
fn failure(failure: &TrialFailure) -> String {
    match failure {
        TrialFailure::Hang(None) => "hung".to_owned(),
        TrialFailure::Hang(Some(it)) if it.is_polling => {
            format!(
                "made no progress until it was ended, with rank {} {}{}",
                it.at.rank,
                wording::blockage(it),
                places::aside(&it.at.stack)
            )
        }
        TrialFailure::Hang(Some(it)) => {
            format!("hung, with rank {} {}{}", it.at.rank, wording::blockage(it), places::aside(&it.at.stack))
        }
        TrialFailure::Overrun { seconds } => format!("was still going after {}", text::duration(*seconds)),
        TrialFailure::Rejected { status, said } => {
            format!("was rejected by --check ({status}){}", saying(said.as_deref()))
        }
        TrialFailure::Error { manifest, .. } if manifest.exit == Exit::Code(0) => "ended before MPI_Finalize".into(),
        TrialFailure::Error { manifest, said } => text::ending(manifest) + &saying(said.as_deref()),
    }
}
