// An error handler throws through MPI, and the program carries on. It finalises in a destructor.
#include <mpi.h>

struct Environment {
    Environment() { MPI_Init(nullptr, nullptr); }
    ~Environment() { MPI_Finalize(); }
} environment;

static void fail(MPI_Comm *, int *code, ...) { throw *code; }

// The first message is too long for its receive. The second receive outlives the exception.
static int wait_past_an_exception() {
    char buffers[2], message[2] = {};
    MPI_Request requests[2];
    int index;
    for (int tag = 0; tag < 2; tag++) MPI_Irecv(&buffers[tag], 1, MPI_CHAR, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    MPI_Send(message, 2, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    try {
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    } catch (int) {
        MPI_Send(message, 1, MPI_CHAR, 0, 1, MPI_COMM_WORLD);
        return MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
    return 1;
}

int main() {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(fail, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(nullptr, 0, MPI_CHAR, 77, 0, MPI_COMM_WORLD);
    } catch (int) {
        return wait_past_an_exception();
    }
    return 1;
}
