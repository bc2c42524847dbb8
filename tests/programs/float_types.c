// Sends the numbers 1, 2, a signalling NaN and infinity in several datatypes, with floating-point traps on.
#define _GNU_SOURCE
#include "case.h"
#include <fenv.h>
#include <math.h>
#include <stddef.h>

static void send(const void *data, int count, MPI_Datatype type) {
    long double room[8];
    MPI_Sendrecv(data, count, type, 0, 0, room, count, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(void) {
    static const float floats[] = {1, 2, __builtin_nansf(""), INFINITY};
    static const double doubles[] = {1, 2, __builtin_nans(""), INFINITY};
    static const double spaced[] = {1, 9, 2, 9, __builtin_nans(""), 9, INFINITY};
    MPI_Datatype vector, mixed, fortran, parts[] = {MPI_DOUBLE, MPI_FLOAT};
    start();
    MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &vector);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, parts, &mixed);
    MPI_Type_create_f90_real(15, MPI_UNDEFINED, &fortran);
    MPI_Type_commit(&vector);
    MPI_Type_commit(&mixed);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
    send(floats, 4, MPI_FLOAT);
    send(floats, 4, MPI_REAL);
    send(floats, 2, MPI_COMPLEX);
    send(doubles, 4, MPI_DOUBLE);
    send(doubles, 4, MPI_DOUBLE_PRECISION);
    send(doubles, 2, MPI_C_DOUBLE_COMPLEX);
    send(doubles, 4, fortran);
    send(spaced, 1, vector);
    send(doubles, 1, mixed);
    send(doubles, 1, MPI_DOUBLE_INT);
    send(doubles, 4, MPI_INT64_T);
    printf("flags %d\n", fetestexcept(FE_ALL_EXCEPT));
    fedisableexcept(FE_ALL_EXCEPT);
    return MPI_Finalize();
}
