/* Threads, recursion, inlining, allocations with a leak, and a line that never runs. */
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define TRACED __attribute__((noinline))

static void *volatile kept;

namespace shop
{

TRACED unsigned fibonacci(unsigned n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((always_inline)) inline void spin(unsigned turns)
{
    for (volatile unsigned turn = 0; turn < turns; turn = turn + 1) {
    }
}

TRACED void price(unsigned turns)
{
    spin(turns);
}

TRACED void leak()
{
    kept = std::malloc(1000);
}

TRACED void borrow()
{
    void *volatile block = std::malloc(1 << 20);
    std::free(block);
}

TRACED void refund()
{
    std::puts("never");
}

TRACED void serve(unsigned turns)
{
    for (int order = 0; order < 5; order++) {
        if (fibonacci(8) != 21)
            refund();
        price(turns);
        leak();
        borrow();
    }
}

} // namespace shop

int main(int argc, char **argv)
{
    unsigned turns = argc > 1 ? std::atoi(argv[1]) : 1000;
    std::vector<std::thread> threads;
    for (int i = 0; i < 3; i++)
        threads.emplace_back(shop::serve, turns);
    for (auto &thread : threads)
        thread.join();
}
