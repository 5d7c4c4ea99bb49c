/* What the C code of a hook is given, and what it records. */
#ifndef RUNTIME_PROBE_H
#define RUNTIME_PROBE_H

#include "runtime/fetch.h"
#include "runtime/stack_window.h"
#include "runtime/stacks.h"

/* Follows a struct probe_site. The instructions of runtime/fetch.h follow in turn. */
struct probe_task {
    /*
     * A record's data is this number and then what the instructions put; 0 for no data. A stack
     * note may follow, and then its size in 16 bits.
     */
    uint32_t reading;
    uint32_t flags;
    uint64_t bias; /* of the probe's object; a tail call may return from another */
};

/* A record's whole data, in place of that, when its condition could not be evaluated. */
#define READING_UNDECIDED UINT32_MAX

enum probe_task_flag {
    TASK_UNWINDS = 1 << 0,
    TASK_HAS_EMPTY_FRAME = 1 << 1, /* at an entry or a return */
    TASK_FOLDS = 1 << 2,           /* it is the start of a struct fold_task */
    /* The commonest of those: a point with no condition, whose one operand is its key. */
    TASK_COUNTS_BY_NUMBER = 1 << 3,
    /* Others of those: the sides of a span. */
    TASK_BEGINS_SPAN = 1 << 4,
    TASK_ENDS_SPAN = 1 << 5,
};

/* The start of a block's scratch space. */
struct probe_scratch {
    struct fetch_thread fetch;
    uint8_t record[RECORD_MAX_DATA + RECORD_SIZE];
};

_Static_assert(sizeof(uint64_t) + STACK_NOTE_MAX_SIZE + FETCH_MAX_RECORD <= RECORD_MAX_DATA,
               "a record fits");
_Static_assert(sizeof(struct probe_scratch) <= BLOCK_PROBE_SCRATCH_SIZE, "the scratch fits");

static inline struct probe_scratch *probe_scratch_of(struct thread_block *block)
{
    return (struct probe_scratch *)((char *)block + BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE);
}

/* Due before a hook reads the program's memory. */
static inline struct fetch_thread *probe_prepare_reading(struct thread_block *block)
{
    struct fetch_thread *thread = &probe_scratch_of(block)->fetch;
    const struct control *control = target_pointer(block->control);
    if (UNLIKELY(!block->has_scratch)) {
        thread->kept_bottom = thread->kept_top;
        thread->reader.distrusts = false;
        thread->reader.tenant += 1ULL << 32;
        block->has_scratch = true;
    }
    thread->reader.period = thread->reader.tenant | control->period;
    thread->reader.no_system_calls = control->no_system_calls;
    return thread;
}

static inline enum stack_start probe_stack_start(uint32_t flags)
{
    return flags & TASK_HAS_EMPTY_FRAME ? STACK_FROM_ENTRY : STACK_FROM_HERE;
}

/* Where the routine for sites comes in. */
void runtime_hook(struct thread_block *block, const struct probe_site *site);

/* For a site whose word is that of INNER_SOURCE_SCRIPT. */
void script_hook(struct thread_block *block, const struct probe_site *site);

/* For a site with TASK_FOLDS. */
void fold_probe(struct thread_block *block, const struct probe_site *site);

/* Writes the record of a hit, if its condition holds. */
void probe_record(struct thread_block *block, const struct probe_site *site,
                  const struct probe_task *task);
/* The same without the short way. */
void probe_record_any(struct thread_block *block, const struct probe_site *site,
                      const struct probe_task *task);

#endif
