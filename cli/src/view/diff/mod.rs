//! A diff of two folders as text, JSON and a page, and its gate. All of them call the folders A and B.

mod calls;
mod conditions;
pub mod gate;
pub mod json;
mod notes;
mod outputs;
pub mod page;
mod results;
pub mod summary;
mod verdict;

const SIDES: [&str; 2] = ["A", "B"];
