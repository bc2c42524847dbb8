// Three time steps with regions, in C.
//
//     mpicc -g steps.c -o steps
//     racetrace record --runs 3 --out runs -- mpirun -np 4 ./steps
//     racetrace timing runs
#include "racetrace_regions.h"
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    double total = 0;
    for (int step = 1; step <= 3; step++) {
        racetrace_time_step(step);
        racetrace_region_begin("solve");
        double part = total + rank;

        racetrace_region_begin("sum");
        MPI_Allreduce(&part, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        racetrace_region_end();

        racetrace_region_end();
    }
    if (rank == 0) printf("total %.0f\n", total);
    return MPI_Finalize();
}
