// On two ranks: polls that fail in every run, could have succeeded, and are not simply repeated.
#include "go_ahead.h"

static int value, flag, place;
static MPI_Request requests[2];
static MPI_Status status;

static void post(void) { MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, requests); }

static void take(void) { MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, &status); }

static void test_then_wait(void) {
    post();
    MPI_Test(requests, &flag, &status); // races
    give_go_ahead();
    MPI_Wait(requests, &status);
}

static void others_then_wait(void) {
    MPI_Status statuses[1];
    post();
    MPI_Testall(1, requests, &flag, statuses); // races
    MPI_Testany(1, requests, &place, &flag, &status); // races
    MPI_Testsome(1, requests, &flag, &place, statuses); // races
    MPI_Request_get_status(requests[0], &flag, &status); // races
    give_go_ahead();
    MPI_Wait(requests, &status);
}

static void probe_then_receive(void) {
    MPI_Message message;
    MPI_Iprobe(1, 0, WORLD, &flag, &status); // races
    MPI_Improbe(1, 0, WORLD, &flag, &message, &status); // races
    give_go_ahead();
    take();
}

static void test_then_spin(void) {
    int is_early, done = 0;
    post();
    MPI_Test(requests, &is_early, &status); // races
    for (give_go_ahead(); !is_early && !done;)
        MPI_Test(requests, &done, &status);
}

static void both_on_one_line(void) {
    int is_early, done = 0;
    post();
    MPI_Test(requests, &is_early, &status); give_go_ahead(); while (!done) MPI_Test(requests, &done, &status); // races
}

static int has_arrived(void) {
    MPI_Test(requests, &flag, &status); // races
    return flag;
}

static void helper_of_two_callers(void) {
    post();
    value = has_arrived();
    give_go_ahead();
    while (!has_arrived()) continue;
}

static void give_up_and_cancel(void) {
    post();
    for (int tries = 0; tries < 100; tries++) MPI_Test(requests, &flag, &status); // races
    MPI_Cancel(requests); // races
    MPI_Wait(requests, &status);
    give_go_ahead();
    take();
}

static void give_up_and_free(void) {
    post();
    for (int tries = 0; tries < 100; tries++) MPI_Test(requests, &flag, &status); // races
    MPI_Request_free(requests);
    give_go_ahead();
}

static void first_of_two_sends(void) {
    for (int i = 0; i < 2; i++) MPI_Isend(NULL, 0, MPI_INT, 1, i, WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Waitany(2, requests, &place, &status); // races
}

int main(void) {
    void (*rounds[])(void) = {test_then_wait,   others_then_wait,      probe_then_receive, test_then_spin,
                              both_on_one_line, helper_of_two_callers, give_up_and_cancel, give_up_and_free};
    start();
    if (rank == 0) first_of_two_sends();
    for (int tag = 0; rank == 1 && tag < 2; tag++) MPI_Recv(NULL, 0, MPI_INT, 0, tag, WORLD, &status);
    for (size_t round = 0; round < sizeof rounds / sizeof *rounds; round++) {
        if (rank == 0) {
            rounds[round]();
        } else {
            await_go_ahead();
            MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        }
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
