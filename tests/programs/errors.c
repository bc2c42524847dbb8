// errors CASE: each case has one error of MPI, or only looks as if it had. Lines that a finding must name end in its case.
#include "case.h"
#include <pthread.h>
#include <string.h>

#define IGNORE MPI_STATUS_IGNORE

static int out[64], in[64], other;
static MPI_Request requests[2];

static void send_to(int to, int tag) { MPI_Send(out, 1, MPI_INT, to, tag, WORLD); }
static void receive_from(int from, int tag) { MPI_Recv(in, 1, MPI_INT, from, tag, WORLD, IGNORE); }

static void two_cycles(void) {
    MPI_Send(out, 2, MPI_INT, other, 0, WORLD); // two_cycles
    MPI_Recv(in, 2, MPI_INT, other, 0, WORLD, IGNORE); // two_cycles
    MPI_Isend(out, 3, MPI_INT, other, 1, WORLD, requests); // two_cycles
    MPI_Wait(requests, IGNORE); // two_cycles
    MPI_Recv(in, 3, MPI_INT, other, 1, WORLD, IGNORE); // two_cycles
}

static void persistent(void) {
    MPI_Send_init(out, 1, MPI_INT, other, 0, WORLD, requests);
    MPI_Start(requests), MPI_Wait(requests, IGNORE); // persistent
    receive_from(other, 0);
    MPI_Request_free(requests);
}

static void polled(void) {
    MPI_Isend(out, 1, MPI_INT, other, 0, WORLD, requests);
    for (int done = 0; !done;) MPI_Test(requests, &done, IGNORE); // polled
    receive_from(other, 0);
}

static void exchange(void) {
    if (rank == 0) MPI_Sendrecv(out, 1, MPI_INT, 1, 0, in, 1, MPI_INT, 1, 0, WORLD, IGNORE); // exchange
    if (rank == 1) send_to(0, 0);
    MPI_Barrier(WORLD);
    if (rank == 1) receive_from(0, 0);
}

static void early_broadcast(void) {
    if (rank == 1) receive_from(0, 0);
    MPI_Ibcast(in, 1, MPI_INT, 0, WORLD, requests), MPI_Wait(requests, IGNORE); // early_broadcast
    if (rank == 0) send_to(1, 0);
}

// Rank 2 sends only once the wildcard has rank 1's message, unless a replay wants it otherwise.
static void starve(int adapts, int probes) {
    MPI_Status status;
    while (rank == 2 && !getenv("RACETRACE_PLAN") && unlink("go") != 0) sleep_ms(1);
    if (rank > 0) return send_to(0, 0);
    if (probes) MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, &status); // probed
    MPI_Recv(in, 1, MPI_INT, probes ? status.MPI_SOURCE : MPI_ANY_SOURCE, 0, WORLD, &status); // starved adapts
    if (!getenv("RACETRACE_PLAN")) fclose(fopen("go", "w"));
    receive_from(adapts ? 3 - status.MPI_SOURCE : 2, 0);
}
static void starved(void) { starve(0, 0); }
static void adapts(void) { starve(1, 0); }
static void probed(void) { starve(0, 1); }

// A farm with headers and bodies under one tag, and a send that is polled between receives.
static void safe(void) {
    MPI_Status status;
    for (int task = 0; task < 3 * (size - 1) && rank == 0; task++) {
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        receive_from(status.MPI_SOURCE, 0), send_to(status.MPI_SOURCE, 1);
    }
    for (int task = 0; task < 3 && rank > 0; task++) send_to(0, 0), send_to(0, 0), receive_from(0, 1);
    MPI_Barrier(WORLD);
    MPI_Isend(out, 1, MPI_INT, (rank + 1) % size, 2, WORLD, requests);
    int is_received = 0;
    for (int done = 0, found; MPI_Test(requests, &done, IGNORE), !done;) {
        MPI_Iprobe(MPI_ANY_SOURCE, 2, WORLD, &found, IGNORE);
        if (found) receive_from(MPI_ANY_SOURCE, 2), is_received = 1;
    }
    if (!is_received) receive_from(MPI_ANY_SOURCE, 2);
}

static MPI_Request started(int *buffer, int tag) {
    MPI_Request request;
    return MPI_Isend(buffer, 1, MPI_INT, other, tag, WORLD, &request), request;
}

// Small sends share one handle, and a copy of it does not tell which of them is waited for.
static void copied_handles(void) {
    requests[0] = started(out, 0);
    for (int step = 0; step < 3; step++, out[1]++) {
        requests[1] = started(out + 1, 1);
        receive_from(other, 1), MPI_Wait(requests + 1, IGNORE);
    }
    receive_from(other, 0), MPI_Wait(requests, IGNORE);
}

static void gathered(void) {
    int counts[] = {1, 2, 3}, offsets[] = {0, 8, 16};
    MPI_Gatherv(out, rank == 2 ? 2 : rank + 1, MPI_INT, in, counts, offsets, MPI_INT, 0, WORLD); // gathered
}

static void exchanged(void) {
    int sent[] = {1, 1, 1}, expected[] = {1, 1, rank == 1 ? 3 : 1}, offsets[] = {0, 8, 16};
    MPI_Alltoallv(out, sent, offsets, MPI_INT, in, expected, offsets, MPI_INT, WORLD); // exchanged
}

static void absent(void) {
    if (rank == 0) MPI_Barrier(WORLD); // absent
}

static void too_long(void) {
    if (rank == 1) MPI_Send(out, 9, MPI_INT, 0, 0, WORLD); // too_long
    if (rank == 0) MPI_Recv(in, 2, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); // too_long
    MPI_Barrier(WORLD);
}

static void overwritten(void) {
    if (rank == 1) return receive_from(0, 0);
    MPI_Isend(out, 1, MPI_INT, 1, 0, WORLD, requests); // overwritten
    out[0]++;
    MPI_Wait(requests, IGNORE); // overwritten
}

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second) {
    MPI_Datatype pair;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){first, second}, &pair);
    MPI_Type_commit(&pair);
    return pair;
}

// The second type gets the handle of the first, and has its size.
static void types(void) {
    MPI_Datatype pair = pair_of(MPI_DOUBLE, MPI_INT);
    if (rank == 0) MPI_Send(out, 2, pair, 1, 0, WORLD), MPI_Send(out, 1, pair, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(in, 2, MPI_DOUBLE_INT, 0, 0, WORLD, IGNORE), MPI_Recv(in, 12, MPI_BYTE, 0, 0, WORLD, IGNORE);
    MPI_Type_free(&pair);
    pair = pair_of(MPI_DOUBLE, MPI_FLOAT);
    if (rank == 0) MPI_Send(out, 1, pair, 1, 0, WORLD); // types
    if (rank == 1) MPI_Recv(in, 1, MPI_DOUBLE_INT, 0, 0, WORLD, IGNORE); // types
}

static void deadlock(void) {
    MPI_Recv(in, 1, MPI_INT, other, 0, WORLD, IGNORE); // deadlock
}

static void *send_late(void *unused) { return sleep(4), send_to(1, 0), unused; }

static void late_thread(void) {
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, send_late, NULL);
    receive_from(other, 0);
    if (rank == 0) pthread_join(thread, NULL); else send_to(0, 0);
}

static void endless(void) {
    for (int found = 0; !found;) MPI_Iprobe(other, 0, WORLD, &found, IGNORE);
}

#define CASE(name) if (!strcmp(arguments[1], #name)) name()

int main(int count, char **arguments) {
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &size);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    other = 1 - rank;
    CASE(two_cycles); CASE(persistent); CASE(polled); CASE(exchange); CASE(early_broadcast); CASE(starved);
    CASE(adapts); CASE(safe); CASE(gathered); CASE(exchanged); CASE(absent); CASE(too_long); CASE(overwritten);
    CASE(types); CASE(deadlock); CASE(late_thread); CASE(endless); CASE(probed); CASE(copied_handles);
    return MPI_Finalize();
}
