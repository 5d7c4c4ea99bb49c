/* An allocator of the program's own, which ends in an indirect jump as CPython's does. */
#include "kept.h"

struct pool {
    char *next;
    void *(*take)(struct pool *pool, size_t size);
};

TRACED static void *take(struct pool *pool, size_t size)
{
    if (size > 256)
        return malloc(size);
    pool->next += size;
    return pool->next - size;
}

TRACED void *pool_get(struct pool *pool, size_t size)
{
    return pool->take(pool, size);
}

TRACED void pool_put(struct pool *pool, void *block, size_t size)
{
    (void)pool;
    if (size > 256)
        free(block);
}

TRACED static void use(struct pool *pool)
{
    for (int i = 0; i < 100; i++) {
        void *small = pool_get(pool, 10);
        pool_put(pool, pool_get(pool, 300), 300);
        if (i % 10)
            pool_put(pool, small, 10);
    }
}

int main(void)
{
    char *bytes = kept(malloc(4096));
    use(&(struct pool){bytes, take});
    free(bytes);
    return 0;
}
