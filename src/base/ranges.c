#include "base/ranges.h"

#include <search.h>

/* Ranges that overlap are equal, so a search finds one of those that a key overlaps. */
static int compare(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct range *find_any(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range **found =
        start < end ? tfind(&(struct range){.start = start, .end = end}, &ranges->root, compare)
                    : NULL;
    return found ? *found : NULL;
}

struct range *ranges_first(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range *first = NULL;
    for (struct range *lower; (lower = find_any(ranges, start, end)); end = lower->start)
        first = lower;
    return first;
}

struct range *ranges_add(struct ranges *ranges, struct range range)
{
    struct range *copy = memory_copy(&range, sizeof range);
    if (!tsearch(copy, &ranges->root, compare))
        abort(); /* as for any other allocation */
    return copy;
}

void ranges_remove(struct ranges *ranges, struct range *range)
{
    tdelete(range, &ranges->root, compare);
    free(range);
}

struct range *ranges_split(struct ranges *ranges, uint64_t at)
{
    struct range *lower = find_any(ranges, at, at + 1);
    if (!lower || lower->start == at)
        return NULL;
    struct range upper = *lower;
    upper.start = lower->end = at;
    return ranges_add(ranges, upper);
}

bool ranges_erase(struct ranges *ranges, uint64_t start, uint64_t end)
{
    if (!find_any(ranges, start, end))
        return false;
    ranges_split(ranges, start);
    ranges_split(ranges, end);
    for (struct range *range; (range = find_any(ranges, start, end));)
        ranges_remove(ranges, range);
    return true;
}

void ranges_free(struct ranges *ranges)
{
    tdestroy(TAKE(ranges->root), free);
}
