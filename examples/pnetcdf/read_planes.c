// Reads temperature(time, level, y, x) with PnetCDF in two ways. Each rank reads its own range of times.
//
//     mpicc -g read_planes.c -o read_planes -lpnetcdf
//     mpirun -np 4 ./read_planes create data.nc
//     racetrace record --runs 3 --out planes -- mpirun -np 4 ./read_planes planes data.nc
//     racetrace record --runs 3 --out block -- mpirun -np 4 ./read_planes block data.nc
//     racetrace timing planes
//     racetrace timing block
//
// `planes` makes one call for each (y, x) plane; `block` makes one call on each rank.
#include <mpi.h>
#include <pnetcdf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMES = 64, LEVELS = 64, ROWS = 32, COLUMNS = 32, PLANE = ROWS * COLUMNS, VOLUME = LEVELS * PLANE };

static const char *path;
static int rank, size, first_time, own_times;
static float *values;

static void fail(const char *cause) {
    fprintf(stderr, "%s: %s\n", path, cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check(int status) {
    if (status != NC_NOERR) fail(ncmpi_strerror(status));
}

// Each value is its own place in the variable, which a float holds exactly.
static float expected(int index) { return first_time * VOLUME + index; }

static void create(void) {
    const char *names[] = {"time", "level", "y", "x"};
    MPI_Offset shape[] = {TIMES, LEVELS, ROWS, COLUMNS};
    int file, dimensions[4], variable;
    check(ncmpi_create(MPI_COMM_WORLD, path, NC_NOCLOBBER, MPI_INFO_NULL, &file));
    for (int i = 0; i < 4; i++) check(ncmpi_def_dim(file, names[i], shape[i], &dimensions[i]));
    check(ncmpi_def_var(file, "temperature", NC_FLOAT, 4, dimensions, &variable));
    check(ncmpi_enddef(file));

    for (int i = 0; i < own_times * VOLUME; i++) values[i] = expected(i);
    MPI_Offset start[] = {first_time, 0, 0, 0}, count[] = {own_times, LEVELS, ROWS, COLUMNS};
    check(ncmpi_put_vara_float_all(file, variable, start, count, values));
    check(ncmpi_close(file));
}

static void read_planes(int file, int variable) {
    // The calls are collective, so a rank that has run out of times joins in with empty ones.
    int most_times = (TIMES + size - 1) / size;
    for (int time = 0; time < most_times; time++) {
        int own = time < own_times;
        for (int level = 0; level < LEVELS; level++) {
            MPI_Offset start[] = {own ? first_time + time : 0, level, 0, 0}, count[] = {own, 1, ROWS, COLUMNS};
            check(ncmpi_get_vara_float_all(file, variable, start, count, values + time * VOLUME + level * PLANE));
        }
    }
}

static void read_block(int file, int variable) {
    MPI_Offset start[] = {first_time, 0, 0, 0}, count[] = {own_times, LEVELS, ROWS, COLUMNS};
    check(ncmpi_get_vara_float_all(file, variable, start, count, values));
}

static void time_reading(void (*read)(int file, int variable)) {
    int file, variable;
    check(ncmpi_open(MPI_COMM_WORLD, path, NC_NOWRITE, MPI_INFO_NULL, &file));
    check(ncmpi_inq_varid(file, "temperature", &variable));

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    read(file, variable);
    double own = MPI_Wtime() - start, slowest;
    MPI_Reduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    check(ncmpi_close(file));

    for (int i = 0; i < own_times * VOLUME; i++)
        if (values[i] != expected(i)) fail("the values are not those that `create` writes");
    if (rank == 0) printf("read %zu MiB in %.4f s\n", TIMES * VOLUME * sizeof(float) >> 20, slowest);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    first_time = TIMES * rank / size;
    own_times = TIMES * (rank + 1) / size - first_time;
    values = malloc((own_times + 1) * VOLUME * sizeof *values);

    int status = 0;
    const char *mode = argc == 3 ? argv[1] : "";
    path = argv[argc - 1];
    if (strcmp(mode, "create") == 0) {
        create();
    } else if (strcmp(mode, "planes") == 0) {
        time_reading(read_planes);
    } else if (strcmp(mode, "block") == 0) {
        time_reading(read_block);
    } else {
        if (rank == 0) fprintf(stderr, "usage: %s create|planes|block FILE\n", argv[0]);
        status = 2;
    }
    free(values);
    MPI_Finalize();
    return status;
}
