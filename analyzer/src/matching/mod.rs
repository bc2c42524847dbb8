//! A run in memory: each rank's operations, with sends matched to receives and collectives to each other.

mod arrays;
mod channels;
mod collectives;
mod consistency;
mod edges;
mod hashed_ops;
mod job;
mod lookahead;
mod messages;
mod one_sided;
mod operands;
mod operations;
mod parts;
mod polls;
mod process;
mod repertoire;
mod requests;
mod run;
pub mod segments;
mod series;
mod threads;
mod vertices;
pub mod windows;

pub use arrays::with_array;
pub use channels::{Channel, Channels};
pub use collectives::Instance;
pub use consistency::Unpaired;
pub use hashed_ops::HashedOp;
pub use job::{Job, Message};
pub(crate) use lookahead::LOOKAHEAD;
pub use messages::Matching;
pub use operands::{Operands, is_completion_choice, pattern_of};
pub use operations::{
    Access, Act, Epoch, EpochKind, Op, Part, Phase, Poll, Receive, ReceiveKind, Send, Span, VertexKind,
};
pub use parts::Coverage;
pub use process::{Process, RankCall};
pub use run::Run;
pub use series::CommGroup;
