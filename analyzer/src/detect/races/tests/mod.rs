mod exhaustive;
mod machine;
mod polls;
mod programs;
mod rules;
mod windows;
