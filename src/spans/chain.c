#include "spans/chain.h"

void chain_add(struct map *chains, uint64_t chain, struct link *link)
{
    struct link *newest = chain_newest(chains, chain);
    *link = (struct link){newest ? newest : link, newest ? newest->newer : link, chain};
    link->older->newer = link;
    link->newer->older = link;
    map_put_pointer(chains, chain, link);
}

void chain_remove(struct map *chains, struct link *link)
{
    if (link->older == link) {
        map_remove(chains, link->chain);
        return;
    }
    link->older->newer = link->newer;
    link->newer->older = link->older;
    if (chain_newest(chains, link->chain) == link)
        map_put_pointer(chains, link->chain, link->older);
}
