// Serves 20 requests. The last is slow, and takes memory, a mapping and a descriptor.
#include <cstdio>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

void *volatile kept;

extern "C" __attribute__((noinline)) void hoard()
{
    std::vector<int> numbers(1000);
    kept = numbers.data();
    kept = mmap(nullptr, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    kept = fopen("/dev/null", "r");
    usleep(150000);
}

extern "C" __attribute__((noinline)) void serve(int id)
{
    if (id == 19)
        hoard();
    kept = nullptr;
}

int main()
{
    for (int id = 0; id < 20; id++)
        serve(id);
}
