/* Frees a block twice, for which the C library aborts it. */
#include <stdlib.h>

int main(void)
{
    void *volatile block = malloc(24); /* made */
    free(block);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc)
    free(block); /* again */
    return 0;
}
