//! What a trace says. The order of fields and variants is free: `format` gives them their bytes.

mod arguments;
mod call;
mod context;
mod ending;
mod float_sums;
mod ids;
mod inputs;
mod name;
mod note;
mod one_sided;
mod outcome;
mod ranks;
mod trace;

pub use {
    arguments::*, call::*, context::*, ending::*, float_sums::*, ids::*, inputs::*, name::*, note::*, one_sided::*,
    outcome::*, ranks::*, trace::*,
};
