//! Runs as the first release stored them. Every later release must open them whole: never record them anew.
//!
//! `run001` has three jobs with rare calls, communicators and regions; `run002` is a deadlock; and
//! `run003` and `run004` race, with payloads. Their programs are gone, so lines come from `symbols.json`.
//! The finding in `effects.json` is made up.

use racetrace_analyzer::compare::sources::Effect;
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::pipeline::{Options, analyze};
use racetrace_analyzer::store::find_runs;
use racetrace_analyzer::timing::Timing;
use std::path::Path;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");

#[test]
fn runs_of_format_1_keep_their_fingerprints_distances_and_sources() {
    let analysis = analyze(&[Path::new(FOLDER)], &Options::default(), &|_, _| {}).unwrap();
    let runs: Vec<_> =
        analysis.runs.iter().map(|run| (run.fingerprint.to_string(), run.messages, run.complete)).collect();
    let stored = [
        ("a9a1bf2240aab0d1", 53, true),
        ("e9974daaa2126f10", 0, false),
        ("7a687af2da69f61e", 24, true),
        ("4e7c5e5e5d30fa2f", 24, true),
    ];
    assert_eq!(runs, stored.map(|(fingerprint, messages, complete)| (fingerprint.to_owned(), messages, complete)));
    assert!(analysis.runs.iter().all(|run| run.faults.is_empty()));
    assert_eq!(analysis.runs[1].hangs[0].blocked.len(), 3);
    assert!(analysis.runs[3].payloads.is_some());
    assert_eq!(analysis.distance(2, 3).unwrap().raw, 584_f64.sqrt());
    let sources: Vec<_> = analysis.sources.iter().map(|source| (source.place.to_string(), source.kind)).collect();
    let stored = [("polling_order.c:12", Kind::CompletionOrder), ("polling_order.c:17", Kind::MatchOrder)];
    assert_eq!(sources, stored.map(|(place, kind)| (place.to_owned(), kind)));
    let finding = analysis.sources[0].confirmation().unwrap();
    assert_eq!((finding.effect, &finding.witness), (Effect::ChangesOutput, &Some(Path::new(FOLDER).join("run004"))));
}

#[test]
fn runs_of_format_1_keep_their_times_and_regions() {
    let timing = Timing::of(&find_runs(Path::new(FOLDER)).unwrap(), &Default::default(), &|_, _| {}).unwrap();
    assert_eq!(timing.runs[0].ranks[0].times.wall.0, 1_433_099);
    assert_eq!(timing.runs[2].regions[2].name, "solve / sum");
}
