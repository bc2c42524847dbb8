// Sends a message round each kind of communicator, on three ranks. All use one tag and are
// received in the opposite order, so a wrong id pairs messages of different sizes.
#include "expect.h"

static MPI_Comm comms[32];
static int made;

#define NEXT &comms[made++]

static void construct(void) {
    int ones[] = {1}, after = (rank + 1) % 3;
    MPI_Group all, reversed;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 2, (int[]){2, 0}, &reversed);
    comms[made++] = MPI_COMM_SELF;
    MPI_Comm_dup(MPI_COMM_SELF, NEXT);
    MPI_Comm_dup(WORLD, NEXT);
    MPI_Comm first = comms[made - 1];
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, NEXT);

    // Duplicates of two parents may start in any order.
    MPI_Request requests[2];
    for (int turn = 0; turn < 2; turn++) {
        int which = (turn + rank) % 2;
        MPI_Comm_idup(which ? first : WORLD, &comms[made + which], &requests[which]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    made += 2;

    MPI_Comm_create(WORLD, reversed, NEXT);
    if (rank != 1) MPI_Comm_create_group(WORLD, reversed, 5, NEXT);
    else comms[made++] = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, -rank, NEXT);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, NEXT);
    MPI_Cart_create(WORLD, 2, (int[]){3, 1}, (int[]){0, 0}, 0, NEXT);
    MPI_Comm grid = comms[made - 1];
    MPI_Cart_sub(grid, (int[]){1, 0}, NEXT);
    MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, NEXT);
    MPI_Dist_graph_create(WORLD, 1, &rank, ones, &after, ones, MPI_INFO_NULL, 0, NEXT);
    MPI_Comm_split(WORLD, rank / 2, 0, NEXT);
    MPI_Comm side = comms[made - 1];
    MPI_Intercomm_create(side, 0, WORLD, rank < 2 ? 2 : 0, 9, NEXT);
    MPI_Comm bridge = comms[made - 1];
    MPI_Comm_dup(bridge, NEXT);
    MPI_Intercomm_merge(bridge, rank < 2, NEXT);
}

int main(void) {
    start();
    construct();
    static char data[256];
    MPI_Request sends[64];
    int posted = 0;
    for (int c = 0; c < made; c++) {
        if (comms[c] == MPI_COMM_NULL) continue;
        int inter, own, peers;
        MPI_Comm_test_inter(comms[c], &inter);
        MPI_Comm_rank(comms[c], &own);
        (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comms[c], &peers);
        for (int to = 0; to < peers; to++)
            if (inter ? own == 0 : to == (own + 1) % peers)
                MPI_Isend(data, 4 * c + rank, MPI_CHAR, to, 0, comms[c], &sends[posted++]);
    }
    for (int c = made - 1; c >= 0; c--) {
        if (comms[c] == MPI_COMM_NULL) continue;
        char in[256];
        int bytes;
        MPI_Request request;
        MPI_Status status;
        MPI_Irecv(in, sizeof in, MPI_CHAR, MPI_ANY_SOURCE, 0, comms[c], &request);
        if (c == 2) MPI_Comm_free(&comms[c]);
        MPI_Wait(&request, &status);
        MPI_Get_count(&status, MPI_CHAR, &bytes);
        expect("MPI_Wait 0:%d/0/%d", bytes % 4, bytes);
    }
    MPI_Waitall(posted, sends, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
