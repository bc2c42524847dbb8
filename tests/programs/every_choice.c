// On three ranks: rank 0 makes every kind of choice and prints each answer, failed polls included.
// The file `slow` names the rank that sends late, so a test can turn all answers round.
#include "case.h"

static int slow, tag, values[2], indices[2], flag, count, misses;
static MPI_Request requests[2];
static MPI_Status status, statuses[2];
static MPI_Comm comm;

static void tell(const char *what, int answer) {
    printf("%s: %d after %d misses\n", what, answer, misses);
    misses = 0;
}

static void post(int wildcard) {
    for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, wildcard ? MPI_ANY_SOURCE : i, tag, comm, &requests[i]);
}

static void take(int source) { MPI_Recv(values, 1, MPI_INT, source, tag, comm, &status); }

static void receive(void) {
    take(MPI_ANY_SOURCE);
    tell("recv", status.MPI_SOURCE);
    MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, values, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
}

static void nonblocking(void) {
    post(1);
    while (MPI_Testall(2, requests, &flag, statuses), !flag) misses++;
    tell("irecv", values[0]);
}

static void persistent(void) {
    MPI_Datatype one;
    MPI_Type_contiguous(1, MPI_INT, &one);
    MPI_Type_commit(&one);
    for (int i = 0; i < 2; i++) MPI_Recv_init(&values[i], 1, one, MPI_ANY_SOURCE, tag, comm, &requests[i]);
    MPI_Type_free(&one);
    MPI_Request copies[2] = {requests[0], requests[1]};
    MPI_Startall(2, requests);
    MPI_Waitany(2, copies, indices, &status);
    tell("persistent", 10 * indices[0] + status.MPI_SOURCE);
    MPI_Waitall(2, copies, statuses);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

static void probes(void) {
    MPI_Message message;
    MPI_Probe(MPI_ANY_SOURCE, tag, comm, &status);
    tell("probe", status.MPI_SOURCE);
    while (MPI_Improbe(MPI_ANY_SOURCE, tag, comm, &flag, &message, &status), !flag) misses++;
    tell("improbe", status.MPI_SOURCE);
    MPI_Mrecv(values, 1, MPI_INT, &message, &status);
    int other = 1 - status.MPI_SOURCE;
    while (MPI_Iprobe(other, tag, comm, &flag, &status), !flag) misses++;
    tell("iprobe", other);
    take(other);
}

static void any(void) {
    post(0);
    while (MPI_Testany(2, requests, indices, &flag, &status), !flag) misses++;
    tell("testany", indices[0]);
    while (MPI_Request_get_status(requests[1 - indices[0]], &flag, &status), !flag) misses++;
    tell("get_status", status.MPI_SOURCE);
    MPI_Waitany(2, requests, indices, MPI_STATUS_IGNORE);
}

static void some(void) {
    post(0);
    for (int done = 0; done < 2; done += count) {
        MPI_Waitsome(2, requests, &count, indices, statuses);
        tell("waitsome", 100 * count + 10 * indices[0] + statuses[count - 1].MPI_SOURCE);
    }
}

static void turns(void) {
    post(0);
    for (int i = 0, done = 0; done < 2; i = 1 - i) {
        if (requests[i] == MPI_REQUEST_NULL) continue;
        MPI_Test(&requests[i], &flag, MPI_STATUS_IGNORE);
        misses += !flag;
        if (flag && ++done) tell("test", i);
    }
}

// The receive from the slow rank is cancelled in time, and the other too late.
static void cancels(void) {
    post(0);
    for (int i = 0; i < 15; i++) sleep_ms(1), MPI_Iprobe(0, 99, comm, &flag, &status);
    for (int i = 0; i < 2; i++) {
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &indices[i]);
        tell("cancelled", indices[i]);
    }
    for (int i = 0; i < 2; i++)
        if (indices[i]) take(i);
}

int main(void) {
    void (*rounds[])(void) = {receive, nonblocking, persistent, probes, any, some, turns, cancels};
    start();
    FILE *file = fopen("slow", "r");
    if (!file || fscanf(file, "%d", &slow) != 1) MPI_Abort(WORLD, 2);
    // Rank 0 comes last here, so that local ranks are not world ranks.
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    for (tag = 0; tag < (int)(sizeof rounds / sizeof *rounds); tag++) {
        MPI_Barrier(comm);
        if (rank == slow) sleep_ms(40);
        if (rank == 0) rounds[tag](); else MPI_Send(&rank, 1, MPI_INT, 2, tag, comm);
    }
    return MPI_Finalize();
}
