//! Plans for running a program again, and the judging of what comes of it.

pub mod confirm;
pub mod effects;
pub mod noise;
pub mod replay;
pub mod trial;
