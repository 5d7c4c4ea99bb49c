/* jemalloc's own functions. */
#include "kept.h"

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);

TRACED static void use(void)
{
    sdallocx(mallocx(100, 0), 100, 0);
    dallocx(rallocx(mallocx(10, 0), 5000, 0), 0);
    void *block = mallocx(97, 0);
    CHECK(xallocx(block, 99, 0, 0) >= 99);
    CHECK(xallocx(block, 9999, 0, 0) < 9999);
}

int main(void)
{
    use();
    return 0;
}
