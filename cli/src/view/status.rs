//! The text and the JSON of `racetrace status`.

use super::{places, text};
use itertools::Itertools;
use racetrace_analyzer::pipeline::status::{Activity, RankGroup};
use racetrace_analyzer::store::{Exit, Manifest, RunFolder};
use serde_json::{Value, json};

/// `ended` is the manifest, if the run is over.
pub fn summary(run: &RunFolder, ended: Option<&Manifest>, groups: &[RankGroup]) -> String {
    let count = |advances| {
        groups
            .iter()
            .filter(|it| it.advances == advances && it.activity != Activity::Finished)
            .flat_map(|it| it.ranks.iter().map(|rank| (&it.job, rank)))
            .unique()
            .count()
    };
    let headline = match (ended, count(true), count(false)) {
        (Some(manifest), ..) if manifest.exit == Exit::Code(0) => "is over: it succeeded".to_owned(),
        (Some(manifest), ..) => format!("is over: it {}", text::ending(manifest)),
        (None, ..) if groups.iter().any(|it| it.activity == Activity::Missing) => {
            "has no trace of some ranks".to_owned()
        }
        (None, 0, 0) => "has finished with MPI".to_owned(),
        (None, 0, _) if groups.iter().any(|it| it.activity == Activity::Unrecorded) => {
            "is outside its recorded part, so whether it advances is unknown".to_owned()
        }
        (None, 0, _) => "makes no new MPI call on any rank just now".to_owned(),
        (None, _, 0) => "advances on all ranks".to_owned(),
        (None, advancing, still) => format!("advances on {}, and not on {still}", text::counted(advancing, "rank")),
    };
    let has_jobs = !groups.iter().map(|group| &group.job).all_equal();
    let line = |group: &RankGroup| {
        let job = if has_jobs { format!(" of job {}", group.job) } else { String::new() };
        let steps =
            group.steps.map(|steps| format!(", in step {}", steps.iter().dedup().join(" to "))).unwrap_or_default();
        let time = group.seconds.map(text::duration).iter().dedup().join(" to ");
        let call = format!("{} at {}", group.call, places::place(group.stack.own()));
        let state = match group.activity {
            Activity::InCall => format!("in {call} for {time}"),
            Activity::Polling => format!("polling in vain with {call} for {time}"),
            Activity::Computing => format!("outside MPI for {time}, after {call}"),
            Activity::Unrecorded => format!("not being recorded, for {time}"),
            Activity::Died => format!("died in or after {call}"),
            Activity::Missing => "no trace; not yet started, or not gathered".to_owned(),
            Activity::Finished => "finished".to_owned(),
        };
        let advancing = if group.advances { "advancing, just now " } else { "" };
        let around = places::around(&group.stack, group.stack.own(), false)
            .into_iter()
            .filter(|_| !matches!(group.activity, Activity::Finished | Activity::Unrecorded | Activity::Missing));
        format!(
            "  {}{job}: {advancing}{state}{steps}\n{}",
            text::ranks(&group.ranks),
            around.map(|it| format!("     {it}\n")).join("")
        )
    };
    text::printable(&format!("{} {headline}.\n\n{}", run.path.display(), groups.iter().map(line).join("")))
}

pub fn json(run: &RunFolder, ended: Option<&Manifest>, groups: &[RankGroup]) -> Value {
    let group = |it: &RankGroup| {
        let RankGroup { job, ranks, activity, advances, call, seconds, steps, stack } = it;
        json!({ "job": job, "ranks": ranks, "activity": activity, "advances": advances, "call": call, "stack": stack.without_wrappers(), "seconds": seconds, "steps": steps })
    };
    json!({ "schema": 1, "run": run.name, "exit": ended.map(|it| it.exit), "groups": Vec::from_iter(groups.iter().map(group)) })
}
