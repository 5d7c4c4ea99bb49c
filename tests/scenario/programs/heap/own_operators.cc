// Replaces operator new with a pool, which takes one block from malloc and gives it back at the
// end.
#include <cstdlib>

static char *pool;
static size_t used = 16;

__attribute__((noinline)) void *operator new(size_t size)
{
    if (!pool)
        pool = static_cast<char *>(malloc(1 << 20));
    used += size;
    return pool + used - size;
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
    *static_cast<volatile char *>(block) = 0;
}

__attribute__((noinline)) void operator delete(void *block, size_t) noexcept
{
    *static_cast<volatile char *>(block) = 1;
}

struct Page {
    char text[4000];
};

Page *volatile kept;

__attribute__((noinline)) void fill()
{
    for (int i = 0; i < 10; i++)
        kept = new Page;
    delete kept;
}

int main()
{
    fill();
    free(pool);
}
