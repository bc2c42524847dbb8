// On three ranks: races whose other side has a known effect. The argument picks one.
// Each race has one other side, whichever way it went.
#include "case.h"
#include <signal.h>
#include <string.h>

static MPI_Status status;

// Returns, on rank 0, the rank whose message came first. A macro, so that each use has its own line.
#define FIRST(tag) \
    (rank ? (sleep_ms(20 * (rank - 1)), MPI_Send(NULL, 0, MPI_INT, 0, tag, WORLD), 0) \
          : (MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &status), \
             MPI_Recv(NULL, 0, MPI_INT, 3 - status.MPI_SOURCE, tag, WORLD, MPI_STATUS_IGNORE), status.MPI_SOURCE))

// A harmless race, and then one whose rival is as likely as not unless it stays pinned.
static void two(void) {
    double began = MPI_Wtime();
    (void)FIRST(0); // harmless
    MPI_Barrier(WORLD);
    if (rank > 0) {
        jitter();
        MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status); // harmful
        MPI_Recv(NULL, 0, MPI_INT, 3 - status.MPI_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
        printf("winner %d, ticks %.0f\n", status.MPI_SOURCE, 1e9 * (MPI_Wtime() - began));
    }
    MPI_Barrier(WORLD);
    jitter();
    printf("rank %d is done at %ld\n", rank, (long)time(NULL));
}

// The same lines in another order.
static void order(void) {
    int first = FIRST(0);
    printf(rank ? "rank %d is done\n" : "from %d\nfrom %d\n", rank ? rank : first, 3 - first);
}

static void data(void) {
    int first = FIRST(0);
    MPI_Bcast(&first, 1, MPI_INT, 0, WORLD);
}

static void file(void) {
    int first = FIRST(0);
    if (rank == 0) fprintf(fopen("result", "w"), "%d\n", first);
}

// Only the winner sends again, so the recorded sender of the later receives is stale once the race is forced.
static void stale(void) {
    int first = FIRST(0);
    MPI_Request request;
    if (rank == 0) {
        for (int other = 1; other < 3; other++) MPI_Send(NULL, 0, MPI_INT, other, other == first, WORLD);
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status);
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &request);
        MPI_Wait(&request, &status);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, MPI_ANY_TAG, WORLD, &status);
        for (int i = 0; i < 2 * status.MPI_TAG; i++) MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    }
}

// In the first run, which makes the file `go`, rank 2 is sure to come second. MPI cannot know of that order.
static void first_then_second(int count) {
    int values[2] = {0};
    if (rank == 0) {
        MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        fclose(fopen("go", "w"));
        MPI_Recv(values, count, MPI_INT, 2, 0, WORLD, &status);
    } else {
        while (rank == 2 && access("go", F_OK)) sleep_ms(1);
        sleep_ms(100 * (rank - 1));
        MPI_Send(values, rank == 2 ? count : 1, MPI_INT, 0, 0, WORLD);
    }
}

// If the wildcard takes rank 2's message, the second receive waits for ever, or the first is too short.
static void hang(void) { first_then_second(1); }
static void overflow(void) { first_then_second(2); }

// The same, but the program never sees the wildcard's answer.
static void starved(void) {
    MPI_Request request;
    if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        MPI_Recv(NULL, 0, MPI_INT, 1, 1, WORLD, &status);
        fclose(fopen("go", "w"));
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, &status);
        MPI_Wait(&request, &status);
    } else {
        while (rank == 2 && access("go", F_OK)) sleep_ms(1);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
        if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
    }
}

// The same as `hang`, in a loop of polls.
static void spins(void) {
    int is_there = 0;
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        fclose(fopen("go", "w"));
        while (!is_there) MPI_Iprobe(2, 0, WORLD, &is_there, &status);
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, &status);
    } else {
        while (rank == 2 && access("go", F_OK)) sleep_ms(1);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    }
}

// MPI would let the first wildcard take rank 2's message, but every library holds that back in MPI_Comm_dup.
static void held_back(int is_blocking) {
    MPI_Comm copy;
    MPI_Request request;
    for (int round = 1; round <= 2; round++) {
        if (rank == round) MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, WORLD, &status);
        if (rank == 0 && is_blocking) {
            MPI_Sendrecv(NULL, 0, MPI_INT, round, 0, NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        } else if (rank == 0) {
            MPI_Recv_init(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
            MPI_Start(&request);
            MPI_Send(NULL, 0, MPI_INT, round, 0, WORLD);
            MPI_Wait(&request, &status);
            MPI_Request_free(&request);
        }
        MPI_Comm_dup(WORLD, &copy);
        MPI_Comm_free(&copy);
    }
}
static void held_sendrecv(void) { held_back(1); }
static void held_persistent(void) { held_back(0); }

// A harmless race. Rank 0 is then killed if the environment says so.
static void killed(void) {
    (void)FIRST(0);
    if (rank == 0 && getenv("IS_KILLED")) raise(SIGKILL);
}

static void simulated_time(void) {
    int first = FIRST(0);
    if (rank == 0) printf("impact at time %d.25\n", first);
}

int main(int argc, char **argv) {
    start();
    MPI_Barrier(WORLD);
#define CASE(name) if (argc == 2 && !strcmp(argv[1], #name)) name();
    CASE(two) CASE(order) CASE(data) CASE(file) CASE(stale) CASE(hang) CASE(overflow)
    CASE(starved) CASE(spins) CASE(held_sendrecv) CASE(held_persistent) CASE(killed) CASE(simulated_time)
    return MPI_Finalize();
}
