// Prints a count, an energy and a time. Two lines race, and only one of them changes the result: the energy's last digits.
//     mpicc -g energy.c -o energy
//     racetrace run -- mpirun -np 4 ./energy
//     racetrace explain
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 300, PAIRS_PER_CELL = 20000, ENERGY = 1, COUNT = 2 };

static double sum_of_energies(void) {
    double total = 0, part;
    for (int cell = 0; cell < CELLS; cell++) {
        MPI_Recv(&part, 1, MPI_DOUBLE, MPI_ANY_SOURCE, ENERGY, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        total += part;
    }
    return total;
}

static int sum_of_counts(int workers) {
    int total = 0, part;
    for (int worker = 0; worker < workers; worker++) {
        MPI_Recv(&part, 1, MPI_INT, MPI_ANY_SOURCE, COUNT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        total += part;
    }
    return total;
}

static void work(int worker, int workers) {
    int pairs = 0;
    for (int cell = worker; cell < CELLS; cell += workers) {
        double energy = 0, charge = cell % 2 ? -1 : 1;
        for (int pair = 1; pair <= PAIRS_PER_CELL; pair++, pairs++) energy += charge / (cell + pair);
        MPI_Send(&energy, 1, MPI_DOUBLE, 0, ENERGY, MPI_COMM_WORLD);
    }
    MPI_Send(&pairs, 1, MPI_INT, 0, COUNT, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2) MPI_Abort(MPI_COMM_WORLD, 2); // rank 0 only adds

    if (rank == 0) {
        double start = MPI_Wtime();
        double energy = sum_of_energies();
        printf("pairs  %d\n", sum_of_counts(size - 1));
        printf("energy %.17g\n", energy);
        printf("time   %.6f\n", MPI_Wtime() - start);
    } else {
        work(rank - 1, size - 1);
    }
    return MPI_Finalize();
}
