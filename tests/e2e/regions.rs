//! Regions from each language reach the trace, and change no fingerprint.

use crate::benchmarks;
use crate::support::{Mpi, Scratch, mpi_turn, run};
use racetrace_trace::Mark;
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/regions");
const ON_TWO_RANKS: [&str; 3] = ["mpiexec.openmpi", "-n", "2"];

/// Each rank's marks and calls, in order: `#1` is a step, `name(` a region's beginning and `)` its end.
fn timelines(scratch: &Scratch) -> Vec<String> {
    let timeline = |trace: racetrace_trace::Trace| {
        let marks = trace.marks.iter().map(|timed| match timed.mark {
            Mark::Step(number) => (timed.events_before, format!("#{number}")),
            Mark::Begin(name) => (timed.events_before, format!("{}(", trace.names[name.0 as usize])),
            Mark::End => (timed.events_before, ")".to_owned()),
        });
        let calls = trace.events.iter().map(|event| trace.sites[trace.call(event).site.0 as usize].function.clone());
        let mut words: Vec<_> = marks.chain((0..).zip(calls)).collect();
        words.sort_by_key(|(position, _)| *position);
        words.into_iter().map(|(_, word)| word).collect::<Vec<_>>().join(" ")
    };
    scratch.traces("run001").iter().map(|file| timeline(racetrace_trace::read(file).unwrap())).collect()
}

fn fingerprint(scratch: &Scratch) -> Value {
    scratch.analysis()["runs"][0]["fingerprint"].take()
}

/// The fingerprint of the C example with its marks taken out.
static UNMARKED: LazyLock<Value> = LazyLock::new(|| {
    let scratch = Scratch::new();
    let source = fs::read_to_string(format!("{EXAMPLES}/steps.c")).unwrap();
    scratch.write("steps.c", &source.lines().filter(|line| !line.contains("racetrace")).collect::<Vec<_>>().join("\n"));
    Mpi::OpenMpi.compile(&scratch.path("steps.c"), &scratch.path("steps"), &[]);
    scratch.record(&[], &[&ON_TWO_RANKS[..], &["./steps"]].concat()).success();
    fingerprint(&scratch)
});

fn check_example(scratch: &Scratch, program: &[&str]) {
    let command = [&ON_TWO_RANKS, program].concat();
    let alone = {
        let _turn = mpi_turn();
        run(scratch.command("timeout").arg("120").args(&command)).success()
    };
    assert_eq!(alone.stdout, "total 7\n");

    scratch.record(&[], &command).success();
    assert_eq!(scratch.read("runs/run001/stdout"), alone.stdout);
    let steps = [1, 2, 3].map(|step| format!("#{step} solve( sum( MPI_Allreduce ) )")).join(" ");
    let marked: Vec<_> = timelines(scratch).iter().map(|timeline| timeline.contains(&steps)).collect();
    assert_eq!(marked, [true; 2], "{:?}", timelines(scratch));
    assert!(UNMARKED.is_string());
    assert_eq!(fingerprint(scratch), *UNMARKED);
}

fn check_compiled(first_source: &str, flags: &[&str]) {
    let scratch = Scratch::new();
    Mpi::OpenMpi.compile(&Path::new(EXAMPLES).join(first_source), &scratch.path("steps"), flags);
    check_example(&scratch, &["./steps"]);
}

#[test]
fn c_marks_regions_even_without_position_independent_code() {
    check_compiled("steps.c", &["-fno-pie", "-no-pie"]);
}

#[test]
fn cpp_marks_regions() {
    check_compiled("steps.cpp", &[]);
}

#[test]
fn fortran_marks_regions() {
    check_compiled("racetrace_regions.f90", &[&format!("{EXAMPLES}/steps.f90")]);
}

#[test]
fn python_marks_regions() {
    check_example(&Scratch::new(), &["/usr/bin/python3", "-B", &format!("{EXAMPLES}/steps.py")]);
}

#[test]
fn the_steps_and_sweeps_of_a_time_loop_are_regions() {
    let scratch = Scratch::new();
    scratch.record(&[], &benchmarks::launch(2, "message-race --iterations 2")).success();
    let expected = ["MPI_Recv", "MPI_Send"].map(|call| {
        let steps = [0, 1].map(|step| format!("#{step} barrier( MPI_Barrier ) gather( {call} )")).join(" ");
        format!("MPI_Init_thread {steps} MPI_Allreduce MPI_Finalize")
    });
    assert_eq!(timelines(&scratch), expected);
}
