// Rank 0 takes 1,000 messages with Waitany or Testsome from an array of 200, which it refills and shuffles as it goes.
// Each message has a tag of its own, and a size that follows from it.
#include "case.h"

enum { PLACES = 200, MESSAGES = 1000 };

int main(void) {
    static char buffers[MESSAGES][64];
    MPI_Request requests[PLACES], moved;
    int posted = 0, places[PLACES], count;
    start();
    for (int tag = 0; rank == 1 && tag < MESSAGES; tag++) MPI_Ssend(buffers[0], 1 + tag % 64, MPI_CHAR, 0, tag, WORLD);
    for (; rank == 0 && posted < PLACES; posted++) MPI_Irecv(buffers[posted], 64, MPI_CHAR, 1, posted, WORLD, requests + posted);
    for (int taken = 0; rank == 0 && taken < MESSAGES; taken += count) {
        count = 1;
        if (taken < MESSAGES / 2) MPI_Waitany(PLACES, requests, places, MPI_STATUS_IGNORE);
        else MPI_Testsome(PLACES, requests, &count, places, MPI_STATUSES_IGNORE);
        for (int i = 0; i < count && posted < MESSAGES; i++, posted++)
            MPI_Irecv(buffers[posted], 64, MPI_CHAR, 1, posted, WORLD, requests + places[i]);
        int a = random() % PLACES, b = random() % PLACES;
        if (count > 0) moved = requests[a], requests[a] = requests[b], requests[b] = moved;
    }
    return MPI_Finalize();
}
