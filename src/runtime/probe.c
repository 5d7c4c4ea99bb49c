/* The C code of a hook. It runs on the block's own stack, with the program's registers saved. */
#include "runtime/probe.h"

#include "runtime/ring.h"

void runtime_probe(struct thread_block *block, const struct probe_site *site);

static void prepare_reading(struct thread_block *block, struct fetch_thread *thread)
{
    const struct control *control = target_pointer(block->control);
    if (!block->has_scratch) {
        thread->kept_bottom = thread->kept_top;
        thread->reader.distrusts = false;
        thread->reader.tenant += 1ULL << 32;
        block->has_scratch = true;
    }
    thread->reader.period = thread->reader.tenant | control->period;
    thread->reader.no_system_calls = control->no_system_calls;
}

static void write_with_stack(struct thread_block *block, uint32_t word, uint32_t flags,
                             uint8_t *record, uint8_t *note)
{
    uint8_t *end = stack_note_write(
        note, block, flags & TASK_HAS_EMPTY_FRAME ? STACK_FROM_ENTRY : STACK_FROM_HERE);
    uint16_t size = (uint16_t)(end - note);
    __builtin_memcpy(end, &size, sizeof size);
    stack_note_done(block, ring_write(block, word, record, (uint32_t)(end + sizeof size - record)));
}

void runtime_probe(struct thread_block *block, const struct probe_site *site)
{
    const struct probe_task *task = (const struct probe_task *)(site + 1);
    struct probe_scratch *scratch =
        (struct probe_scratch *)((char *)block + BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE);
    prepare_reading(block, &scratch->fetch);
    block->registers[PC_REGISTER] = site->address;

    struct fetch_input input = {(const struct fetch_instruction *)(task + 1), block->registers,
                                task->bias, &scratch->fetch};
    int32_t size = fetch_run(&input, scratch->record + sizeof task->reading);
    if (size == FETCH_UNDECIDED) {
        uint32_t reading = READING_UNDECIDED;
        __builtin_memcpy(scratch->record, &reading, sizeof reading);
        ring_write(block, site->word, scratch->record, sizeof reading);
    }
    if (size < 0)
        return;
    __builtin_memcpy(scratch->record, &task->reading, sizeof task->reading);
    if (task->flags & TASK_UNWINDS)
        write_with_stack(block, site->word, task->flags, scratch->record,
                         scratch->record + sizeof task->reading + size);
    else
        ring_write(block, site->word, scratch->record,
                   task->reading ? sizeof task->reading + (uint32_t)size : 0);
}
