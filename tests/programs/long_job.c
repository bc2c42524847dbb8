// long_job STEPS [hang]: a ring whose messages are always one step ahead of their receives, and a racing gather.
// It marks its steps, and switches recording on for steps 10 to 14 and 20 to 24.
#include "case.h"
#include <dlfcn.h>

int main(int count, char **arguments) {
    start();
    void (*mark)(unsigned long) = dlsym(RTLD_DEFAULT, "racetrace_step");
    int steps = atoi(arguments[1]), in, out = 0;
    MPI_Request ahead;
    MPI_Isend(&out, 1, MPI_INT, (rank + 1) % size, 0, WORLD, &ahead);
    for (int step = 0; step < steps; step++) {
        if (step % 5 == 0) MPI_Pcontrol(step == 10 || step == 20);
        mark(step);
        MPI_Recv(&in, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&ahead, MPI_STATUS_IGNORE);
        MPI_Isend(&out, 1, MPI_INT, (rank + 1) % size, 0, WORLD, &ahead);
        if (rank > 0) MPI_Send(&out, 1, MPI_INT, 0, 1, WORLD);
        for (int i = 1; rank == 0 && i < size; i++) MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE); // gather
        MPI_Barrier(WORLD);
    }
    MPI_Recv(&in, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&ahead, MPI_STATUS_IGNORE);
    if (count > 2 && rank == 0) while (access("go", F_OK) != 0) sleep_ms(1);
    if (count > 2 && (rank > 0 || arguments[2][0] == 'h')) MPI_Recv(&in, 1, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE); // hang
    for (int to = 1; count > 2 && rank == 0 && to < size; to++) MPI_Send(&out, 1, MPI_INT, to, 5, WORLD);
    return MPI_Finalize();
}
