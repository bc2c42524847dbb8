//! What a run's figures leave out, and what they rest on, in words.

use crate::view::analysis::notes::on_doubt;
use racetrace_analyzer::matching::Coverage;
use racetrace_analyzer::pipeline::Doubt;
use racetrace_analyzer::store::Exit;
use racetrace_analyzer::timing::{JobCaveat, RunTiming, TimingNote};

pub fn of(run: &RunTiming) -> Vec<String> {
    run.notes.iter().map(sentence).collect()
}

fn sentence(note: &TimingNote) -> String {
    match note {
        TimingNote::Fault(fault) => format!("{fault}."),
        TimingNote::MoreFaults(count) => format!("Its files have {count} more faults."),
        TimingNote::Overran(_) => "The times end at MPI_Finalize, and leave out all that followed it.".into(),
        TimingNote::Incomplete(exit) if exit.is_stop() => {
            "The run is incomplete: its times reach to when it was ended.".into()
        }
        TimingNote::Incomplete(Exit::Code(_) | Exit::Signal(_)) => {
            "The run is incomplete: the time of a rank that died, or stopped outside MPI, ends at its last record."
                .into()
        }
        TimingNote::Incomplete(_) => {
            "The run is incomplete, and when it ended is not known: it may have waited long after its last record."
                .into()
        }
        TimingNote::Partial(Coverage::Nothing) => on_doubt(&Doubt::Partial(Coverage::Nothing)),
        TimingNote::Partial(_) => {
            "This is a part of the run. Waiting for a message that crosses its edge counts as transfer.".into()
        }
        TimingNote::Steered => {
            "The recorder added noise, forced an order or hashed messages, which changes the times.".into()
        }
        TimingNote::OnRanks(caveat, first, 0) => on_ranks(caveat, &format!("rank {first}")),
        TimingNote::OnRanks(caveat, first, more) => on_ranks(caveat, &format!("rank {first} and {more} more")),
    }
}

fn on_ranks(caveat: &JobCaveat, ranks: &str) -> String {
    match caveat {
        JobCaveat::Unreturned(site) => format!(
            "A call that never returned counts as waiting, to the end of the run: {ranks}, the first in {site}."
        ),
        JobCaveat::UnboundedClock => format!(
            "Messages do not bound the clock of {ranks} from both sides. Its waits, and those for it, rest on the \
             guess that the hosts left MPI_Init together."
        ),
        JobCaveat::SeveralThreads => format!(
            "Several threads call MPI on {ranks}. A rank's times are those of the thread that initialised MPI; \
             regions and call sites count all threads."
        ),
        JobCaveat::UncertainMatching => format!(
            "Which send met which receive is uncertain on {ranks}, and with it the line between waits and transfer."
        ),
        JobCaveat::UnmodelledCalls => format!(
            "Some calls on {ranks}, such as one-sided ones, are not modelled: waiting in them counts as transfer."
        ),
    }
}
