//! Why a trace, or the rest of one, cannot be read.

use crate::format::VERSION;
use std::io;
use std::path::PathBuf;

/// Nothing of the file can be used.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} has trace format {found}, but this racetrace reads up to format {VERSION}; upgrade racetrace", path.display())]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("{} is {damage}", path.display())]
    Damaged { path: PathBuf, damage: Damage },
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
