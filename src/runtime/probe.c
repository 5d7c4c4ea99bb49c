/* The record of a hit, with any values and any stack. */
#include "runtime/probe.h"

#include "runtime/ring.h"

static void write_with_stack(struct thread_block *block, uint32_t word, uint32_t flags,
                             uint8_t *record, uint8_t *note)
{
    uint8_t *end = stack_note_write(note, block, probe_stack_start(flags));
    uint16_t size = (uint16_t)(end - note);
    __builtin_memcpy(end, &size, sizeof size);
    stack_note_done(block, ring_write(block, word, record, (uint32_t)(end + sizeof size - record)));
}

void probe_record_any(struct thread_block *block, const struct probe_site *site,
                      const struct probe_task *task)
{
    struct probe_scratch *scratch = probe_scratch_of(block);
    probe_prepare_reading(block);
    block->registers[PC_REGISTER] = site->address;

    struct fetch_verdict verdict = {0};
    struct fetch_input input = {(const struct fetch_instruction *)(task + 1), block->registers,
                                task->bias, &scratch->fetch, &verdict};
    int32_t size = fetch_run(&input, scratch->record + sizeof task->reading);
    if (size == FETCH_UNDECIDED) {
        uint32_t reading = READING_UNDECIDED;
        __builtin_memcpy(scratch->record, &reading, sizeof reading);
        ring_write(block, site->word, scratch->record, sizeof reading);
    }
    if (size < 0)
        return;
    if (verdict.returns)
        effect_return(block, verdict.result);
    __builtin_memcpy(scratch->record, &task->reading, sizeof task->reading);
    if (task->flags & TASK_UNWINDS)
        write_with_stack(block, site->word, task->flags, scratch->record,
                         scratch->record + sizeof task->reading + size);
    else
        ring_write(block, site->word, scratch->record,
                   task->reading ? sizeof task->reading + (uint32_t)size : 0);
    /* The verdict stands even if the record was dropped. */
    if (verdict.returns && !(block->hook_state & HOOK_IS_DONE))
        effect_commit(block, NULL, 0, true);
}
