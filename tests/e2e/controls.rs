//! The extra run that settles a poll which never failed.

use crate::support::{Mpi, Scratch, mpi_turn};

fn record(mpi: Mpi, how: &str, options: &[&str]) -> Scratch {
    let (scratch, command) = (Scratch::new(), [mpi.launch(2, "early_answer.c"), vec![how.to_owned()]].concat());
    scratch.record(&[&["--runs", "2"], options].concat(), &command).success();
    scratch
}

#[test]
fn a_control_tells_a_loop_that_spins_from_a_poll_that_decides_and_leaves_no_other_trace() {
    for mpi in Mpi::ALL {
        for (how, verdict, line) in
            [("spin", "deterministic", None), ("wait", "latent", Some(20)), ("crash", "latent", Some(20))]
        {
            let scratch = record(mpi, how, &[]);
            let analysis = scratch.analysis();
            assert_eq!(
                (&analysis["verdict"], analysis["sources"][0]["line"].as_u64()),
                (&verdict.into(), line),
                "{how}"
            );
            assert_eq!((analysis["runs"].as_array().unwrap().len(), scratch.read("result")), (2, "1".to_owned()));
        }
    }
}

#[test]
fn without_a_control_the_poll_is_a_gap_that_confirm_closes() {
    let scratch = record(Mpi::OpenMpi, "crash", &["--no-controls"]);
    let analysis = scratch.analysis();
    assert_eq!(analysis["verdict"], "inconclusive");
    assert!(analysis["settings"][0]["notes"][0].as_str().unwrap().contains("racetrace confirm"), "{analysis}");
    let _turn = mpi_turn();
    let confirmed = scratch.racetrace(&["confirm", "runs", "--json"]).json();
    assert_eq!(confirmed["sources"][0]["effect"], "fails", "{confirmed}");
    assert_eq!(scratch.analysis()["verdict"], "latent");
}
