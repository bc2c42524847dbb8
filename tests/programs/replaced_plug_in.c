// With -DNAME=..., a plug-in whose race is in that function. Without, a program that loads each argument in turn.
#include <mpi.h>

#ifdef NAME
static void NAME(int rank) {
    if (rank > 0) MPI_Send(0, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int i = 0; i < 2 && rank == 0; i++) MPI_Recv(0, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
}

void run(int rank) { NAME(rank); }
#else
#include <dlfcn.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 1; i < argc; i++) {
        void *plug_in = dlopen(argv[i], RTLD_NOW);
        ((void (*)(int))dlsym(plug_in, "run"))(rank);
        dlclose(plug_in);
    }
    return MPI_Finalize();
}
#endif
