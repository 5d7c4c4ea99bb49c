/* Ranges of numbers that do not overlap, each with a value. All zero is an empty set. */
#ifndef BASE_RANGES_H
#define BASE_RANGES_H

#include "base/memory.h"

struct range {
    uint64_t start;
    uint64_t end; /* excluded */
    void *value;
    bool is_marked;
};

struct ranges {
    void *root;
};

/* The lowest range that has any number from `start` up to `end`, or NULL. */
struct range *ranges_first(const struct ranges *ranges, uint64_t start, uint64_t end);

/* Adds a copy of a range that is not empty, and overlaps none of the set. */
struct range *ranges_add(struct ranges *ranges, struct range range);
void ranges_remove(struct ranges *ranges, struct range *range);

/* If a range has numbers on both sides of `at`, cuts it in two and returns the upper part. */
struct range *ranges_split(struct ranges *ranges, uint64_t at);

/* Takes these numbers out of a set whose values need no care. False if it had none of them. */
bool ranges_erase(struct ranges *ranges, uint64_t start, uint64_t end);

void ranges_free(struct ranges *ranges);

#endif
