//! What the trials of one caller have shown.

use crate::compare::outputs::OutputDifference;
use crate::compare::payloads::Difference;
use crate::compare::sources::Effect;
use crate::detect::actions::Action;
use crate::experiment::replay::{Departure, departure};
use crate::experiment::trial::{Trial, TrialFailure};
use crate::matching::Run;
use crate::symbols::{Place, Symbols};
use racetrace_trace::Rank;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Conclusion {
    /// `None` if nothing could be decided.
    pub effect: Option<Effect>,
    /// How many other answers were forced and given.
    pub alternatives: u32,
    pub remarks: Vec<Remark>,
    pub witness: Option<PathBuf>,
    pub forced_stack: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Remark {
    /// It came back in every replay.
    Shown(Observation),
    /// Other callers were answered differently too.
    SharedWith(Vec<Place>),
    /// A failure that did not come back, and whose alternative was then forced again.
    Dismissed(Observation),
    /// A failure that did not come back, for the second time.
    NotRepeated(Observation),
    /// One of the two runs ran out of time while it worked.
    Overrun(Observation),
    /// An unchanged replay ended otherwise than the control. `None` is a success.
    Unsteady(Observation, Option<TrialFailure>),
    /// The replays that were to verify a difference did not follow their runs.
    Unverified(Rank, Action),
    /// What varies between unchanged replays was set aside.
    VariationIgnored,
    /// So many forced answers were not given.
    NotForced(u32),
    FailsEitherWay(TrialFailure),
    NoChoice,
    NoAlternative,
    NoControl(ControlProblem),
    Untried,
}

/// What came of giving a rank another answer.
#[derive(Clone, Debug)]
pub struct Observation {
    pub rank: Rank,
    pub forced: Action,
    /// The digest of the call's stack.
    pub stack: u64,
    pub consequence: Consequence,
}

#[derive(Clone, Debug)]
pub enum Consequence {
    Fails(TrialFailure),
    /// The recorded run fails in this way.
    Succeeds(TrialFailure),
    Output(OutputDifference),
    Data(Box<Difference>),
}

/// Why an unchanged replay cannot stand for its recording.
#[derive(Clone, Debug)]
pub enum ControlProblem {
    Departs(Departure),
    Fails(TrialFailure),
    LacksResult(PathBuf),
    Unsound,
}

impl Consequence {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Fails(_) | Self::Succeeds(_) => Effect::Fails,
            Self::Output(_) => Effect::ChangesOutput,
            Self::Data(_) => Effect::ChangesData,
        }
    }
}

impl ControlProblem {
    pub(super) fn of(recording: &Run, control: &Trial, symbols: &Symbols) -> Option<Self> {
        let run = &control.analyzed.run;
        match (departure(recording, run, symbols), &control.failure, &control.missing_result) {
            (Some(departure), ..) => Some(Self::Departs(departure)),
            (_, Some(failure), _) if recording.has_succeeded() || run.jobs.is_empty() => {
                Some(Self::Fails(failure.clone()))
            }
            (_, None, Some(file)) => Some(Self::LacksResult(file.clone())),
            _ => (!control.is_sound()).then_some(Self::Unsound),
        }
    }

    /// Whether the user must mend something before any source can be tried.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Fails(_) | Self::LacksResult(_))
    }
}
