// An MPI library that the recorder does not know, and with -DPROGRAM a program that uses it.
#include <stdio.h>
#include <string.h>

#ifdef PROGRAM
int MPI_Init(int *, char ***), MPI_Sendrecv(long, long, long, long, long, long, long, long, long, long, long, long);

int main(void) {
    MPI_Init(NULL, NULL);
    printf("%d\n", MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
}
#else
int MPI_Init(int *count, char ***words) { return 0; }
int PMPI_Get_library_version(char *text, int *length) { return *length = strlen(strcpy(text, "Homemade MPI 0.1")), 0; }
int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l) {
    return a + b + c + d + e + f + g + h + i + j + k + l;
}
#endif
