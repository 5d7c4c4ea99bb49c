/*
 * The short way for the commonest probe, whose values are all in registers or at them. It calls
 * nothing and writes straight into the ring. Whenever anything is out of the ordinary it gives up,
 * having done nothing that counts, and the probe takes the long way.
 */
#include "base/compiler.h"
#include "runtime/probe.h"
#include "runtime/ring.h"

/* The most data that a record written this way has. */
#define DIRECT_MAX_DATA 104

static inline bool direct_load(const struct safe_reader *reader,
                               const struct fetch_instruction *instruction, uint64_t period,
                               uint64_t *value)
{
    uint64_t address = *value;
    unsigned skipped = address % sizeof(uint64_t);
    if (skipped + instruction->small > sizeof(uint64_t) ||
        (instruction->opcode == FETCH_PUT_LOADED && !safe_is_known(reader, address, period)) ||
        !guarded_load(address - skipped, value))
        return false;
    *value >>= skipped * 8;
    return true;
}

static inline bool direct_record(struct thread_block *block, const struct probe_site *site,
                                 const struct probe_task *task, const struct safe_reader *reader)
{
    const struct fetch_instruction *instruction = (const struct fetch_instruction *)(task + 1);
    if (task->flags || !fetch_is_direct(instruction) || !block->has_scratch)
        return false;
    uint8_t *const data = ring_room_in_place(block, DIRECT_MAX_DATA + sizeof(uint64_t));
    if (!data)
        return false;
    const struct control *control = target_pointer(block->control);
    const uint64_t period = reader->tenant | control->period;
    uint8_t *to = data + sizeof task->reading;
    for (; fetch_is_direct(instruction); instruction++) {
        uint64_t value = block->registers[instruction->second] + instruction->operand;
        if (to + 1 + sizeof value > data + DIRECT_MAX_DATA ||
            (instruction->opcode != FETCH_PUT_REGISTER &&
             !direct_load(reader, instruction, period, &value)))
            return false;
        *to = FETCH_OK;
        __builtin_memcpy(to + 1, &value, sizeof value);
        to += 1 + instruction->small;
    }
    if (instruction->opcode != FETCH_END)
        return false;
    __builtin_memcpy(data, &task->reading, sizeof task->reading);
    ring_commit_in_place(block, site->word, data, (uint32_t)(to - data));
    return true;
}

void probe_record(struct thread_block *block, const struct probe_site *site,
                  const struct probe_task *task)
{
    if (!direct_record(block, site, task, &probe_scratch_of(block)->fetch.reader))
        probe_record_any(block, site, task);
}
