/* Ends in the way that its argument names. Those that recover from a signal are then killed. */
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf recovery;
static volatile char *page;

static void jump(int signal) { siglongjmp(recovery, signal); }
static void ignore(int signal) { (void)signal; }
static void leave(int signal) { exit(signal); }
static void raise_again(int number) { signal(number, SIG_DFL), raise(number); }

static void mend(int signal, siginfo_t *info, void *context) {
    if (info->si_addr != page) _exit(99);
    mprotect((void *)page, 1, PROT_READ | PROT_WRITE);
}

static int recurse(int depth) {
    volatile char frame[1000] = {0};
    return recurse(depth + 1) + frame[0];
}

/* The child waits until its parent has left fork, which holds locks that a handler may need. */
static void in_child(int signal, pid_t target) {
    int ends[2];
    char nothing;
    pipe(ends);
    pid_t child = fork();
    close(ends[1]);
    if (child == 0) {
        read(ends[0], &nothing, 1);
        if (signal) kill(target ? target : getpid(), signal);
        exit(5);
    }
    waitpid(child, NULL, 0);
}

/* Another thread may take the signal. */
static void warn(int signal) { in_child(signal, getpid()), sleep(100); }

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv) {
    struct sigaction before, after;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_STACK, &(struct rlimit){4 << 20, 4 << 20});
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGTRAP, NULL, &before);
    MPI_Init(&argc, &argv);
    sigaction(SIGTRAP, NULL, &after);
    if (before.sa_handler != after.sa_handler) return 98;

    if (IS("fault")) *page = 1;
    if (IS("default")) signal(SIGSEGV, SIG_DFL), *page = 1;
    if (IS("overflow")) recurse(0);
    if (IS("abort")) abort();
    if (IS("handled-abort")) signal(SIGABRT, ignore), abort();
    if (IS("handler-exits")) signal(SIGSEGV, leave), *page = 1;
    if (IS("sent")) in_child(SIGSEGV, getpid());
    if (IS("pipe")) {
        int ends[2];
        signal(SIGPIPE, SIG_DFL), pipe(ends), close(ends[0]), write(ends[1], "", 1);
    }
    if (IS("alarm")) {
        sigset_t only, none;
        sigemptyset(&none), sigemptyset(&only), sigaddset(&only, SIGALRM);
        pthread_sigmask(SIG_BLOCK, &only, NULL), ualarm(1000, 0), sigsuspend(&none);
    }
    if (IS("warned")) signal(SIGUSR1, SIG_DFL), warn(SIGUSR1);
    if (IS("warned-and-leaves")) signal(SIGUSR1, leave), warn(SIGUSR1);
    if (IS("warned-and-raises")) signal(SIGXCPU, raise_again), warn(SIGXCPU);
    if (IS("terminated")) signal(SIGTERM, leave), raise(SIGTERM);
    if (IS("_exit")) _exit(4);
    if (IS("survives")) {
        in_child(0, 0);
        in_child(SIGABRT, 0);
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = mend, .sa_flags = SA_SIGINFO}, NULL);
        *page = 1;
        signal(SIGFPE, jump);
        if (!sigsetjmp(recovery, 1)) raise(SIGFPE);
        signal(SIGUSR2, ignore), raise(SIGUSR2);
        signal(SIGPIPE, SIG_IGN), raise(SIGPIPE);
        if (signal(SIGALRM, ignore) != SIG_DFL) return 97;
        raise(SIGALRM);
        raise(SIGKILL);
    }
    MPI_Finalize();
    if (IS("late-fault")) *page = 1;
    return 3;
}
