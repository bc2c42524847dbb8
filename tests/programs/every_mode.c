// The rarer point-to-point calls. MPI_PROC_NULL and a cancelled receive move no message.
#include "case.h"

static char data[256], room[1024];

static void sender(void) {
    MPI_Request request;
    MPI_Datatype strided;
    MPI_Buffer_attach(room, sizeof room);
    MPI_Ssend(data, 1, MPI_CHAR, 1, 0, WORLD);
    MPI_Bsend(data, 2, MPI_CHAR, 1, 0, WORLD);
    MPI_Barrier(WORLD);
    MPI_Rsend(data, 3, MPI_CHAR, 1, 0, WORLD);
    MPI_Isend(data, 4, MPI_CHAR, 1, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Issend(data, 5, MPI_CHAR, 1, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Send(data, 0, MPI_CHAR, 1, 0, WORLD);
    MPI_Type_vector(3, 2, 8, MPI_CHAR, &strided);
    MPI_Type_commit(&strided);
    MPI_Send(data, 1, strided, 1, 0, WORLD);
    MPI_Type_free(&strided);
    MPI_Send_init(data, 7, MPI_CHAR, 1, 0, WORLD, &request);
    for (int i = 0; i < 4; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void receiver(void) {
    MPI_Request request;
    MPI_Message message;
    MPI_Irecv(data, 64, MPI_CHAR, 0, 5, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 64, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Recv(data, 64, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(data, 64, MPI_CHAR, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE); // claims the 4-byte message
    MPI_Recv(data, 64, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 64, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++)
        MPI_Recv(data, 64, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv_init(data, 64, MPI_CHAR, 0, 0, WORLD, &request);
    for (int i = 0; i < 4; i++) {
        MPI_Startall(1, &request);
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&request);
}

int main(void) {
    start();
    char swap[16] = {0};
    if (rank == 0) sender(); else receiver();
    MPI_Send(swap, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(swap, 1, MPI_CHAR, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(swap, 9, MPI_CHAR, 1 - rank, 1, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
