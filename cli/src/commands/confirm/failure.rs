//! The ways in which a run goes wrong, and whether a replay went wrong in the same way.

use super::trial_runner::Trial;
use racetrace_analyzer::experiment::replay::calls_reached;
use racetrace_analyzer::store::Exit;
use racetrace_trace::Death;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// All ranks waited, and none got any further.
    Hang,
    /// It ran out of time while it was still at work, so it may only be slow.
    Overrun,
    /// It ran to its end, and `--check` refused it.
    Rejection,
    /// A signal, an abort, an error status, or an exit before MPI_Finalize.
    Error,
}

impl Failure {
    pub fn of(trial: &Trial) -> Option<Self> {
        let manifest = &trial.manifest;
        trial.failure.as_ref().map(|_| match manifest.exit {
            Exit::TimedOut if manifest.timeout.is_some_and(|limit| manifest.seconds >= limit) => Self::Overrun,
            Exit::TimedOut => Self::Hang,
            Exit::Code(0) if trial.analyzed.run.is_complete() => Self::Rejection,
            _ => Self::Error,
        })
    }
}

impl Trial {
    /// Whether this replay kept to its plans, and then succeeded or failed as `original` did.
    pub fn ends_like(&self, original: &Self) -> bool {
        let [own, theirs] = [self, original].map(|trial| calls_reached(&trial.analyzed.run));
        let is_same_place = match Failure::of(self) {
            None | Some(Failure::Overrun | Failure::Rejection) => true,
            Some(Failure::Hang) => own == theirs,
            // When one rank dies, the launcher kills the others wherever they are, and may mix their statuses.
            Some(Failure::Error) => {
                let deaths = [self, original].map(deaths);
                let mut at_one_place = (0..own.len()).filter(|&rank| own.get(rank) == theirs.get(rank));
                if deaths.iter().all(|deaths| deaths.iter().any(Option::is_some)) {
                    at_one_place.any(|rank| deaths[0][rank].is_some() && deaths[0][rank] == deaths[1][rank])
                } else {
                    own == theirs || self.manifest.exit == original.manifest.exit && at_one_place.next().is_some()
                }
            }
        };
        self.is_sound() && Failure::of(self) == Failure::of(original) && is_same_place
    }
}

/// By rank, how it ended, if it left a record of that.
fn deaths(trial: &Trial) -> Vec<Option<Death>> {
    trial.analyzed.run.processes().map(|process| process.trace.death).collect()
}
