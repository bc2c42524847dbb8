//! The notes under an analysis: the gaps in its evidence, and how to read its slices.

use itertools::Itertools;
use racetrace_analyzer::compare::slices::SliceNote;
use racetrace_analyzer::matching::Coverage;
use racetrace_analyzer::matching::Unpaired;
use racetrace_analyzer::pipeline::{Doubt, Setting};

pub fn on_setting(setting: &Setting) -> impl Iterator<Item = String> {
    let windows = setting.has_windows.then(|| {
        "The program's own loads and stores on window memory are not seen. `racetrace confirm` tests whether they race \
         with an access."
            .to_owned()
    });
    setting.doubts.iter().map(on_doubt).chain(windows).chain(setting.slices.notes.iter().map(on_slices))
}

pub fn on_doubt(doubt: &Doubt) -> String {
    match doubt {
        Doubt::NothingToCompare { complete: 0 } => {
            "No run is complete, so only their beginnings can be compared.".into()
        }
        Doubt::NothingToCompare { .. } => "Only one run is complete, so there is nothing to compare it with.".into(),
        Doubt::AllFailed => "No run succeeded, so what follows the failure was never seen.".into(),
        Doubt::Stalled => {
            "A run was ended long after its last progress in MPI. It may have hung, or only have needed more time."
                .into()
        }
        Doubt::LoneRanks(ranks) => format!(
            "The launcher started {ranks} ranks, and each ran alone as a job of one rank. The launcher does not fit \
             the program's MPI library."
        ),
        Doubt::Unpaired(kind, call, place) => {
            let what = match kind {
                Unpaired::Receive => "got a message that no recorded call sent, so a call was missed",
                Unpaired::SynchronousSend => "was received, but by no recorded call, so a call was missed",
                Unpaired::Send => {
                    "sent a message that no recorded call received: either it is lost, or a call was missed"
                }
                Unpaired::Collective => "was not joined by every member: either one skips it, or a call was missed",
            };
            format!("{call} at {place} {what}. A call that is not on record can hide a race.")
        }
        Doubt::Unmodelled(counts) => {
            let calls = counts.iter().map(|(function, count)| format!("{function} ({count})")).join(", ");
            format!("These calls are not modelled, and may hide a difference or rule out a race: {calls}.")
        }
        Doubt::SharedChannel => {
            "Threads of one rank share a channel or communicator, so the pairing of their messages is not certain."
                .into()
        }
        Doubt::UnseenOrder([first, second]) => format!(
            "The calls at {first} and {second} use the same memory, and no MPI call orders them. That is a race, unless \
             a flag in window memory or a lock between threads does."
        ),
        Doubt::UnseenReceive => {
            "A wildcard receive or a cancelled one was never completed, so what it took is unknown.".into()
        }
        Doubt::Partial(Coverage::Nothing) => {
            "No call was recorded. --pcontrol needs a call of MPI_Pcontrol(1), --steps needs \
            marked steps with those numbers, and --seconds a run that lasts so long."
                .into()
        }
        Doubt::Partial(Coverage::Arbitrary) => {
            "Only a part of each run is on record. Its edges depend on time, size or \
            threads, or the ranks did not switch equally often, so the runs' messages were not compared."
                .into()
        }
        Doubt::Partial(Coverage::Marked | Coverage::Whole) => {
            "Only a part of each run was recorded, and nothing is known of the rest.".into()
        }
        Doubt::Imported => "Imported graphs hold no wildcards, tags or sizes, so no race or source can be found in \
            them, nor ruled out. They are taken to be runs of one program on one input."
            .into(),
        Doubt::UntriedPolls { places, .. } => format!(
            "No poll at {} ever failed, so what the program does then is unknown. `racetrace confirm` finds out.",
            places.iter().join(" or ")
        ),
        Doubt::UnsettledOutput => {
            "The outputs differ, and no control run has shown whether only in timings or the mixing \
            of ranks' lines. For whole runs, `racetrace explain` settles it."
                .into()
        }
        Doubt::FailedSend => "A send failed, and in another run it may go through.".into(),
    }
}

pub fn on_slices(note: &SliceNote) -> String {
    match note {
        SliceNote::NoEvents => "The ranks to be sliced have no events.".into(),
        SliceNote::NoBarrier => "There is no barrier over all ranks to cut at; try --slice count:20.".into(),
        SliceNote::NoBarrierForWindows => "There is no barrier over all ranks to cut at.".into(),
        SliceNote::NoCollective => "There is no collective over all ranks to cut at; try --slice count:20.".into(),
        SliceNote::MarksNotImported => "An imported graph has no steps or regions.".into(),
        SliceNote::NoSteps => "The program marks no steps.".into(),
        SliceNote::NoRegions => "The program marks no regions.".into(),
        SliceNote::NoSuchRegion { wanted, others } => {
            format!("The program marks no region {wanted:?}; among its regions are {others:?}.")
        }
        SliceNote::Uneven { least, most } => {
            format!("Runs have from {least} to {most} slices. Where a run has none, it counts as an empty graph.")
        }
        SliceNote::CutShort => {
            "A run that was cut short is compared as far as it got, and has no distances after that.".into()
        }
    }
}
