//! The time in MPI-IO, and its diagnoses.

use super::*;
use crate::timing::{IoDiagnosis, Topic};
use racetrace_trace::{CommId, Form, Io, IoKind, NameId, Operation, Outcome, Status};

const BLOCK: Io = Io {
    kind: IoKind::Read,
    path: NameId(0),
    collective: None,
    bytes: 1 << 24,
    contiguous: true,
    shared_pointer: None,
};
const TOGETHER: Io = Io { collective: Some(CommId::WORLD), ..BLOCK };

/// Each read ends 10 ms after the one before, and rank 1 joins it `lateness` after rank 0.
fn reads(count: u64, io: Io, lateness: u64) -> Timing {
    timing(2, |rank, script| {
        script.name("data.nc");
        for start in (0..count).map(|read| 10 * read) {
            let operation = Operation::Io { io, form: Form::Blocking };
            script.during(start + lateness * u64::from(rank), start + 10).call(
                "MPI_File_read",
                operation,
                Outcome::Done,
            );
        }
    })
}

#[test]
fn a_collective_read_waits_for_the_last_rank_and_an_independent_one_does_not() {
    let run = reads(3, TOGETHER, 8).runs.remove(0);
    assert_parts(&run.ranks[0].times, [0, 0, 0, 0, 24, 6]);
    let site = &run.io[0];
    assert_eq!((site.requests, site.bytes, site.seconds, site.waiting), (6, 6 << 24, ms(36), ms(24)));
    assert_parts(&reads(3, BLOCK, 8).runs[0].ranks[0].times, [0, 0, 0, 0, 0, 30]);
}

#[test]
fn each_diagnosis_fires_on_its_own_pattern_alone() {
    let diagnoses = |count, io, lateness| reads(count, io, lateness).runs.remove(0).io.remove(0).diagnoses;
    assert_eq!(diagnoses(40, Io { bytes: 4096, ..TOGETHER }, 0), [IoDiagnosis::SmallRequests]);
    assert_eq!(diagnoses(1, Io { contiguous: false, ..BLOCK }, 0), [IoDiagnosis::NonContiguous]);
    assert_eq!(diagnoses(3, TOGETHER, 8), [IoDiagnosis::CollectiveWaiting]);
    assert_eq!(diagnoses(40, TOGETHER, 1), []);
    assert_eq!(diagnoses(2, Io { bytes: 4096, ..BLOCK }, 0), []);
    assert_eq!(diagnoses(1, Io { contiguous: false, ..TOGETHER }, 8), []);
}

#[test]
fn a_site_with_a_diagnosis_is_a_finding() {
    let findings = reads(40, Io { bytes: 4096, ..TOGETHER }, 0).settings.remove(0).findings;
    assert_eq!(findings[1].topic, Topic::Io { row: 0 });
}

#[test]
fn waiting_for_a_nonblocking_read_is_io() {
    let run = run(1, |_, script| {
        let request = script.request();
        script.name("data.nc");
        let operation = Operation::Io { io: BLOCK, form: Form::Nonblocking(request) };
        script.during(0, 1).call("MPI_File_iread", operation, Outcome::Done);
        script.during(5, 12).wait(request, Status::Done);
    });
    assert_parts(&run.total, [4, 0, 0, 0, 0, 8]);
    assert_eq!((run.total.overlap, run.io[0].seconds), (ms(4), ms(8)));
}
