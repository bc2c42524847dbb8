//! The GraphML attributes that are read and written. Those up to `callstack` are ANACIN-X's.

use strum::{Display, EnumIter, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Attribute {
    EventType,
    LogicalTime,
    WallTime,
    ProcessId,
    MpiFunction,
    Callstack,
    Job,
    Thread,
    CallNumber,
    MessageLabel,
    AllRanks,
    Certain,
    Complete,
}

impl Attribute {
    /// The element that has it.
    pub fn owner(self) -> &'static str {
        if self == Self::Complete { "graph" } else { "node" }
    }

    pub fn graphml_type(self) -> &'static str {
        match self {
            Self::EventType | Self::MpiFunction | Self::Callstack | Self::MessageLabel => "string",
            Self::LogicalTime | Self::WallTime | Self::ProcessId => "double",
            Self::Job | Self::Thread => "int",
            Self::CallNumber => "long",
            Self::AllRanks | Self::Certain | Self::Complete => "boolean",
        }
    }
}
