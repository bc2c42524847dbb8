//! `record --noise`: which sends are delayed, and what the runs keep of it.

use crate::support::{Mpi, Scratch, assert_complete};

#[test]
fn the_usual_winner_of_an_earlier_race_is_held_and_the_runs_share_a_setting() {
    for mpi in Mpi::all() {
        let scratch = Scratch::with_runs(mpi, 3, "persistent_winner.c", 1);
        scratch.record(&["--noise", "--seed", "7"], &mpi.launch(3, "persistent_winner.c")).success();
        let settings = &scratch.manifest("run002")["recorder_settings"];
        assert_eq!(settings["RACETRACE_NOISE"], "7/1");
        let (message, micros) = settings["RACETRACE_HOLDS"].as_str().unwrap().rsplit_once(':').unwrap();
        assert_eq!(message, "1:0:0:0:1");

        let trace = racetrace_trace::read(&scratch.traces("run002")[1]).unwrap();
        let [_init, _send_init, _start, wait, start, ..] = trace.events[..] else { panic!("{trace:?}") };
        // The trace's clock may run a little slow.
        assert!(start.entry.since(wait.exit).0 >= micros.parse::<u64>().unwrap() * 900);
        let analysis = scratch.analysis();
        assert_complete(&analysis, &[3, 3]);
        assert_eq!(analysis["settings"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn without_races_each_run_draws_its_own_random_delays_and_the_pattern_stays() {
    let (scratch, launch) = (Scratch::new(), Mpi::OpenMpi.launch(2, "ring.c"));
    scratch.record(&["--noise", "--seed", "7", "--runs", "2"], &launch).success();
    scratch.record(&["--noise", "--seed", "7"], &launch).success();
    for number in 1..=3 {
        let settings = &scratch.manifest(&format!("run00{number}"))["recorder_settings"];
        assert_eq!(*settings, serde_json::json!({"RACETRACE_NOISE": format!("7/{number}")}));
    }
    assert_eq!(scratch.analysis()["verdict"], "deterministic");
}

#[test]
fn a_seed_without_noise_is_refused() {
    let ran = Scratch::new().record(&["--seed", "7"], &["true"]);
    assert!(ran.code == Some(2) && ran.stderr.contains("--noise"), "{ran:?}");
}
