/* Small blocks and large ones, of which every tenth is left: for sampling. */
#include "kept.h"

TRACED static void allocate(size_t size, int count)
{
    for (int i = 0; i < count; i++) {
        void *block = kept(malloc(size));
        if (i % 10)
            free(block);
    }
}

TRACED static void small(void)
{
    allocate(64, 1000000);
    BARRIER();
}

TRACED static void large(void)
{
    allocate(1 << 20, 100);
    BARRIER();
}

int main(void)
{
    small();
    large();
    return 0;
}
