// An error handler throws through MPI, and the program carries on. It finalises in a destructor.
#include <mpi.h>

struct Environment {
    Environment() { MPI_Init(nullptr, nullptr); }
    ~Environment() { MPI_Finalize(); }
} environment;

static void fail(MPI_Comm *, int *code, ...) { throw *code; }

// The null index is an error. The receive outlives the exception.
static int wait_past_an_exception() {
    MPI_Request request;
    MPI_Irecv(nullptr, 0, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
    try {
        MPI_Waitany(1, &request, nullptr, MPI_STATUS_IGNORE);
    } catch (int) {
        MPI_Send(nullptr, 0, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        return MPI_Wait(&request, MPI_STATUS_IGNORE);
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
