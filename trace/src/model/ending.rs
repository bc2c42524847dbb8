//! How a trace ends, and how its process did.

/// A process with no death on record is still running, or was ended by someone else with a
/// signal such as SIGTERM or SIGKILL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Death {
    /// The rank brought this signal on itself, as by a fault, `abort`, a closed pipe or its own timer.
    Signal(i32),
    /// Another process sent it this signal, or the kernel did at a limit on time.
    Killed(i32),
    /// It called `exit` or returned from `main`. The status is as its parent sees it, from 0 to 255.
    Exit(i32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// The writer closed the file.
    Closed,
    /// The process died or is still running, or the disk filled up. All that is there is sound.
    #[default]
    Open,
    /// The trace holds what came before the damage.
    Damaged(Damage),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("damaged at byte {offset}: {cause}")]
pub struct Damage {
    /// The start of the block or field that is wrong.
    pub offset: usize,
    pub cause: DamageCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DamageCause {
    #[error("it does not start as a racetrace trace does")]
    NotATrace,
    #[error("the file is cut short")]
    CutShort,
    #[error("a checksum does not match")]
    Checksum,
    #[error("a record cannot be decoded, or is over the size limit")]
    Undecodable,
    #[error("a record is out of place or refers to nothing")]
    Inconsistent,
    #[error("it has more ranks or threads than the limit")]
    OverLimit,
}
