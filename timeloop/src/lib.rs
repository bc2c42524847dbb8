//! Named sweeps and timers for MPI time loops.
