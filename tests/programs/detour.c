// On three ranks: rank 0 takes one message from anyone. The file `sender` names the rank that sends it.
// With the argument `posted`, the receive is nonblocking.
#include "case.h"

int main(int argc, char **argv) {
    int sender = 0, value = 0;
    MPI_Request request;
    start();
    FILE *file = fopen("sender", "r");
    if (!file || fscanf(file, "%d", &sender) != 1) MPI_Abort(WORLD, 2);
    if (rank == sender) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 0 && argc > 1) {
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) printf("from %d\n", value);
    return MPI_Finalize();
}
