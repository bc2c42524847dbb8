// A stand-in for the CUDA driver: one kernel at a time, which sleeps on a thread of its own.
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

static pthread_t kernel;
static int running, answer;

static void *run(void *microseconds) {
    usleep((uintptr_t)microseconds);
    return NULL;
}

void launch(uintptr_t microseconds) { running = pthread_create(&kernel, NULL, run, (void *)microseconds) == 0; }

void answer_with(int code) { answer = code; }

int cuCtxSynchronize(void) {
    if (running) pthread_join(kernel, NULL);
    running = 0;
    return answer;
}
