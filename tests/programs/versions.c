// The program that the tests of `diff` edit. An optimiser inlines `shift`, unrolls the loops, and jumps out of `meet`.
#include <mpi.h>
#include <stdio.h>

enum { WIDTH = 8 };
static double out[WIDTH], in[WIDTH];

static void shift(int to, int from, int tag) {
    MPI_Sendrecv(out, WIDTH, MPI_DOUBLE, to, tag, in, WIDTH, MPI_DOUBLE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) void meet(void) {
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double own = rank, sum = 0;
    for (int step = 0; step < 4; step++) {
        shift((rank + 1) % size, (rank + size - 1) % size, 0);
        shift((rank + size - 1) % size, (rank + 1) % size, 1);
        meet();
        MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("sum %g\n", sum);
    MPI_Finalize();
}
