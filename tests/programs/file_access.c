// MPI-IO on two ranks. The library's own messages on behalf of these calls are not the program's.
#include "expect.h"

#define SAYS(name, what) expect("MPI_File_" name " data " what)

int main(void) {
    start();
    int data[16] = {0};
    MPI_File file;
    MPI_Request request;
    MPI_Datatype halves;
    SAYS("open", "Open together 0 contiguous");
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    SAYS("write_at_all", "Write together 64 contiguous");
    MPI_File_write_at_all(file, 64 * rank, data, 16, MPI_INT, MPI_STATUS_IGNORE);
    SAYS("write_ordered", "Write together 8 contiguous");
    MPI_File_write_ordered(file, data, 2, MPI_INT, MPI_STATUS_IGNORE);
    SAYS("sync", "Other together 0 contiguous");
    MPI_File_sync(file);
    SAYS("iread_at", "Read alone 12 contiguous");
    MPI_File_iread_at(file, 4, data, 3, MPI_INT, &request);
    expect("MPI_Wait 0:done");
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    // Each rank sees its half of every row of a 4 by 8 array.
    MPI_Type_create_subarray(2, (int[]){4, 8}, (int[]){4, 4}, (int[]){0, 4 * rank}, MPI_ORDER_C, MPI_INT, &halves);
    MPI_Type_commit(&halves);
    SAYS("set_view", "SetView together 0 contiguous");
    MPI_File_set_view(file, 0, MPI_INT, halves, "native", MPI_INFO_NULL);
    SAYS("read_at", "Read alone 16 contiguous");
    MPI_File_read_at(file, 4, data, 4, MPI_INT, MPI_STATUS_IGNORE);
    SAYS("read_at", "Read alone 16 scattered");
    MPI_File_read_at(file, 2, data, 4, MPI_INT, MPI_STATUS_IGNORE);
    SAYS("read", "Read alone 12 contiguous");
    MPI_File_read(file, data, 3, MPI_INT, MPI_STATUS_IGNORE);
    SAYS("read_all_begin", "Read together 8 scattered");
    MPI_File_read_all_begin(file, data, 2, MPI_INT);
    SAYS("read_all_end", "Other together 0 contiguous");
    MPI_File_read_all_end(file, data, MPI_STATUS_IGNORE);
    SAYS("close", "Close together 0 contiguous");
    MPI_File_close(&file);
    return MPI_Finalize();
}
