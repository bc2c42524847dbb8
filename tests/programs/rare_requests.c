// Errors that return, shared handles, and the rarer ways to complete a request. Of the two ranks,
// rank 0 does nearly all, and talks to itself.
// A message reads SENDER/TAG/BYTES, and a completion INDEX:WHAT.
#include "expect.h"

static char out[64], in[16][64];
static MPI_Request requests[16];
static int flag, place, places[16];

static void send_bytes(int bytes, int tag) {
    MPI_Request request;
    MPI_Isend(out, bytes, MPI_CHAR, 0, tag, WORLD, &request);
    MPI_Request_free(&request);
}

static void post(int slot, int bytes, int tag) { MPI_Irecv(in[slot], bytes, MPI_CHAR, 0, tag, WORLD, &requests[slot]); }

static void errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    expect("MPI_Send error");
    REQUIRE(MPI_Send(out, 1, MPI_CHAR, 77, 0, WORLD));
    expect("MPI_Isend error");
    REQUIRE(MPI_Isend(out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD, requests));
    expect("MPI_Recv error");
    REQUIRE(MPI_Recv(in, 1, MPI_CHAR, 77, 0, WORLD, MPI_STATUS_IGNORE));

    // Libraries differ on the size of a truncated message.
    send_bytes(8, 1);
    expect("MPI_Recv 0/1/*");
    REQUIRE(MPI_Recv(in, 4, MPI_CHAR, 0, 1, WORLD, MPI_STATUS_IGNORE));
    send_bytes(8, 2);
    post(0, 4, 2);
    expect("MPI_Wait 0:0/2/*");
    REQUIRE(MPI_Wait(requests, MPI_STATUS_IGNORE));
    send_bytes(3, 3);
    send_bytes(8, 4);
    post(0, 4, 3);
    post(1, 4, 4);
    expect("MPI_Waitall 0:0/3/3 1:0/4/*");
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void completions(void) {
    requests[0] = MPI_REQUEST_NULL;
    post(1, 64, 5);
    post(2, 64, 6);
    MPI_Testsome(3, requests, &flag, places, MPI_STATUSES_IGNORE);
    MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE);
    send_bytes(6, 6);
    expect("MPI_Request_get_status 0:0/6/6");
    do MPI_Request_get_status(requests[2], &flag, MPI_STATUS_IGNORE);
    while (!flag);
    expect("MPI_Testany 2:0/6/6");
    MPI_Testany(3, requests, &place, &flag, MPI_STATUS_IGNORE);
    send_bytes(5, 5);
    expect("MPI_Waitsome 1:0/5/5");
    MPI_Waitsome(3, requests, &flag, places, MPI_STATUSES_IGNORE);
    MPI_Testany(3, requests, &place, &flag, MPI_STATUS_IGNORE);
    REQUIRE(flag && place == MPI_UNDEFINED);

    MPI_Message message;
    send_bytes(7, 7);
    expect("MPI_Improbe 0/7/7");
    do MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &message, MPI_STATUS_IGNORE);
    while (!flag);
    MPI_Imrecv(in, 64, MPI_CHAR, &message, requests);
    expect("MPI_Wait 0:0/7/7");
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 64, MPI_CHAR, &message, MPI_STATUS_IGNORE);

    MPI_Irecv(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD, requests);
    post(1, 1, 99);
    MPI_Cancel(&requests[1]);
    expect("MPI_Waitall 0:done 1:cancelled");
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    for (int i = 0; i < 16; i++) post(i, 64, 20 + i);
    for (int i = 15; i >= 0; i--) {
        send_bytes(i, 20 + i);
        expect("MPI_Waitany %d:0/%d/%d", i, 20 + i, i);
        MPI_Waitany(16, requests, &place, MPI_STATUS_IGNORE);
    }
}

static void buffered_restarts(void) {
    static char room[1 << 19], large[1 << 16];
    void *detached;
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend_init(large, sizeof large, MPI_CHAR, 0, 8, WORLD, requests);
    for (int i = 0; i < 3; i++) {
        MPI_Start(requests);
        expect("MPI_Wait 0:done");
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(requests);
    for (int i = 0; i < 3; i++) {
        expect("MPI_Recv 0/8/65536");
        MPI_Recv(large, sizeof large, MPI_CHAR, 0, 8, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Buffer_detach(&detached, &flag);
}

static void since_mpi_4(void) {
#if MPI_VERSION >= 4
    MPI_Isendrecv(out, 9, MPI_CHAR, 0, 9, in, 9, MPI_CHAR, 0, 9, WORLD, requests);
    expect("MPI_Wait 0:0/9/9");
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Isendrecv_replace(out, 10, MPI_CHAR, 0, 10, 0, 10, WORLD, requests);
    expect("MPI_Wait 0:0/10/10");
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    expect("MPI_Sendrecv 0/11/11");
    MPI_Sendrecv_c(out, 11, MPI_CHAR, 0, 11, in, 64, MPI_CHAR, 0, 11, WORLD, MPI_STATUS_IGNORE);
#endif
}

static void partitioned(void) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (rank == 1) MPI_Psend_init(out, 2, 6, MPI_CHAR, 0, 12, WORLD, MPI_INFO_NULL, requests);
    if (rank == 0) MPI_Precv_init(in, 2, 6, MPI_CHAR, 1, 12, WORLD, MPI_INFO_NULL, requests);
    for (int i = 0; i < 2; i++) {
        MPI_Start(requests);
        if (rank == 1) MPI_Pready_range(0, 1, requests[0]);
        for (flag = rank; !flag;) MPI_Parrived(requests[0], 1, &flag);
        expect(rank == 1 ? "MPI_Wait 0:done" : "MPI_Wait 0:1/12/12");
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(requests);
#endif
}

int main(void) {
    start();
    expect("MPI_Wait 0:done");
    MPI_Ibarrier(WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    partitioned();
    if (rank == 1) return MPI_Finalize();
    completions();
    buffered_restarts();
    since_mpi_4();
    errors();
    return MPI_Finalize();
}
