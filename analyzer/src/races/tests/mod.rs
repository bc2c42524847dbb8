mod exhaustive;
mod machine;
mod rules;
