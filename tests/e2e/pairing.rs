//! Random legal programs, whose payloads say which send each receive truly got.

use crate::support::{Mpi, Scratch, assert_complete};
use std::collections::BTreeSet;

const ROUNDS: u32 = 20;
const MESSAGES_PER_ROUND: u32 = 40;
/// The columns of the program's own account.
const COLUMNS: [&str; 6] = ["sender", "send_ordinal", "receiver", "receive_ordinal", "tag", "received_bytes"];

fn assert_true_pairing(mpi: Mpi, ranks: u32, seed: u32) {
    let scratch = Scratch::new();
    let arguments = vec![seed.to_string(), ROUNDS.to_string()];
    scratch.record(&[], &[mpi.launch(ranks, "random_program.c"), arguments].concat()).success();
    assert_complete(&scratch.analysis(), &[(ROUNDS * (MESSAGES_PER_ROUND + ranks)).into()]);

    let truth: String = (0..ranks).map(|rank| scratch.read(&format!("truth-{seed}-{rank}"))).collect();
    let truth: BTreeSet<_> = truth.lines().map(str::to_owned).collect();
    let messages = scratch.messages("run001");
    let ours: BTreeSet<_> = messages.iter().map(|row| COLUMNS.map(|column| row[column].as_str()).join(",")).collect();
    let (missed, invented) = (truth.difference(&ours).next(), ours.difference(&truth).next());
    assert_eq!((missed, invented), (None, None), "{mpi:?}, {ranks} ranks, seed {seed}: {COLUMNS:?}");
    assert!(messages.iter().all(|row| row["sent_bytes"] == row["received_bytes"]));
}

#[test]
fn random_programs_are_paired_as_their_payloads_say_under_open_mpi() {
    for seed in 1..=4 {
        assert_true_pairing(Mpi::OpenMpi, seed + 1, seed);
    }
}

#[test]
fn random_programs_are_paired_as_their_payloads_say_under_mpich() {
    assert_true_pairing(Mpi::Mpich, 2, 5);
    assert_true_pairing(Mpi::Mpich, 3, 6);
}
