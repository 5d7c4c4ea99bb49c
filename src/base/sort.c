#include "base/sort.h"

#include "base/memory.h"

#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)
#define FEW_ITEMS 32
#define MOST_STRAYS 64 /* one in so many */

static uint64_t key_at(const char *items, size_t index, size_t item_size)
{
    uint64_t key;
    memcpy(&key, items + index * item_size, sizeof key);
    return key;
}

static void swap(char *items, size_t first, size_t second, size_t item_size)
{
    char *a = items + first * item_size;
    char *b = items + second * item_size;
    for (size_t at = 0; at < item_size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, a + at, sizeof word);
        memcpy(a + at, b + at, sizeof word);
        memcpy(b + at, &word, sizeof word);
    }
}

static void insertion_sort(char *items, size_t count, size_t item_size)
{
    for (size_t next = 1; next < count; next++) {
        uint64_t key = key_at(items, next, item_size);
        for (size_t at = next; at && key_at(items, at - 1, item_size) > key; at--)
            swap(items, at - 1, at, item_size);
    }
}

/* The bits in which the keys differ. `*descents` is how often one is less than the one before. */
static uint64_t survey(const char *items, size_t count, size_t item_size, size_t *descents)
{
    uint64_t differing = 0;
    *descents = 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t previous = key_at(items, i - 1, item_size);
        uint64_t key = key_at(items, i, item_size);
        differing |= previous ^ key;
        *descents += key < previous;
    }
    return differing;
}

/*
 * For a long table with a few strays, as a linker leaves its symbols: all but the longest run is
 * sorted apart, and merged with it. False, with nothing done, if no run is most of the table.
 */
static bool merge_strays(char *items, size_t count, size_t item_size)
{
    const size_t middle = count / 2;
    size_t start = middle, end = middle + 1;
    while (start && key_at(items, start - 1, item_size) <= key_at(items, start, item_size))
        start--;
    while (end < count && key_at(items, end - 1, item_size) <= key_at(items, end, item_size))
        end++;
    size_t strays = count - (end - start);
    if (strays > count / MOST_STRAYS)
        return false;
    SCOPED_FREE char *apart = memory_zeroed(strays, item_size);
    memcpy(apart, items, start * item_size);
    memcpy(apart + start * item_size, items + end * item_size, (count - end) * item_size);
    sort_by_key(apart, strays, item_size);
    memmove(items, items + start * item_size, (end - start) * item_size);
    for (size_t left = end - start; strays; strays--) {
        size_t stay =
            count_keys_up_to(items, left, item_size, key_at(apart, strays - 1, item_size));
        memmove(items + (stay + strays) * item_size, items + stay * item_size,
                (left - stay) * item_size);
        memcpy(items + (stay + strays - 1) * item_size, apart + (strays - 1) * item_size,
               item_size);
        left = stay;
    }
    return true;
}

/* Groups the items by one digit of the key, and says where each group ends. */
static void distribute(char *items, size_t count, size_t item_size, unsigned shift,
                       size_t ends[DIGITS])
{
    memset(ends, 0, DIGITS * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[(key_at(items, i, item_size) >> shift) % DIGITS]++;

    size_t heads[DIGITS];
    for (size_t digit = 0, start = 0; digit < DIGITS; digit++) {
        heads[digit] = start;
        start += ends[digit];
        ends[digit] = start;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        while (heads[digit] < ends[digit]) {
            size_t home = (key_at(items, heads[digit], item_size) >> shift) % DIGITS;
            if (home != digit)
                swap(items, heads[digit], heads[home], item_size);
            heads[home]++;
        }
    }
}

void sort_by_key(void *items, size_t count, size_t item_size)
{
    if (count <= FEW_ITEMS) {
        insertion_sort(items, count, item_size);
        return;
    }
    size_t descents;
    uint64_t differing = survey(items, count, item_size, &descents);
    if (!descents || (descents < count / MOST_STRAYS && merge_strays(items, count, item_size)))
        return;
    unsigned width = 64 - (unsigned)__builtin_clzll(differing);
    size_t ends[DIGITS];
    distribute(items, count, item_size, width > DIGIT_BITS ? width - DIGIT_BITS : 0, ends);
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
        sort_by_key((char *)items + start * item_size, ends[digit] - start, item_size);
}

size_t count_keys_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    return COUNT_LEADING(count, i, key_at(items, i, item_size) <= key);
}
