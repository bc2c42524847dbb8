// Rank 1 sends a field that it never set, and a sum spreads it. The environment's LEFTOVER
// stands for what the memory held.
#include "case.h"

int main(void) {
    start();
    int cell[2] = {1, 0};
    if (rank == 1) cell[1] = atoi(getenv("LEFTOVER"));
    if (rank == 1) MPI_Send(cell, 2, MPI_INT, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(cell, 2, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, cell, 2, MPI_INT, MPI_SUM, WORLD);
    return MPI_Finalize();
}
