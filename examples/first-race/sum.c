// Computes pi. Rank 0 adds the parts as they arrive, so the last digits change from run to run.
//     mpicc -g sum.c -o sum
//     racetrace run --runs 10 -- mpirun -np 4 ./sum
#include <mpi.h>
#include <stdio.h>

enum { PARTS = 60, POINTS = 50000 };

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2) MPI_Abort(MPI_COMM_WORLD, 2); // rank 0 only adds

    double pi = 0, step = 1.0 / (PARTS * POINTS);
    for (int i = 0; i < PARTS; i++) {
        double part = 0;
        if (rank == 0) {
            MPI_Recv(&part, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            pi += part;
        } else if (rank == 1 + i % (size - 1)) {
            for (double point = i * POINTS + 0.5; point < (i + 1) * POINTS; point++)
                part += 4 * step / (1 + point * step * point * step);
            MPI_Send(&part, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        }
    }
    if (rank == 0) printf("pi = %.17g\n", pi);
    return MPI_Finalize();
}
