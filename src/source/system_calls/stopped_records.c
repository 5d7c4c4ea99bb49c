#include "source/system_calls/stopped_records.h"

#include "base/page.h"
#include "process/descriptor.h"
#include "process/maps.h"

#include <elf.h>
#include <limits.h>

#define MOST_STACK_COPIED (20 << 10)

_Static_assert(sizeof(struct call_entry) + MOST_PIECES_SIZE + sizeof(struct copied_stack) +
                       MOST_STACK_COPIED + RECORD_SIZE <=
                   RECORD_MAX_DATA,
               "a call's record fits");

/* A text is read a page at a time, since most end in their first. */
static uint32_t read_target(void *data, uint64_t from, uint8_t *to, uint32_t size, bool is_text)
{
    const struct thread *thread = data;
    uint32_t done = 0;
    while (done < size) {
        uint32_t part = (uint32_t)MIN(size - done, PAGE - (from + done) % PAGE);
        if (!memory_read_as(&thread->process->memory, thread->tid, LIVE_ADDRESS(from + done),
                            to + done, part))
            break;
        done += part;
        if (is_text && memchr(to + done - part, 0, part))
            break;
    }
    return done;
}

static uint32_t read_ours(void *data, uint64_t from, uint8_t *to, uint32_t size, bool is_text)
{
    (void)data;
    if (is_text)
        size = (uint32_t)MIN(size, strlen(map_value_pointer(from)) + 1);
    memcpy(to, map_value_pointer(from), size);
    return size;
}

static void write_record(const struct call_source *source, const struct thread *thread,
                         uint32_t kind, const void *record, size_t size)
{
    lane_write_record(thread->lane, source_word(INNER_SOURCE_SYSTEM_CALLS, kind), record,
                      (uint32_t)size, source->must_stop);
}

static uint8_t *take_pieces(const struct call_source *source, struct piece_source from,
                            const struct call_entry *entry, uint8_t *to)
{
    uint64_t arguments[CALL_ARGUMENTS];
    memcpy(arguments, entry->arguments, sizeof arguments);
    from.arguments = arguments;
    from.buffer_limit = source->plan.buffer_limit;
    return pieces_take(&from, source->plan.orders[call_slot(entry->number)], to);
}

static uint8_t *take_stack(const struct thread *thread, const struct registers *registers,
                           uint8_t *to)
{
    struct copied_stack head = {.generation = thread->process->image->history.generation};
    registers_for_unwinding(registers, head.registers);
    struct piece_header piece = {sizeof head, .slot = SLOT_STACK};
    memcpy(to + sizeof piece, &head, sizeof head);
    piece.size += read_target((void *)thread, registers_sp(registers).value,
                              to + sizeof piece + sizeof head, MOST_STACK_COPIED, false);
    memcpy(to, &piece, sizeof piece);
    return to + sizeof piece + piece.size;
}

void stopped_write_entry(const struct call_source *source, const struct thread *thread,
                         const struct registers *registers, const struct call_entry *entry,
                         uint32_t flags)
{
    unsigned mode = source->plan.modes[call_slot(entry->number)];
    if (!mode)
        return;
    uint8_t record[RECORD_MAX_DATA];
    memcpy(record, entry, sizeof *entry);
    uint8_t *end = take_pieces(source, (struct piece_source){read_target, .data = (void *)thread},
                               entry, record + sizeof *entry);
    /* Naming the stacks of an attach keeps the process held, so listeners do without them. */
    if ((mode & CALL_UNWINDS) &&
        (!(flags & CALL_RECORD_BEGAN_EARLIER) || source->setup->options.stacks))
        end = take_stack(thread, registers, end);
    write_record(source, thread, CALL_RECORD_ENTRY | flags, record, (size_t)(end - record));
}

void stopped_write_exit(const struct call_source *source, const struct thread *thread,
                        const struct call_entry *entry, int64_t result)
{
    if (!source->plan.modes[call_slot(entry->number)])
        return;
    uint8_t record[RECORD_MAX_DATA];
    const struct call_exit exit = {entry->sp, result, entry->number};
    memcpy(record, &exit, sizeof exit);
    uint8_t *end =
        take_pieces(source, (struct piece_source){read_target, (void *)thread, .result = &result},
                    entry, record + sizeof exit);
    write_record(source, thread, CALL_RECORD_EXIT, record, (size_t)(end - record));
}

void stopped_end_exec(const struct call_source *source, const struct thread *thread)
{
    const struct call_exit exit = {.sp = ANY_EXEC};
    write_record(source, thread, CALL_RECORD_EXIT, &exit, sizeof exit);
}

void stopped_write_command(const struct call_source *source, const struct thread *thread)
{
    char path[PATH_MAX + 1] = "";
    read_target((void *)thread, proc_auxiliary(thread->tid, AT_EXECFN), (uint8_t *)path, PATH_MAX,
                true);
    const struct call_entry entry = {
        UINT64_MAX,
        {(uintptr_t)path, (uintptr_t)source->setup->options.command, (uintptr_t)environ},
        __NR_execve};
    uint8_t record[RECORD_MAX_DATA];
    memcpy(record, &entry, sizeof entry);
    uint8_t *end = take_pieces(source, (struct piece_source){.read = read_ours}, &entry,
                               record + sizeof entry);
    write_record(source, thread, CALL_RECORD_ENTRY, record, (size_t)(end - record));
    stopped_end_exec(source, thread);
}

void stopped_write_descriptors(const struct call_source *source, const struct thread *thread)
{
    write_record(source, thread, CALL_RECORD_TABLE, &(uint8_t){0}, 1);
    SCOPED_FREE named_descriptors list = descriptors_list(thread->pid, thread->tid);
    SCOPED_BUFFER record = {0};
    VECTOR_EACH (each, &list) {
        record.size = 0;
        buffer_append(&record, &each->fd, sizeof each->fd);
        buffer_text(&record, each->name);
        write_record(source, thread, CALL_RECORD_DESCRIPTOR, record.data, record.size);
        free(each->name);
    }
    const struct image *image = thread->process->image;
    const bool needs_break = source->listeners.count && source->plan.modes[__NR_brk] &&
                             (image->was_running || image->history.is_inherited);
    const uint64_t program_break = needs_break ? process_break(thread->tid) : 0;
    record.size = 0;
    buffer_byte(&record, 1);
    buffer_append(&record, &program_break, sizeof program_break);
    write_record(source, thread, CALL_RECORD_TABLE, record.data, record.size);
}
