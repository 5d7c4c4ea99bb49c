/* Lists of items in the order of their arrival. A map holds any number of them, each by a number.
 */
#ifndef SPANS_CHAIN_H
#define SPANS_CHAIN_H

#include "base/map.h"

/* Part of an item, for each chain that it can be in at one time. */
struct link {
    struct link *older, *newer; /* they form a circle */
    uint64_t chain;
};

void chain_add(struct map *chains, uint64_t chain, struct link *link);
void chain_remove(struct map *chains, struct link *link);

/* NULL if the chain is empty. */
static inline struct link *chain_newest(const struct map *chains, uint64_t chain)
{
    return map_get_pointer(chains, chain);
}

/* NULL if the chain is empty. */
static inline struct link *chain_oldest(const struct map *chains, uint64_t chain)
{
    struct link *newest = chain_newest(chains, chain);
    return newest ? newest->newer : NULL;
}

/* The item before `link` in its chain, or NULL. */
static inline struct link *chain_older(const struct map *chains, const struct link *link)
{
    return link->older == chain_newest(chains, link->chain) ? NULL : link->older;
}

#endif
