// self_send ROUNDS FRAMES: Irecv, Send and Wait to self, from that deep in the stack.
// Prints the nanoseconds of CPU time per call.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// The whole process, so that a tracer's system calls and helper threads count.
static double cpu_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static void send_to_self(long rounds) {
    int rank, out = 0, in;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long round = 0; round < rounds; round++) {
        MPI_Request request;
        MPI_Irecv(&in, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

__attribute__((noinline)) static void descend(int frames, long rounds) {
    if (frames > 0) descend(frames - 1, rounds); else send_to_self(rounds);
    // With something left to do, the compiler keeps the frame.
    __asm__ volatile("");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    long rounds = atol(argv[1]);
    double start = cpu_nanoseconds();
    descend(atoi(argv[2]), rounds);
    printf("nanoseconds per call: %.2f\n", (cpu_nanoseconds() - start) / (3 * rounds));
    return MPI_Finalize();
}
