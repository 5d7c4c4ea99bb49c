/* The C code of a hook. It runs on the block's own stack, with the program's registers saved. */
#include "runtime/ring.h"
#include "runtime/stacks.h"

void runtime_probe(struct thread_block *block, const struct probe_site *site);

void runtime_probe(struct thread_block *block, const struct probe_site *site)
{
    if ((site->word & RECORD_KIND_MASK) == RECORD_SOURCE) {
        heap_hook(block, site);
        return;
    }
    ring_write(block, site->word, NULL, 0);
}
