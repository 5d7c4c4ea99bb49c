#include "runtime/system_calls.h"

#include "runtime/ring.h"

/* The first word of each page is asked about. The others can fail only if the page goes meanwhile.
 */
static uint32_t read_own(void *data, uint64_t from, uint8_t *to, uint32_t size, bool is_text)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    struct safe_reader *reader = &probe_prepare_reading(data)->reader;
    uint32_t done = 0;
    while (done < size) {
        uint64_t at = from + done, skipped = at % sizeof(uint64_t), word;
        if (!done || at % PAGE == 0 ? !safe_read_word(reader, at - skipped, &word)
                                    : !guarded_load(at, &word))
            break;
        /* What is shifted in is not zero, so that it ends no text. */
        word = ~(~word >> 8 * skipped);
        __builtin_memcpy(to + done, &word, sizeof word);
        done += (uint32_t)(sizeof word - skipped);
        if (is_text && ((word - ones) & ~word & ones << 7))
            break;
    }
    return done < size ? done : size;
}

static uint8_t *take_pieces(struct thread_block *block, const struct call_entry *entry,
                            const int64_t *result, uint8_t *to)
{
    const struct call_plan *plan = &call_thread_of(block)->plan;
    const struct piece_order *orders = plan->orders[call_slot(entry->number)];
    if (!orders->kind)
        return to;
    uint64_t arguments[CALL_ARGUMENTS];
    __builtin_memcpy(arguments, entry->arguments, sizeof arguments);
    return pieces_take(
        &(struct piece_source){read_own, block, arguments, result, plan->buffer_limit}, orders, to);
}

static void write_record(struct thread_block *block, uint32_t kind, const uint8_t *end)
{
    const uint8_t *record = probe_scratch_of(block)->record;
    bool is_written = ring_write(block, source_word(INNER_SOURCE_SYSTEM_CALLS, kind), record,
                                 (uint32_t)(end - record));
    if (kind & CALL_RECORD_HAS_STACK)
        stack_note_done(block, is_written);
}

static void begin_call(struct thread_block *block, const struct call_site *site,
                       uint64_t instruction)
{
    struct call_thread *thread = call_thread_of(block);
    struct call_entry *entry = (struct call_entry *)probe_scratch_of(block)->record;
    entry->sp = block->registers[SP_REGISTER];
    entry->number = (uint32_t)block->registers[SYSTEM_CALL_NUMBER_REGISTER];
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        entry->arguments[i] = block->registers[system_call_argument_register(i)];
    /* The tracer sees every signal, and follows its handler to this call. */
    unsigned mode =
        entry->number == __NR_rt_sigreturn ? 0 : thread->plan.modes[call_slot(entry->number)];

    uint32_t needs = (mode && site->kind == CALL_SITE_BEFORE_STOP ? CALL_STOP_ONCE : 0) |
                     (call_makes_code(entry, site->is_in_loader) ? CALL_STOP_ALWAYS : 0);
    if (UNLIKELY(needs & ~thread->granted)) {
        thread->requests = needs;
        ring_for_tracer(block);
    }
    if (!mode)
        return;
    if (site->kind == CALL_SITE_BEFORE)
        call_thread_open(thread, instruction, entry);
    uint8_t *end = take_pieces(block, entry, NULL, (uint8_t *)(entry + 1));
    if (!(mode & CALL_UNWINDS))
        return write_record(block, CALL_RECORD_ENTRY, end);
    block->registers[PC_REGISTER] = instruction;
    uint8_t *note = end;
    end = stack_note_write(note, block, STACK_FROM_HERE);
    uint16_t size = (uint16_t)(end - note);
    __builtin_memcpy(end, &size, sizeof size);
    write_record(block, CALL_RECORD_ENTRY | CALL_RECORD_HAS_STACK, end + sizeof size);
}

/* Control may also come here by a jump, or as the child of a clone, and then finds no call. */
static void end_call(struct thread_block *block, uint64_t instruction)
{
    struct call_thread *thread = call_thread_of(block);
    const uint64_t sp = block->registers[SP_REGISTER];
    const uint32_t top = thread->depth;
    for (uint32_t depth = top; depth && top - depth < MOST_OPEN_CALLS; depth--) {
        struct open_system_call *call = &thread->open[(depth - 1) % MOST_OPEN_CALLS];
        if (call->instruction != instruction || call->entry.sp != sp)
            continue;
        const int64_t result = (int64_t)block->registers[RESULT_REGISTER];
        struct call_exit *exit = (struct call_exit *)probe_scratch_of(block)->record;
        *exit = (struct call_exit){sp, result, call->entry.number};
        write_record(block, CALL_RECORD_EXIT,
                     take_pieces(block, &call->entry, &result, (uint8_t *)(exit + 1)));
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        call->instruction = 0;
        thread->depth = depth - 1;
        return;
    }
}

void system_call_hook(struct thread_block *block, const struct probe_site *site)
{
    const struct call_site *own = (const struct call_site *)(site + 1);
    uint64_t instruction = site->address + (uint64_t)(int64_t)own->distance;
    if (own->kind == CALL_SITE_AFTER)
        end_call(block, instruction);
    else
        begin_call(block, own, instruction);
}
