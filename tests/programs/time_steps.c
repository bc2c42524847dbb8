// time_steps STEPS: each step has tags of its own, a racing gather, a loop of polls and a ring of persistent requests.
// The file `slow`, if there is one, names the rank that sends late.
#include "case.h"
#include <dlfcn.h>

int main(int count, char **arguments) {
    start();
    void (*begin)(const char *, size_t) = dlsym(RTLD_DEFAULT, "racetrace_begin");
    void (*mark)(unsigned long) = dlsym(RTLD_DEFAULT, "racetrace_step");
    int slow = 0, in, out = 0, found;
    FILE *file = fopen("slow", "r");
    if (file && fscanf(file, "%d", &slow) != 1) return 1;
    MPI_Request ring[2];
    MPI_Status status;
    MPI_Recv_init(&in, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, ring);
    MPI_Send_init(&out, 1, MPI_INT, (rank + 1) % size, 0, WORLD, ring + 1);
    begin("loop", 4);
    for (int step = 1; step <= atoi(arguments[count - 1]); step++) {
        mark(step);
        if (rank == slow) sleep_ms(10);
        if (rank > 0) MPI_Send(&out, 1, MPI_INT, 0, step, WORLD);
        for (int i = 1; rank == 0 && i < size; i++) {
            do MPI_Iprobe(MPI_ANY_SOURCE, step, WORLD, &found, &status); // gather
            while (!found);
            MPI_Recv(&in, 1, MPI_INT, status.MPI_SOURCE, step, WORLD, MPI_STATUS_IGNORE);
            printf("%d", status.MPI_SOURCE);
        }
        MPI_Startall(2, ring);
        MPI_Waitall(2, ring, MPI_STATUSES_IGNORE);
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
