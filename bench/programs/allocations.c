/*
 * allocations COUNT THREADS: each thread allocates and frees COUNT blocks, 20 frames deep and from
 * 16 stacks.
 */
#include <pthread.h>
#include <stdlib.h>

#define FRAME __attribute__((noipa)) static
#define DEPTH 20
#define LIVE_BLOCKS 1024

static long count;

FRAME void *descend(int depth, size_t size, unsigned path)
{
    void *block;
    if (!depth) {
        block = malloc(size);
    } else if (path & 1) {
        block = descend(depth - 1, size, path >> 1);
        __asm__ volatile("nop");
    } else {
        block = descend(depth - 1, size, path >> 1);
    }
    __asm__ volatile("" : "+r"(block));
    return block;
}

static void *work(void *unused)
{
    void *blocks[LIVE_BLOCKS] = {0};
    for (long i = 0; i < count; i++) {
        free(blocks[i % LIVE_BLOCKS]);
        blocks[i % LIVE_BLOCKS] = descend(DEPTH, 16 + i % 200, (i % 16) << (DEPTH - 4));
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    long thread_count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > 64)
        return 2;
    count = strtol(argv[1], NULL, 10);
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
