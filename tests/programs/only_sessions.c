// A racing gather that never calls MPI_Init.
#include <mpi.h>

int main(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int rank, size;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "gather", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
    if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 0, 0, comm);
    for (int left = size - 1, value; rank == 0 && left > 0; left--)
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE); // gather
    MPI_Group_free(&group), MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
}
