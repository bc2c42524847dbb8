//! The library that racetrace preloads into an MPI program.
