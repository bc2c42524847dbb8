// hard_host HOW, on one rank: `fork` makes a child that calls MPI and exits; `limit` leaves the
// trace no room to grow; `memory` makes many distinct calls and prints the growth in kilobytes.
#include "case.h"
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void talk(int rounds) {
    for (int round = 0; round < rounds; round++) {
        static char in[64], out[64];
        MPI_Request request;
        MPI_Irecv(in, sizeof in, MPI_CHAR, 0, round % 30000, WORLD, &request);
        MPI_Send(out, round % 61, MPI_CHAR, 0, round % 30000, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static long peak_kilobytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(int argc, char **argv) {
    start();
    const char *how = argv[argc - 1];
    talk(10);
    if (!strcmp(how, "fork")) {
        if (fork() == 0) {
            for (int i = 0; i < 1000; i++) MPI_Send(NULL, 0, MPI_CHAR, MPI_PROC_NULL, i, WORLD);
            _exit(0);
        }
        wait(NULL);
    }
    if (!strcmp(how, "limit")) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, 20000});
        talk(5000);
    }
    if (!strcmp(how, "memory")) {
        talk(100000);
        long before = peak_kilobytes();
        talk(600000);
        printf("%ld\n", peak_kilobytes() - before);
    }
    talk(10);
    MPI_Finalize();
    return puts("finished") < 0;
}
