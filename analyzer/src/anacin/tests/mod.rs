mod graphs;
mod policies;
