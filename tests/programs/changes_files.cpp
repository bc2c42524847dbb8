// Every rank changes the same files of the folder "data", through MPI-IO, streams, stdio and a shared map.
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <fstream>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File shared;
    MPI_File_open(MPI_COMM_WORLD, "data/parallel", MPI_MODE_WRONLY, MPI_INFO_NULL, &shared);
    MPI_File_write_at(shared, rank, "#", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);

    std::ofstream("data/stream") << "stream\n";
    FILE *log = fopen("data/stdio", "a");
    fputs("more\n", log);
    fclose(log);
    static_cast<char *>(mmap(nullptr, 4, PROT_READ | PROT_WRITE, MAP_SHARED, open("data/mapped", O_RDWR), 0))[rank] = '#';

    char draft[] = "data/draftXXXXXX";
    if (write(mkstemp(draft), "new\n", 4) != 4 || rename(draft, "data/replaced")) abort();
    int appending = open("data/rewound", O_WRONLY | O_APPEND);
    if (fcntl(appending, F_SETFL, 0) || pwrite(appending, "#", 1, 0) != 1) abort();
    if (ftruncate(open("data/cut", O_WRONLY | O_APPEND), 1)) abort();
    return MPI_Finalize();
}
