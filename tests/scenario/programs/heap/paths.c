/*
 * Allocates at the end of random chains of calls. The size of each block spells its chain: after a
 * leading 1, two bits for each call, outermost first.
 */
#include "kept.h"

#include <alloca.h>

static void narrow(size_t path, unsigned left);
static void twin(size_t path, unsigned left);
static void wide(size_t path, unsigned left);
static void elastic(size_t path, unsigned left);

static void (*const functions[])(size_t, unsigned) = {narrow, twin, wide, elastic};
static unsigned choices;

static inline __attribute__((always_inline)) void go_on(size_t path, unsigned left)
{
    /* Mostly the first, so that chains often start as the one before did. */
    unsigned next = random() % 3 ? 0 : random() % choices;
    if (left)
        functions[next](path << 2 | next, left - 1);
    else
        free(kept(malloc(path)));
    BARRIER();
}

TRACED static void narrow(size_t path, unsigned left)
{
    go_on(path, left);
}

TRACED static void twin(size_t path, unsigned left)
{
    go_on(path, left);
    __asm__ volatile("nop");
}

/* Most of its frame keeps the return addresses of earlier chains. */
TRACED static void wide(size_t path, unsigned left)
{
    char room[88];
    kept(room);
    go_on(path, left);
}

TRACED static void elastic(size_t path, unsigned left)
{
    kept(alloca(1 + random() % 100));
    go_on(path, left);
}

int main(void)
{
    for (int i = 0; i < 3000; i++) {
        choices = i < 2000 ? 3 : 4;
        go_on(1, random() % 8);
    }
    return 0;
}
