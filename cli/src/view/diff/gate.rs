//! `diff --fail-on` and `--allow`: which changes fail a build. A change of time never does.

use super::{calls, conditions, notes, results};
use crate::view::analysis::headline::went_wrong;
use crate::view::analysis::outputs::in_brief;
use crate::view::analysis::payloads;
use racetrace_analyzer::detect::termination::{Cut, Termination};
use racetrace_analyzer::pipeline::RunSummary;
use racetrace_analyzer::pipeline::diff::{Diff, SettingDiff};
use racetrace_analyzer::symbols::PlaceName;

#[derive(clap::Args)]
pub struct DiffGate {
    /// Exit with status 1 on these findings, and when a run of B failed or hung
    #[arg(long, value_name = "FINDINGS", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Accept the changes of calls and data at FILE:LINE or in a function; may be repeated
    #[arg(long, value_name = "FILE:LINE|FUNCTION")]
    pub allow: Vec<PlaceName>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    Differences,
    Inconclusive,
}

impl DiffGate {
    /// Why the build fails, if it does.
    pub fn objection(&self, diff: &Diff) -> Option<String> {
        let of_setting = |setting: &SettingDiff| {
            let objection = failure(&setting.runs[1]).or_else(|| self.difference(setting))?;
            let scope = (diff.settings.len() > 1).then(|| format!("with {}, ", conditions::pair_name(setting)));
            Some(scope.unwrap_or_default() + &objection)
        };
        let objection = diff.settings.iter().filter(|_| !self.fail_on.is_empty()).find_map(of_setting);
        let gap = || first_gap(diff).filter(|_| self.fail_on.contains(&FailOn::Inconclusive));
        objection.or_else(gap).map(|objection| format!("--fail-on: {objection}"))
    }

    /// Why a pass proves little, if it does.
    pub fn reservation(&self, diff: &Diff) -> Option<String> {
        let gap = first_gap(diff).filter(|_| !self.fail_on.is_empty())?;
        Some(format!("--fail-on passes, but {gap} Add `--fail-on inconclusive` to refuse that."))
    }

    fn difference(&self, setting: &SettingDiff) -> Option<String> {
        let ending = results::ending(setting).map(|words| format!("the ending changed. {words}"));
        let call = setting.changes.iter().find(|change| !change.is_allowed && !change.may_be_luck);
        let call = call.map(|change| format!("{} changed ({})", calls::site(change), <&str>::from(change.kind)));
        let data = setting.data.change().filter(|origin| !origin.is_allowed);
        let data = data.map(|origin| payloads::place(&origin.first));
        let output = setting.output.sure().next().map(|change| format!("B {}", in_brief(&change.difference)));
        ending.or(call).or(data).or(output).filter(|_| self.fail_on.contains(&FailOn::Differences))
    }
}

/// Being cut short is no failure, but a test that never gets to its end has not passed.
fn failure(runs: &[RunSummary]) -> Option<String> {
    let was_ended = |run: &RunSummary| matches!(run.termination, Termination::CutShort(cut) if cut != Cut::Damage);
    let run = runs.iter().find(|run| went_wrong(run)).or_else(|| runs.iter().all(was_ended).then(|| &runs[0]))?;
    Some(format!("in B, {}", results::ending_of(run)))
}

fn first_gap(diff: &Diff) -> Option<String> {
    notes::all_gaps(diff).first().map(|gap| format!("not all could be compared. {gap}"))
}
