//! What a trace says. The order of fields and variants is free: `format` gives them their bytes.

mod arguments;
mod call;
mod context;
mod ending;
mod float_sums;
mod gap;
mod ids;
mod inputs;
mod ledger;
mod name;
mod note;
mod one_sided;
mod outcome;
pub(crate) mod piece;
mod rank_command;
mod ranks;
mod trace;

pub use {
    arguments::*, call::*, context::*, ending::*, float_sums::*, gap::*, ids::*, inputs::*, ledger::Ledger, name::*,
    note::*, one_sided::*, outcome::*, piece::Opening, rank_command::*, ranks::*, trace::*,
};
