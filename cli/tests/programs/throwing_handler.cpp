// An error handler throws through MPI, and the program carries on. It finalises in a destructor.
#include <mpi.h>

struct Environment {
    Environment() { MPI_Init(nullptr, nullptr); }
    ~Environment() { MPI_Finalize(); }
} environment;

static void fail(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(fail, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(nullptr, 0, MPI_CHAR, 77, 0, MPI_COMM_WORLD);
    } catch (int) {
        return MPI_Barrier(MPI_COMM_WORLD);
    }
    return 1;
}
