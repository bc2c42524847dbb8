// Binds large-count functions weakly, as mpi4py 4 does, and uses them if they seem to be there.
#include "expect.h"

#if MPI_VERSION < 4
__attribute__((weak)) int MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm);
__attribute__((weak)) int MPI_Iallgatherv_c(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                                            const MPI_Aint *, MPI_Datatype, MPI_Comm, MPI_Request *);
#endif

int main(void) {
    start();
    int own[] = {rank + 1, rank + 1}, all[4] = {0};
    MPI_Count counts[] = {1, 2};
    MPI_Aint offsets[] = {3, 0};
    MPI_Request request;
    expect("MPI_Iallgatherv root=-1 bytes=%d hears=all", 4 * (rank + 1));
    MPI_Iallgatherv_c(own, rank + 1, MPI_INT, all, counts, offsets, MPI_INT, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect("MPI_Bcast root=1 bytes=8 hears=all");
    MPI_Bcast_c(own, 2, MPI_INT, 1, WORLD);
    REQUIRE(all[0] == 2 && all[1] == 2 && all[2] == 0 && all[3] == 1 && own[1] == 2);
    return MPI_Finalize();
}
