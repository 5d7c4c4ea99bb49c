/* The C code of a hook. It runs on the block's own stack, with the program's registers saved. */
#include "runtime/ring.h"

void runtime_probe(struct thread_block *block, const struct probe_site *site);

void runtime_probe(struct thread_block *block, const struct probe_site *site)
{
    ring_write(block, site->word, NULL, 0);
}
