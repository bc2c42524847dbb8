// A profiling library that gives the go-ahead when MPI itself has first failed a Test, whether or not the program is told.
#include "go_ahead.h"

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
    static int failures;
    int code = PMPI_Test(request, flag, status);
    if (!*flag && failures++ == 0) give_go_ahead();
    return code;
}
