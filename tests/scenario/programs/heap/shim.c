/*
 * An allocator as in Chromium or a new glibc. malloc jumps to code that may have no name, and free
 * sets itself up by jumping to a function that jumps back.
 */
#include <stddef.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;
static volatile int is_set_up;

static void *take(size_t size)
{
    used += (size + 15) & ~15UL;
    return pool + used - ((size + 15) & ~15UL);
}

static void *(*volatile dispatch)(size_t) = take;

__attribute__((noipa)) void *malloc(size_t size)
{
    return dispatch(size);
}

void free(void *block);

__attribute__((noipa)) void set_up_and_free(void *block)
{
    is_set_up = 1;
    free(block);
}

__attribute__((noipa)) void free(void *block)
{
    if (!is_set_up)
        set_up_and_free(block);
}

int main(int count, char **words)
{
    void *volatile last = words;
    for (int i = 0; i < 1000; i++) {
        is_set_up = i % 2;
        free(last = malloc(32));
    }
    if (count > 1)
        free(last);
    return 0;
}
