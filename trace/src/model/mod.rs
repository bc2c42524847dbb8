//! What a trace says. The order of fields and variants is free: `format` gives them their bytes.

mod arguments;
mod call;
mod context;
mod ending;
mod float_sums;
mod ids;
mod inputs;
mod name;
mod outcome;
mod ranks;
mod trace;

pub use {
    arguments::*, call::*, context::*, ending::*, float_sums::*, ids::*, inputs::*, name::*, outcome::*, ranks::*,
    trace::*,
};
