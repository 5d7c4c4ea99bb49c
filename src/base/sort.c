#include "base/sort.h"

#include <string.h>

#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)
#define FEW_ITEMS 32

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

/* The bits in which the keys differ; none if they are in order already. */
static uint64_t bits_to_sort(const char *items, size_t count, size_t item_size)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t previous = key_at(items, i - 1, item_size);
        uint64_t key = key_at(items, i, item_size);
        differing |= previous ^ key;
        sorted &= previous <= key;
    }
    return sorted ? 0 : differing;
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
    uint64_t differing = bits_to_sort(items, count, item_size);
    if (!differing)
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
