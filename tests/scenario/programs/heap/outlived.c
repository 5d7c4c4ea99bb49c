/* Blocks that are freed at once, and blocks that are freed after one more small allocation. */
#include "kept.h"

TRACED static void *outlived(void)
{
    return kept(malloc(1000));
}

TRACED static void fleeting(void)
{
    free(kept(malloc(8)));
    BARRIER();
}

int main(void)
{
    for (int i = 0; i < 20000; i++) {
        void *block = outlived();
        fleeting();
        free(block);
    }
    return 0;
}
