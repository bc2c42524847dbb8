//! Runs that go through the real writer, and so pass its checksums, but that no MPI would give.

use crate::nonsense::{KINDS, Nonsense, nonsense, operation};
use crate::{analyze_and_check, options, seeded};
use proptest::array::uniform3;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use racetrace_analyzer::Error;
use racetrace_analyzer::pipeline::Options;
use racetrace_analyzer::store::find_runs;
use racetrace_analyzer::timing::Timing;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{CollectiveKind, Mark, NameId, Operation, RequestId, Status};
use std::fs;
use std::path::Path;
use tempfile::TempDir;

/// What all ranks do together, in calls that take `nanos` each.
#[derive(Clone, Debug)]
struct Step {
    kind: StepKind,
    from: u32,
    to: u32,
    nanos: u64,
}

#[derive(Clone, Debug)]
enum StepKind {
    Collective(CollectiveKind),
    Mark(Mark),
    Complete(&'static str, Index),
    Message { tag: u32, send: &'static str, is_wildcard: bool, is_posted: bool },
    Nonsense(Nonsense),
}

/// How one run differs from the program.
#[derive(Clone, Debug)]
struct Variation {
    /// Each is a step that is left out, or else swapped with the next.
    edits: Vec<(Index, bool)>,
    /// By rank, the step at which it hangs, and the call in which it does.
    cuts: Option<Vec<(Index, Operation)>>,
}

#[derive(Clone, Debug)]
struct Runs {
    ranks: u32,
    program: Vec<Step>,
    variations: [Variation; 3],
}

fn step(ranks: u32, nonsense_percent: u32) -> impl Strategy<Value = Step> {
    let message = (0..2_u32, select(vec!["MPI_Ssend", "MPI_Isend", "MPI_Send"]), any::<bool>(), any::<bool>());
    let marks = vec![Mark::Begin(NameId(0)), Mark::Begin(NameId(1)), Mark::End, Mark::Step(1)];
    let completion = (select(vec!["MPI_Waitany", "MPI_Testany", "MPI_Waitsome"]), any::<Index>());
    let sense = prop_oneof![
        1 => select(KINDS).prop_map(StepKind::Collective),
        1 => select(marks).prop_map(StepKind::Mark),
        2 => completion.prop_map(|(function, request)| StepKind::Complete(function, request)),
        6 => message.prop_map(|(tag, send, is_wildcard, is_posted)| {
            StepKind::Message { tag, send, is_wildcard, is_posted }
        }),
    ];
    (0..100_u32, sense, nonsense(ranks), 0..ranks, 0..ranks, 0..1000_u64).prop_map(
        move |(draw, sense, nonsense, from, to, nanos)| Step {
            kind: if draw < nonsense_percent { StepKind::Nonsense(nonsense) } else { sense },
            from,
            to,
            nanos,
        },
    )
}

fn runs() -> impl Strategy<Value = Runs> {
    (1..=4_u32, select(vec![0, 5, 30, 100])).prop_flat_map(|(ranks, nonsense_percent)| {
        let edits = vec((any::<Index>(), proptest::bool::weighted(1.0 / 3.0)), 0..3);
        let cuts = option::weighted(1.0 / 3.0, vec((any::<Index>(), operation(ranks)), ranks as usize));
        let variation = (edits, cuts).prop_map(|(edits, cuts)| Variation { edits, cuts });
        (vec(step(ranks, nonsense_percent), 0..=60), uniform3(variation)).prop_map(move |(program, variations)| Runs {
            ranks,
            program,
            variations,
        })
    })
}

impl Step {
    /// One rank's share. `open` has its active requests, with the status that each will end with.
    fn write(self, rank: u32, script: &mut Script, open: &mut Vec<(RequestId, Status)>) {
        let Self { kind, from, to, nanos } = self;
        script.duration.0 = nanos;
        match kind {
            StepKind::Collective(kind) => script.collective("MPI_Allreduce", kind, Some(from)),
            StepKind::Mark(mark) => script.mark(mark),
            StepKind::Complete(function, request) if !open.is_empty() => {
                let (array, place) = (Vec::from_iter(open.iter().map(|it| Some(it.0))), request.index(open.len()));
                script.at(4).complete(function, &array, &[(place as u32, open.remove(place).1)]);
            }
            StepKind::Message { tag, send, is_wildcard, is_posted } => {
                match send {
                    _ if rank != from => {}
                    "MPI_Ssend" => script.at(5).ssend(to, tag),
                    "MPI_Isend" => open.push((script.at(6).isend(to, tag), Status::Done)),
                    _ => script.at(7).send(to, tag),
                }
                let source = (!is_wildcard).then_some(from);
                if rank == to && is_posted {
                    open.push((script.at(8).irecv(source, Some(tag)), script.message(from, tag)));
                } else if rank == to {
                    let pattern = script.pattern(source, None);
                    script.at(9).recv_by(pattern, from, tag);
                }
            }
            StepKind::Nonsense(nonsense) if rank == to => nonsense.write(script),
            StepKind::Complete(..) | StepKind::Nonsense(_) => {}
        }
    }
}

impl Runs {
    fn write(self) -> TempDir {
        let folder = TempDir::new().unwrap();
        for (run, Variation { edits, cuts }) in self.variations.into_iter().enumerate() {
            let mut steps = self.program.clone();
            for (at, is_left_out) in edits.into_iter().take(steps.len().saturating_sub(2)) {
                let at = at.index(steps.len() - 1);
                if is_left_out { drop(steps.remove(at)) } else { steps.swap(at, at + 1) }
            }
            write_run(&folder.path().join(format!("run{run}")), self.ranks, |rank, script| {
                let cut = cuts.as_ref().map(|cuts| &cuts[rank as usize]);
                let (end, mut open) = (cut.map_or(steps.len(), |(at, _)| at.index(steps.len() + 1)), Vec::new());
                ["a", "b"].into_iter().for_each(|name| _ = script.name(name));
                steps[..end].iter().for_each(|step| step.clone().write(rank, script, &mut open));
                if let Some((_, operation)) = cut.filter(|_| end < steps.len()) {
                    script.hang("MPI_Wait", operation.clone());
                }
            });
        }
        folder
    }
}

/// Changes bytes of a trace's first block, and gives it the checksum that they now have.
fn mangle(path: &Path, changes: &[(Index, u8)]) {
    const FIRST_BLOCK: usize = racetrace_trace::PREAMBLE_BYTES;
    let mut bytes = fs::read(path).unwrap();
    let (heading, rest) = bytes[FIRST_BLOCK..].split_at_mut(8);
    let items = &mut rest[..u32::from_le_bytes(*heading.first_chunk().unwrap()) as usize];
    changes.iter().for_each(|(at, byte)| *at.get_mut(items) = *byte);
    let checksum = items.iter().fold(0x811c_9dc5_u32, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    heading[4..].copy_from_slice(&checksum.to_le_bytes());
    fs::write(path, bytes).unwrap();
}

fn analyze_and_time(folder: &Path, options: &Options) {
    match analyze_and_check(folder, options) {
        Ok(analysis) => assert_eq!(analysis.runs.len(), 3),
        Err(Error::TooManySlices { .. }) => {}
        Err(error) => return assert!(matches!(error, Error::TooManyRanks { .. }), "{error}"),
    }
    assert!(Timing::of(&find_runs(folder).unwrap(), &Default::default(), &|_, _| {}).is_ok());
}

#[test]
fn runs_of_random_calls_are_analysed() {
    proptest!(seeded(60), |(runs in runs(), options in options())| {
        analyze_and_time(runs.write().path(), &options);
    });
}

#[test]
fn traces_with_changed_bytes_under_a_right_checksum_are_analysed() {
    let byte = prop_oneof![2 => 0..4_u8, 1 => 0..24_u8, 1 => any::<u8>()];
    // For each of the last few runs, a trace and its changes.
    let damage = vec((any::<Index>(), vec((any::<Index>(), byte), 1..3)), 1..4);
    proptest!(seeded(30), |(runs in runs(), damage in damage, options in options())| {
        let folder = runs.write();
        for (run, (trace, changes)) in find_runs(folder.path()).unwrap().iter().rev().zip(damage) {
            mangle(&run.trace_path(trace.get(&run.traces)), &changes);
        }
        analyze_and_time(folder.path(), &options);
    });
}
