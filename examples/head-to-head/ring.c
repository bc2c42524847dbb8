// A hang that small tests do not show. Each rank sends a row of cells to its right neighbour, and only then receives
// one from its left. That works as long as MPI buffers the sends, which it does only for small messages.
//
//     mpicc -g ring.c -o ring
//     racetrace run --runs 1 -- mpirun -np 3 ./ring 10
//     racetrace confirm
//
// With `mended` after the number of cells, it uses MPI_Sendrecv, which needs no buffering.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void shift(const double *row, double *halo, int cells, int left, int right) {
    MPI_Send(row, cells, MPI_DOUBLE, right, 0, MPI_COMM_WORLD);
    MPI_Recv(halo, cells, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void mended_shift(const double *row, double *halo, int cells, int left, int right) {
    MPI_Sendrecv(row, cells, MPI_DOUBLE, right, 0, halo, cells, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int cells = argc > 1 ? atoi(argv[1]) : 10;
    int is_mended = argc > 2 && strcmp(argv[2], "mended") == 0;
    double *row = cells > 0 ? calloc(cells, 2 * sizeof *row) : NULL;
    if (!row) {
        fprintf(stderr, "usage: ring [CELLS [mended]], with at least one cell and no more than fit into memory\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    double *halo = row + cells;
    for (int cell = 0; cell < cells; cell++) row[cell] = rank;

    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    if (is_mended) {
        mended_shift(row, halo, cells, left, right);
    } else {
        shift(row, halo, cells, left, right);
    }
    if (rank == 0) printf("rank 0 got %d cells from rank %g\n", cells, halo[cells - 1]);
    free(row);
    return MPI_Finalize();
}
