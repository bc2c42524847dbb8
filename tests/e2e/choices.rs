//! The choices beside the order of messages: windows, shared file pointers, threads and topologies.

use crate::support::{Mpi, PROGRAMS, Scratch, marked_lines, mpi_turn, of_runs, run};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The other party waits as long as it takes.
const SURELY: u32 = 100_000;

struct Case {
    mpi: Mpi,
    file: &'static str,
    name: &'static str,
    scratch: Scratch,
}

impl Case {
    /// One run for each of `leaders`.
    fn recorded(mpi: Mpi, file: &'static str, name: &'static str, leaders: &[u32]) -> Self {
        let (scratch, ranks) = (Scratch::new(), if file == "thread_order.c" { 2 } else { 3 });
        for leader in leaders {
            scratch.write("first", &format!("{leader} {SURELY}"));
            scratch.record(&[], &[mpi.launch(ranks, file), vec![name.to_owned()]].concat()).success();
        }
        Self { mpi, file, name, scratch }
    }

    fn launch(&self, arguments: &[&str]) -> crate::support::Ran {
        let _turn = mpi_turn();
        self.scratch.racetrace(arguments)
    }

    #[track_caller]
    fn assert_source(&self, analysis: &Value, kind: &str) {
        let sources = analysis["sources"].as_array().unwrap();
        let lines =
            BTreeSet::from_iter(sources.iter().filter(|it| it["kind"] == kind).map(|it| it["line"].as_u64().unwrap()));
        assert_eq!(
            (lines, &analysis["errors"]),
            (marked_lines(self.file, self.name), &json!([])),
            "{:?}: {analysis}",
            self.mpi
        );
    }

    /// Gives the example.
    #[track_caller]
    fn assert_window_race(&self) -> String {
        let analysis = self.scratch.analysis();
        let [error] = &analysis["errors"].as_array().unwrap()[..] else { panic!("{:?}: {analysis}", self.mpi) };
        let named =
            BTreeSet::from_iter(error["calls"].as_array().unwrap().iter().map(|it| it["line"].as_u64().unwrap()));
        assert!(error["kind"] == "window-race" && marked_lines(self.file, self.name).is_subset(&named), "{error}");
        error["example"].as_str().unwrap().to_owned()
    }

    /// Two orders give two fingerprints and one source; `replay` keeps the first, and `confirm` gets the second.
    fn assert_is_a_source_like_any_other(mpi: Mpi, file: &'static str, name: &'static str, kind: &str) {
        let case = Self::recorded(mpi, file, name, &[1, 2]);
        let (scratch, analysis) = (&case.scratch, case.scratch.analysis());
        let fingerprints = of_runs(&analysis, "fingerprint");
        assert!(analysis["verdict"] == "non-deterministic" && fingerprints[0] != fingerprints[1], "{analysis}");
        case.assert_source(&analysis, kind);
        scratch.write("first", "2 200");
        case.launch(&["replay", "runs/run001", "--out", "again"]).success();
        assert_eq!(scratch.read("again/run001/stdout"), scratch.read("runs/run001/stdout"));
        scratch.write("first", "1 200");
        let confirmed = case.launch(&["confirm", "runs/run001", "--json"]).json();
        assert_eq!(confirmed["sources"][0]["effect"], "changes-output", "{mpi:?}: {confirmed}");
    }
}

#[test]
fn accesses_that_meet_through_derived_types_are_named_with_their_bytes() {
    for mpi in Mpi::all() {
        let example = Case::recorded(mpi, "windows.c", "crossing", &[1]).assert_window_race();
        assert!(example.contains("336 to 343"), "{example}");
    }
}

#[test]
fn confirm_shows_that_either_of_two_puts_may_win() {
    let case = Case::recorded(Mpi::OpenMpi, "windows.c", "two_puts", &[1]);
    assert_eq!(case.launch(&["confirm", "runs", "--json"]).json()["errors"][0]["effect"], "changes-output");
    case.assert_window_race();
}

#[test]
fn an_origin_buffer_may_be_neither_changed_nor_sent_before_its_access_is_complete() {
    Case::recorded(Mpi::Mpich, "windows.c", "reused", &[1]).assert_window_race();
    Case::recorded(Mpi::OpenMpi, "windows.c", "sent_early", &[1]).assert_window_race();
}

#[test]
fn every_kind_of_synchronisation_orders_accesses_alike_in_both_libraries() {
    let [open_mpi, mpich] = [Mpi::OpenMpi, Mpi::Mpich].map(|mpi| {
        let case = Case::recorded(mpi, "windows.c", "clean", &[1, 1]);
        let analysis = case.scratch.analysis();
        assert_eq!((&analysis["verdict"], &analysis["errors"]), (&json!("deterministic"), &json!([])), "{analysis}");
        assert!(analysis["settings"][0]["notes"].to_string().contains("loads and stores"), "{analysis}");
        case.launch(&["replay", "runs/run001"]).success();
        of_runs(&analysis, "fingerprint")
    });
    assert_eq!(open_mpi, mpich);
}

#[test]
fn the_winner_of_a_lock_is_a_source() {
    Case::assert_is_a_source_like_any_other(Mpi::OpenMpi, "windows.c", "locked", "access-order");
}

#[test]
fn what_an_atomic_fetches_is_a_source() {
    Case::assert_is_a_source_like_any_other(Mpi::Mpich, "windows.c", "counted", "access-order");
}

#[test]
fn a_shared_file_pointer_is_a_source() {
    Case::assert_is_a_source_like_any_other(Mpi::OpenMpi, "windows.c", "logged", "access-order");
}

#[test]
fn two_threads_on_one_channel_are_a_source() {
    Case::assert_is_a_source_like_any_other(Mpi::OpenMpi, "thread_order.c", "one_channel", "match-order");
}

#[test]
fn a_few_reads_nested_locks_unordered_accumulates_and_asking_for_a_file_pointer_are_sources() {
    for name in ["read_twice", "nested", "unordered", "asked"] {
        let case = Case::recorded(Mpi::OpenMpi, "windows.c", name, &[1]);
        case.assert_source(&case.scratch.analysis(), "access-order");
    }
}

#[test]
fn confirm_draws_out_a_load_that_does_not_wait_for_an_access() {
    for name in ["read_early", "read_anytime"] {
        let case = Case::recorded(Mpi::OpenMpi, "windows.c", name, &[1]);
        assert_eq!(case.scratch.analysis()["errors"], json!([]));
        case.launch(&["confirm", "runs"]).success();
        case.assert_window_race();
    }
}

#[test]
fn calls_that_joins_or_barriers_put_in_one_order_are_the_same_whichever_thread_makes_them() {
    for (mpi, name) in [(Mpi::Mpich, "joined"), (Mpi::OpenMpi, "relay"), (Mpi::OpenMpi, "tasks")] {
        let analysis = Case::recorded(mpi, "thread_order.c", name, &[1, 2]).scratch.analysis();
        assert_eq!(analysis["verdict"], "deterministic", "{analysis}");
    }
}

#[test]
fn the_order_of_neighbours_overtaking_and_a_cancelled_send_are_choices() {
    for (mpi, name, kind) in [
        (Mpi::Mpich, "neighbours", "topology"),
        (Mpi::OpenMpi, "overtaking", "match-order"),
        (Mpi::Mpich, "cancelled", "completion-order"),
    ] {
        let case = Case::recorded(mpi, "other_choices.c", name, &[1]);
        case.assert_source(&case.scratch.analysis(), kind);
    }
}

#[test]
fn a_program_with_only_sessions_is_recorded_and_replayed() {
    let case = Case::recorded(Mpi::Mpich, "only_sessions.c", "gather", &[1]);
    case.assert_source(&case.scratch.analysis(), "match-order");
    case.launch(&["replay", "runs/run001"]).success();
}

#[test]
fn a_coarray_that_every_image_writes_is_named_at_its_fortran_line_and_clean_when_mended() {
    let analysis = |case: &str| {
        let (scratch, source) = (Scratch::new(), format!("{PROGRAMS}/coarrays.f90"));
        run(scratch.command("caf.openmpi").args(["-g", &source, "-o", "images"])).success();
        scratch.record(&["--runs", "2"], &["mpiexec.openmpi", "-n", "3", "./images", case]).success();
        scratch.analysis()
    };
    let (racy, mended) = (analysis("shared"), analysis("own"));
    let source = &racy["sources"][0];
    assert_eq!((&source["kind"], &source["line"], &racy["errors"]), (&json!("access-order"), &json!(10), &json!([])));
    assert_eq!(mended["verdict"], "deterministic", "{mended}");
}
