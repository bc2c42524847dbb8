// One tag on five communicators, received in the opposite order to the sends.
// Local ranks differ from world ranks, and a freed handle is used again.
#include "case.h"

enum { COUNT = 5 };

int main(void) {
    start();
    for (int round = 0; round < 2; round++) {
        MPI_Comm comms[COUNT];
        int dims[1] = {size}, periodic[1] = {1};
        MPI_Comm_dup(WORLD, &comms[0]);
        MPI_Comm_dup(WORLD, &comms[1]);
        MPI_Comm_split(WORLD, rank % 2, -rank, &comms[2]);
        MPI_Cart_create(WORLD, 1, dims, periodic, 0, &comms[3]);
        MPI_Intercomm_create(comms[2], 0, WORLD, rank % 2 ? size - 2 : size - 1, 99, &comms[4]);

        char out[64] = {0}, in[64];
        int local[COUNT], members[COUNT];
        MPI_Request requests[COUNT];
        for (int c = 0; c < COUNT; c++) {
            MPI_Comm_rank(comms[c], &local[c]);
            MPI_Comm_size(comms[c], &members[c]);
            MPI_Isend(out, 1 + c + 8 * rank, MPI_CHAR, (local[c] + 1) % members[c], 0, comms[c], &requests[c]);
        }
        for (int c = COUNT - 1; c >= 0; c--)
            MPI_Recv(in, 64, MPI_CHAR, (local[c] + members[c] - 1) % members[c], 0, comms[c], MPI_STATUS_IGNORE);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        for (int c = 0; c < COUNT; c++)
            MPI_Comm_free(&comms[c]);
    }
    return MPI_Finalize();
}
