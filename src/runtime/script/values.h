/* The instructions of a script that read the program's memory, or work on texts and packs. */
#ifndef RUNTIME_SCRIPT_VALUES_H
#define RUNTIME_SCRIPT_VALUES_H

#include "runtime/script/thread.h"

static inline uint64_t *script_slot(struct script_thread *thread, uint32_t offset)
{
    return (uint64_t *)((char *)script_block_of(thread) + offset);
}

struct words {
    const uint64_t *first;
    uint32_t count;
};

/* A key or a value, as an instruction names it. */
static inline struct words words_in(struct script_thread *thread, uint32_t slot, uint64_t count)
{
    const uint64_t *at = script_slot(thread, slot);
    if (count == SCRIPT_VARIABLE_SIZE)
        return (struct words){at + 1, (uint32_t)(at[0] / sizeof *at)};
    return (struct words){at, (uint32_t)count};
}

/* How many words a text or a pack takes, with that of its length. */
static inline uint64_t script_text_words(const uint64_t *text)
{
    return 1 + (text[0] + sizeof *text - 1) / sizeof *text;
}

/* The compiler would make a call of a plain loop, and the runtime has no C library. */
static inline void script_copy_words(volatile uint64_t *to, const uint64_t *from, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        to[i] = from ? from[i] : 0;
}

static inline void script_note_trouble(struct script_thread *thread,
                                       const struct script_instruction *now,
                                       enum script_trouble trouble)
{
    if (thread->last_trouble == (now->spot | trouble))
        return;
    thread->is_unusual = true;
    thread->last_trouble = now->spot | trouble;
    if (now->spot != SPOT_OF_ENTRY)
        script_count_trouble(thread, now->spot | trouble);
}

/* For SCRIPT_LOAD. Gives 0 after a fault. */
uint64_t script_load(struct script_thread *thread, const struct script_instruction *now,
                     uint64_t address);

/* For those from SCRIPT_READ_BYTES to SCRIPT_UNPACK, but SCRIPT_STACK. */
void script_run_on_texts(struct script_thread *thread, const struct script_instruction *now);

/* For those from SCRIPT_MAP_LOAD to SCRIPT_MAP_NEXT. */
void script_run_on_map(struct script_thread *thread, const struct script_instruction *now);

/* For those from SCRIPT_OWN_LOAD to SCRIPT_OWN_DELETE. */
void script_run_on_own_entry(struct script_thread *thread, const struct script_instruction *now);

/* For those from SCRIPT_CALL_LOAD to SCRIPT_CALL_DELETE. */
void script_run_on_call(struct script_thread *thread, const struct script_instruction *now);

/* For SCRIPT_CACHE_ADD, which only the target runs. */
void script_add_to_cache(struct script_thread *thread, const struct script_instruction *now);

#endif
