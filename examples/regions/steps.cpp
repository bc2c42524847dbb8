// Three time steps with regions, in C++.
//
//     mpicxx -g steps.cpp -o steps
//     racetrace record --runs 3 --out runs -- mpirun -np 4 ./steps
//     racetrace timing runs
#include "racetrace_regions.h"
#include <iostream>
#include <mpi.h>

static double sum_over_ranks(double part) {
    racetrace::Region region("sum");
    double total;
    MPI_Allreduce(&part, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    double total = 0;
    for (int step = 1; step <= 3; step++) {
        racetrace_time_step(step);
        racetrace::Region region("solve");
        total = sum_over_ranks(total + rank);
    }
    if (rank == 0) std::cout << "total " << total << '\n';
    return MPI_Finalize();
}
