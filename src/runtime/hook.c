/* The C code of a site's hook. It runs on the block's own stack, with the program's registers
 * saved. */
#include "runtime/locks.h"
#include "runtime/probe.h"
#include "runtime/system_calls.h"

void runtime_hook(struct thread_block *block, const struct probe_site *site)
{
    const struct probe_task *task = (const struct probe_task *)(site + 1);
    bool is_of_source = (site->word & RECORD_KIND_MASK) == RECORD_SOURCE;
    if (is_of_source && source_word_id(site->word) == INNER_SOURCE_HEAP)
        heap_hook(block, site);
    else if (is_of_source && source_word_id(site->word) == INNER_SOURCE_LOCKS)
        lock_hook(block, site);
    else if (is_of_source && source_word_id(site->word) == INNER_SOURCE_SYSTEM_CALLS)
        system_call_hook(block, site);
    else if (is_of_source)
        script_hook(block, site);
    else if (task->flags & TASK_FOLDS)
        fold_probe(block, site);
    else
        probe_record(block, site, task);
}
