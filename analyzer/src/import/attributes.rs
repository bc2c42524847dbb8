//! The GraphML attributes that are read and written. Those up to `callstack` are ANACIN-X's.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Of the graph; all others are of a node.
    Complete,
}

impl Attribute {
    /// Each with its name and its GraphML type, in the order of the variants.
    pub const ALL: [(Self, &'static str, &'static str); 13] = [
        (Self::EventType, "event_type", "string"),
        (Self::LogicalTime, "logical_time", "double"),
        (Self::WallTime, "wall_time", "double"),
        (Self::ProcessId, "process_id", "double"),
        (Self::MpiFunction, "mpi_function", "string"),
        (Self::Callstack, "callstack", "string"),
        (Self::Job, "job", "int"),
        (Self::Thread, "thread", "int"),
        (Self::CallNumber, "call_number", "long"),
        (Self::MessageLabel, "message_label", "string"),
        (Self::AllRanks, "all_ranks", "boolean"),
        (Self::Certain, "certain", "boolean"),
        (Self::Complete, "complete", "boolean"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|&(_, own, _)| own == name).map(|(attribute, ..)| attribute)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}
