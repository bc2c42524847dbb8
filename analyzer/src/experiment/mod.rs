//! Plans for running a program again, and the judging of what comes of it.

pub mod confirm;
pub mod effects;
pub mod explain;
pub mod noise;
pub mod readings;
pub mod replay;
mod replayer;
pub mod settling;
mod timings;
pub mod trial;
