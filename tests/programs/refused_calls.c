// Makes calls of every family that MPI refuses. It fails unless each raises exactly one error.
#include "expect.h"

static int raised;
static void count(MPI_Comm *comm, int *code, ...) { raised++; }

// MPICH 5 returns success once a handler of the program's has run.
#if defined(MPI_ABI_VERSION) || MPICH_NUMVERSION >= 50000000
#define count_errors(handler) (handler = MPI_ERRORS_RETURN)
#define REFUSED(call) REQUIRE(call != MPI_SUCCESS)
#else
#define count_errors(handler) MPI_Comm_create_errhandler(count, &handler)
#define REFUSED(call) \
    do { \
        raised = 0; \
        REQUIRE(call != MPI_SUCCESS && raised == 1); \
    } while (0)
#endif

int main(void) {
    int value = 0, flag, counts[2] = {1, 1}, offsets[2] = {0, 1}, all[2];
    MPI_Errhandler handler;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm comm, none = MPI_COMM_NULL;
    MPI_Group group;
    MPI_File file = MPI_FILE_NULL;
    MPI_Status *ignore = MPI_STATUS_IGNORE;
    start();
    count_errors(handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_group(WORLD, &group);

    REFUSED(MPI_Send(&value, 1, MPI_INT, 0, 0, none));
    REFUSED(MPI_Send(&value, 1, MPI_INT, size, 0, WORLD));
    REFUSED(MPI_Send(&value, 1, MPI_INT, 1 - rank, -5, WORLD));
    REFUSED(MPI_Ssend(&value, -1, MPI_INT, 1 - rank, 0, WORLD));
    REFUSED(MPI_Isend(&value, 1, MPI_DATATYPE_NULL, 1 - rank, 0, WORLD, &request));
    REFUSED(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, none, ignore));
    REFUSED(MPI_Recv(&value, -1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, ignore));
    REFUSED(MPI_Irecv(&value, 1, MPI_DATATYPE_NULL, MPI_ANY_SOURCE, 0, WORLD, &request));
    REFUSED(MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, size, 0, WORLD, ignore));
    REFUSED(MPI_Iprobe(MPI_ANY_SOURCE, -5, WORLD, &flag, ignore));
    REFUSED(MPI_Probe(size, 0, WORLD, ignore));
    REFUSED(MPI_Waitall(-1, &request, &(MPI_Status){0}));
    request = MPI_REQUEST_NULL;
    REFUSED(MPI_Start(&request));
    REFUSED(MPI_Request_free(&request));

    REFUSED(MPI_Barrier(none));
    REFUSED(MPI_Allgatherv(&value, 1, MPI_INT, all, counts, offsets, MPI_INT, none));
    REFUSED(MPI_Allreduce(&value, all, 1, MPI_INT, MPI_OP_NULL, WORLD));
    // A collective that one rank alone is refused does not count among its collectives.
    if (rank == 0) REFUSED(MPI_Bcast(&value, 1, MPI_INT, size, WORLD));
    if (rank == 1) REFUSED(MPI_Ibcast(&value, -1, MPI_INT, 0, WORLD, &request));

    REFUSED(MPI_Comm_dup(none, &comm));
    REFUSED(MPI_Comm_split(none, 0, 0, &comm));
    REFUSED(MPI_Comm_create_group(none, group, 0, &comm));
#ifndef OPEN_MPI
    REFUSED(MPI_Comm_create_group(WORLD, MPI_GROUP_NULL, 0, &comm));
#endif
    REFUSED(MPI_Intercomm_create(none, 0, WORLD, 0, 0, &comm));
    REFUSED(MPI_Comm_free(&none));

    // Files return their errors by default. MPICH's standard ABI crashes on a null file, also without racetrace.
#ifndef MPI_ABI_VERSION
    REQUIRE(MPI_File_write(file, &value, 1, MPI_INT, ignore) != MPI_SUCCESS);
#endif
    REQUIRE(MPI_File_open(WORLD, "missing/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);

    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, ignore);
    MPI_Allreduce(&value, all, 1, MPI_INT, MPI_SUM, WORLD);
    return MPI_Finalize();
}
