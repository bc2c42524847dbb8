// Linked into programs that use MPICH 4.0 over TCP. Its MPI_Finalize often hangs there, with or without racetrace:
// a rank waits for UCX to disconnect from a peer that already waits in a barrier of the launcher.
void *ucp_disconnect_nb(void *endpoint) { return 0; }
