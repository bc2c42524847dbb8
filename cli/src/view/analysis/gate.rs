//! `--fail-on` and `--allow`: which findings fail a build.

use super::allowances::{Allowance, Allowances};
use super::defects::DefectText;
use super::{causes, headline, notes, payloads};
use racetrace_analyzer::compare::sources::{Effect, Source};
use racetrace_analyzer::detect::termination::{Cut, Termination};
use racetrace_analyzer::experiment::explain::{Cause, CauseKind, Explanation};
use racetrace_analyzer::pipeline::{Analysis, Aspect, Doubt, Setting};
use racetrace_analyzer::symbols::PlaceName;

#[derive(clap::Args)]
pub struct GateArgs {
    /// Exit with status 1 on these findings, and when a run failed or hung; `races` covers differences and errors too
    #[arg(long, value_name = "FINDINGS", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Accept the source and what follows from it, the error, the cause, or the differing data at FILE:LINE, at MODULE+0xOFFSET or in a function; may be repeated
    #[arg(long, value_name = "FILE:LINE|FUNCTION")]
    pub allow: Vec<PlaceName>,
}

pub struct Gate<'a> {
    fail_on: &'a [FailOn],
    pub allowed: Allowances,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    /// Errors, results that differ, and races with a confirmed effect
    Harm,
    /// Runs that differ in any way
    Differences,
    /// Those, errors, and any race
    Races,
    /// Evidence with a gap
    Inconclusive,
}

impl GateArgs {
    /// With the places that the project allows too.
    pub fn gate(&self, project: &[Allowance]) -> Gate<'_> {
        let own =
            self.allow.iter().map(|place| Allowance { place: place.clone(), reason: None, origin: "--allow".into() });
        Gate { fail_on: &self.fail_on, allowed: Allowances(project.iter().cloned().chain(own).collect()) }
    }
}

impl Gate<'_> {
    /// Why the build fails, if it does.
    pub fn objection(&self, analysis: &Analysis) -> Option<String> {
        let fails_on = |finding| self.fail_on.contains(&finding);
        let of_runs = || headline::failures(analysis).or_else(|| never_finished(analysis));
        let of_races = || self.difference_or_race(analysis, fails_on(FailOn::Races));
        let objection = (!self.fail_on.is_empty()).then(of_runs)?;
        let objection = objection
            .or_else(|| (fails_on(FailOn::Harm) || fails_on(FailOn::Races)).then(|| self.error(analysis))?)
            .or_else(|| fails_on(FailOn::Harm).then(|| self.harm(analysis))?)
            .or_else(|| (fails_on(FailOn::Races) || fails_on(FailOn::Differences)).then(of_races)?)
            .or_else(|| fails_on(FailOn::Inconclusive).then(|| gap(analysis))?);
        objection.map(|objection| format!("--fail-on: {objection}"))
    }

    fn error(&self, analysis: &Analysis) -> Option<String> {
        let error = analysis.errors().find(|error| !self.allowed.defect(error))?;
        Some(format!("there is an error, {}", DefectText::of(analysis, error, false).title()))
    }

    fn harm(&self, analysis: &Analysis) -> Option<String> {
        for source in &analysis.sources {
            for caller in source.callers.iter().filter(|caller| !self.allowed.caller(caller)) {
                let effects = caller.confirmation.iter().chain(&source.joint_confirmation).map(|it| it.effect);
                if let Some(effect) = effects.min().filter(|&it| it != Effect::NoneSeen) {
                    return Some(format!("the race at {} ({}) has an effect: {effect}", caller.line(), source.call));
                }
            }
        }
        analysis.settings.iter().find_map(|setting| {
            let differing = setting.outputs.sure().next()?;
            let mut observed =
                analysis.sources.iter().filter(|it| it.observed_in().any(|run| setting.runs.contains(run)));
            let is_explained = setting.explanation.as_ref().is_some_and(Explanation::is_conclusive);
            let is_suspect = !is_explained && observed.any(|source| !self.allowed.source(source));
            let unexcused = is_suspect.then(|| format!("{} differs between runs", differing.difference.stream));
            unexcused.or_else(|| self.unexcused(analysis, setting))
        })
    }

    fn difference_or_race(&self, analysis: &Analysis, counts_latent: bool) -> Option<String> {
        let counts = |source: &&Source| source.is_observed() || counts_latent;
        if let Some(source) = analysis.sources.iter().filter(counts).find(|source| !self.allowed.source(source)) {
            let what = if source.is_observed() { "runs differ" } else { "there is a race" };
            return Some(format!("{what} at {} ({})", self.allowed.leading_caller(source).line(), source.call));
        }
        let mut data =
            analysis.settings.iter().flat_map(|setting| payloads::SettingData::of(analysis, setting).origins);
        if let Some(shared) = data.find(|shared| !shared.origin.is_allowed) {
            return Some(format!("data differ: {}", payloads::place(&shared.origin.first)));
        }
        analysis.settings.iter().find_map(|setting| self.unexcused(analysis, setting))
    }

    /// A difference that follows neither from an allowed source nor from allowed causes.
    fn unexcused(&self, analysis: &Analysis, setting: &Setting) -> Option<String> {
        let is_named = |cause: &Cause| cause.stack.as_ref().is_some_and(|path| self.allowed.path(path));
        if let Some(explanation) = setting.explanation.as_ref().filter(|_| analysis.needs_explaining(setting)) {
            let mut refused = explanation.causes.iter().filter(|cause| !is_named(cause));
            match refused.find(|cause| cause.kind != CauseKind::Unknown) {
                Some(cause) => return Some(format!("results differ because of {}", causes::title(cause))),
                None if explanation.is_finished && explanation.causes.iter().all(is_named) => return None,
                None => {}
            }
        }
        if let Some(differing) = setting.outputs.sure().find(|it| it.has_one_pattern) {
            return Some(format!("{} differs between runs", differing.difference.stream));
        }
        let mut observed_in = analysis.sources.iter().flat_map(Source::observed_in);
        let has_no_source = !observed_in.any(|run| setting.runs.contains(run));
        (setting.differs_in.iter().any(|&it| it != Aspect::Data) && has_no_source)
            .then(|| "runs differ, and no source is known".to_owned())
    }

    /// Why a pass proves little, if it does.
    pub fn reservation(&self, analysis: &Analysis) -> Option<&'static str> {
        let is_unexplained = |it: &Setting| {
            !self.allowed.0.is_empty()
                && it.outputs.sure().next().is_some()
                && !it.explanation.as_ref().is_some_and(Explanation::is_conclusive)
        };
        let mut doubts = analysis.settings.iter().flat_map(|setting| &setting.doubts).peekable();
        match doubts.peek().is_some() {
            _ if self.fail_on.is_empty() => None,
            _ if analysis.settings.iter().any(is_unexplained) => Some(
                "--fail-on takes it that results differ only through the allowed races; `racetrace explain` tests that",
            ),
            _ if doubts.any(|doubt| matches!(doubt, Doubt::NothingToCompare { .. })) => {
                Some("--fail-on may have missed a difference: a setting has fewer than two complete runs")
            }
            true => Some("--fail-on passes on evidence with a gap; add `--fail-on inconclusive` to refuse that"),
            false => None,
        }
    }
}

/// Being cut short is no failure, but a test that never gets to its end has not passed.
fn never_finished(analysis: &Analysis) -> Option<String> {
    let was_ended =
        |&run: &usize| matches!(analysis.runs[run].termination, Termination::CutShort(cut) if cut != Cut::Damage);
    let setting = analysis.settings.iter().find(|setting| setting.runs.iter().all(was_ended))?;
    Some(format!("no run reached its end: {}", headline::ending(&analysis.runs[setting.runs[0]])?))
}

/// A race that is allowed, or that this gate does not ask about, must not hide it.
fn gap(analysis: &Analysis) -> Option<String> {
    let doubt = analysis.settings.iter().find_map(|setting| setting.doubts.first())?;
    Some(format!("the evidence has a gap. {}", notes::on_doubt(doubt)))
}
