// Prints what the standard library's clocks and random device give, and waits until a deadline.
#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mpi.h>
#include <random>

int main() {
    using namespace std::chrono;
    MPI_Init(nullptr, nullptr);
    std::random_device device;
    std::mutex mutex;
    std::unique_lock<std::mutex> lock(mutex);
    std::condition_variable().wait_until(lock, system_clock::now() + milliseconds(10));
    std::cout << device() << ' ' << device() << ' ' << steady_clock::now().time_since_epoch().count() << ' '
              << system_clock::now().time_since_epoch().count() << '\n';
    return MPI_Finalize();
}
