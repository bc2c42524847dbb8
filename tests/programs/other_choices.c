// other_choices CASE, on three ranks. Lines that a finding must name end in its case.
#include "case.h"
#include <string.h>

#define IGNORE MPI_STATUS_IGNORE

static int values[2];
static MPI_Comm comm;
static MPI_Request request;

static void neighbours(void) {
    int others[] = {(rank + 1) % 3, (rank + 2) % 3};
    MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){2}, others, (int[]){1, 1}, MPI_INFO_NULL, 0, &comm); // neighbours
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, values, 1, MPI_INT, comm);
}

static void overtaking(void) {
    MPI_Info info;
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    for (int turn = 0; turn < 2; turn++) {
        if (rank == 1) MPI_Send(&turn, 1, MPI_INT, 0, 0, comm);
        if (rank == 0) MPI_Recv(values, 1, MPI_INT, 1, 0, comm, IGNORE); // overtaking
    }
}

static void cancelled(void) {
    MPI_Status status;
    int is_cancelled = 0;
    if (rank == 1) {
        MPI_Isend(values, 1, MPI_INT, 0, 0, WORLD, &request);
        MPI_Cancel(&request); // cancelled
        MPI_Wait(&request, &status), MPI_Test_cancelled(&status, &is_cancelled);
    }
    MPI_Bcast(&is_cancelled, 1, MPI_INT, 1, WORLD);
    if (rank == 0 && !is_cancelled) MPI_Recv(values, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}

#define CASE(name) if (!strcmp(arguments[1], #name)) name()

int main(int count, char **arguments) {
    start();
    CASE(neighbours); CASE(overtaking); CASE(cancelled);
    return MPI_Finalize();
}
