/*
 * Works, and meanwhile damages the memory that it shares with its tracer, as a wild pointer would.
 * argv[1] is the seed. An odd one spares the pages that point to themselves, which hold the state
 * of a thread, so that the program lives longer and more of its records are damaged.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum {
    PAGE = 4096,
    WORDS = PAGE / 8,
    MOST_PAGES = 4096,
    ROUNDS = 300
};

static uint64_t *pages[MOST_PAGES];
static int page_count;

TRACED void *work(const char *text, int depth)
{
    void *block = depth ? work(text + 1, depth - 1) : malloc(strlen(text));
    BARRIER();
    return block;
}

static int points_to_itself(const uint64_t *page)
{
    for (int i = 0; i < WORDS; i++)
        if (page[i] == (uintptr_t)page)
            return 1;
    return 0;
}

static void find_shared_pages(int spare_state)
{
    char line[512], *start, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    page_count = 0;
    while (fgets(line, sizeof(line), maps)) {
        if (!strstr(line, " rw-s ") || sscanf(line, "%p-%p", (void **)&start, (void **)&end) != 2)
            continue;
        unsigned char *resident = malloc((end - start) / PAGE);
        CHECK(mincore(start, end - start, resident) == 0);
        for (char *at = start; at < end && page_count < MOST_PAGES; at += PAGE)
            if ((resident[(at - start) / PAGE] & 1) &&
                !(spare_state && points_to_itself((uint64_t *)at)))
                pages[page_count++] = (uint64_t *)at;
        free(resident);
    }
    fclose(maps);
}

static void damage(uint64_t *page)
{
    uint64_t *word = page + random() % (random() % 2 ? 32 : WORDS);
    switch (random() % 4) {
    case 0:
        *word ^= 1ULL << random() % 64;
        break;
    case 1:
        *word = (uint64_t)random() << 33 ^ random();
        break;
    case 2:
        *word = page[random() % WORDS];
        break;
    default:
        ((uint8_t *)word)[random() % 8] = random() % 64;
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    int seed = atoi(argv[1]);
    srandom(seed);
    /* It may well make itself wait for ever. */
    alarm(2);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 10; i++)
            free(work("some text to read", i));
        if (round % 10 == 0)
            find_shared_pages(seed % 2);
        for (int i = 0; page_count && i < (seed % 2 ? 200 : 5); i++)
            damage(pages[random() % page_count]);
    }
    return 0;
}
