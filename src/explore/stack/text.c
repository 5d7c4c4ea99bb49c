/* A survey for people: threads that would print the same are shown once, and deadlocks come last.
 */
#include "base/units.h"
#include "explore/stack/survey.h"
#include "output/fields.h"
#include "output/places.h"

#include <ctype.h>
#include <inttypes.h>

#define MOST_THREADS_NAMED 8
#define FEWEST_REPEATS_FOLDED 4

struct group {
    VECTOR(const struct surveyed_thread *) threads;
    struct buffer doing; /* as in "blocked in futex" */
    struct buffer awaited;
    struct buffer frames;
};

static void append_thread(struct buffer *out, const struct surveyed_thread *thread)
{
    if (thread->task.state)
        buffer_format(out, "%" PRIu64, thread->task.id);
    else
        buffer_format(out, "%d (%s)", thread->snapshot.tid, thread->comm);
}

static void append_holder(struct buffer *out, const struct surveyed_thread *thread)
{
    const struct awaited *awaited = &thread->awaited;
    if (awaited->owner == thread) {
        buffer_text(out, ", which it holds itself");
    } else if (awaited->owner) {
        buffer_text(out, ", held by thread ");
        append_thread(out, awaited->owner);
    } else if (awaited->inner_owner) {
        buffer_format(out, ", held by thread %d, which %s", awaited->inner_owner,
                      awaited->is_shared ? "is of another process or has exited"
                                         : "has exited, or was left behind by a fork");
    } else if (awaited->readers) {
        buffer_format(out, ", held by %" PRIu32 " reader%s that it does not name", awaited->readers,
                      plural(awaited->readers));
    } else if (awaited->kind != AWAITS_CONDITION && awaited->kind != AWAITS_SEMAPHORE) {
        buffer_text(out, ", whose owner is unknown");
    }
}

static void append_awaited(struct buffer *out, const struct surveyed_thread *thread)
{
    const struct awaited *awaited = &thread->awaited;
    buffer_text(out, awaited->has_timeout ? "waits, with a timeout, for " : "waits for ");
    if (awaited->kind == AWAITS_THREAD && awaited->owner) {
        buffer_text(out, "the end of thread ");
        append_thread(out, awaited->owner);
        return;
    }
    buffer_format(out, "%s ", awaited_kind_name(awaited->kind));
    if (awaited->name)
        buffer_text(out, awaited->name);
    else
        text_append_hex(out, awaited->address.value);
    append_holder(out, thread);
}

static void append_doing(struct buffer *out, const struct snapshot *snapshot)
{
    buffer_text(out, thread_state_name(snapshot->state));
    SCOPED_FREE char *call = snapshot_name_call(snapshot);
    if (call)
        buffer_format(out, " in %s", call);
    if (snapshot->status.state == 'D')
        buffer_text(out, ", uninterruptibly");
}

static void append_locals(struct buffer *out, const struct surveyed_thread *thread, uint32_t frame,
                          size_t *next)
{
    for (; *next < thread->locals.count && thread->locals.items[*next].frame == frame; ++*next) {
        struct local local = thread->locals.items[*next];
        buffer_text(out, "        ");
        text_append_safe(out, local.name);
        buffer_text(out, " = ");
        value_as_text(out, &local.value);
        buffer_byte(out, '\n');
    }
}

static uint32_t count_repeats(const struct catalog *catalog, uint32_t stack)
{
    uint32_t frame = catalog_stack(catalog, stack)->frame, count = 0;
    for (; stack && catalog_stack(catalog, stack)->frame == frame; count++)
        stack = catalog_stack(catalog, stack)->caller;
    return count;
}

static void append_frames(struct buffer *out, const struct printer *printer,
                          const struct catalog *catalog, const struct surveyed_thread *thread)
{
    size_t next_local = 0;
    for (uint32_t stack = thread->stack.id, number = 0; stack;) {
        bool has_locals = next_local < thread->locals.count;
        uint32_t repeats = has_locals ? 1 : count_repeats(catalog, stack);
        repeats = repeats < FEWEST_REPEATS_FOLDED ? 1 : repeats;
        buffer_text(out, "    ");
        size_t start = out->size;
        frame_as_text(out, catalog, catalog_stack(catalog, stack)->frame);
        printer_shorten_names(printer, out, start);
        if (repeats > 1)
            buffer_format(out, " [%s times]", units_count(repeats).text);
        buffer_byte(out, '\n');
        if (survey_frame_is_native(catalog, catalog_stack(catalog, stack)->frame)) {
            append_locals(out, thread, number, &next_local);
            number += repeats;
        }
        for (; repeats; repeats--)
            stack = catalog_stack(catalog, stack)->caller;
    }
    if (!thread->stack.id && thread->snapshot.state != THREAD_EXITED)
        buffer_text(out, "    [no stack]\n");
}

static void group_free(struct group *group)
{
    VECTOR_FREE(&group->threads);
    buffer_free(&group->doing);
    buffer_free(&group->awaited);
    buffer_free(&group->frames);
}

/* Threads are grouped whatever their descriptors, so the first few different ones are listed. */
static void print_files(struct printer *printer, const struct group *group)
{
    SCOPED(map_free) struct map seen = {0};
    VECTOR_EACH (item, &group->threads) {
        const struct surveyed_thread *thread = *item;
        if (!thread->file || map_get(&seen, (uint64_t)thread->fd))
            continue;
        map_put(&seen, (uint64_t)thread->fd, true);
        if (seen.count <= MOST_THREADS_NAMED)
            printer_line(printer, STYLE_ACCENT, "  on descriptor %d, %s", thread->fd, thread->file);
    }
    if (seen.count > MOST_THREADS_NAMED)
        printer_line(printer, STYLE_ACCENT, "  and on %zu more", seen.count - MOST_THREADS_NAMED);
}

static void print_group(struct printer *printer, struct group *group)
{
    SCOPED_BUFFER title = {0};
    size_t count = group->threads.count;
    const struct surveyed_thread *first = group->threads.items[0];
    const char *noun = first->task.state ? first->process->task_noun : "thread";
    if (count == 1) {
        buffer_format(&title, "%c%s ", toupper(*noun), noun + 1);
        append_thread(&title, group->threads.items[0]);
        buffer_format(&title, ", %s", buffer_string(&group->doing));
    } else {
        buffer_format(&title, "%zu %ss, %s:", count, noun, buffer_string(&group->doing));
        for (size_t i = 0; i < MIN(count, MOST_THREADS_NAMED); i++) {
            buffer_text(&title, i ? ", " : " ");
            append_thread(&title, group->threads.items[i]);
        }
        if (count > MOST_THREADS_NAMED)
            buffer_format(&title, " and %zu more", count - MOST_THREADS_NAMED);
    }
    printer_blank_line(printer);
    printer_line(printer, STYLE_HEADING, "%s", buffer_string(&title));
    print_files(printer, group);
    if (group->awaited.size)
        printer_line(printer, STYLE_ACCENT, "  %s", buffer_string(&group->awaited));
    buffer_append(&printer->text, group->frames.data, group->frames.size);
    printer_spill(printer);
}

static uint64_t hash_group(struct group *group)
{
    const uint64_t parts[] = {hash_bytes(buffer_string(&group->doing), group->doing.size),
                              hash_bytes(buffer_string(&group->awaited), group->awaited.size),
                              hash_bytes(buffer_string(&group->frames), group->frames.size)};
    return hash_bytes(parts, sizeof parts);
}

static void describe_task(struct group *group, const struct survey *survey,
                          const struct surveyed_thread *task)
{
    const char *reason = task->task.wait_reason;
    text_append_safe(&group->doing, reason ? reason : task->task.state);
    if (task->snapshot.tid)
        buffer_format(&group->doing, " on thread %d", task->snapshot.tid);
    if (task->creator) {
        buffer_text(&group->frames, "    created by ");
        frame_as_text(&group->frames, survey->catalog, task->creator);
        buffer_byte(&group->frames, '\n');
    }
}

/* The tasks that the runtime has for its own work are left out. */
static void print_in_groups(const struct survey *survey, const struct surveyed_thread *threads,
                            size_t count, struct printer *printer)
{
    SCOPED_VECTOR(struct group) groups = {0};
    SCOPED(map_free) struct map numbers = {0};
    for (size_t i = 0; i < count; i++) {
        const struct surveyed_thread *thread = &threads[i];
        if (thread->task.is_of_runtime)
            continue;
        struct group group = {0};
        append_frames(&group.frames, printer, survey->catalog, thread);
        if (thread->task.state)
            describe_task(&group, survey, thread);
        else
            append_doing(&group.doing, &thread->snapshot);
        if (thread->awaited.kind)
            append_awaited(&group.awaited, thread);
        uint64_t key = hash_group(&group);
        if (map_get(&numbers, key)) {
            group_free(&group);
        } else {
            VECTOR_PUSH(&groups, group);
            map_put(&numbers, key, groups.count);
        }
        VECTOR_PUSH(&groups.items[map_get(&numbers, key) - 1].threads, thread);
    }
    VECTOR_EACH (group, &groups) {
        print_group(printer, group);
        group_free(group);
    }
}

static void print_process(const struct survey *survey, const struct surveyed_process *process,
                          struct printer *printer)
{
    printer_line(printer, STYLE_PLAIN, "Process %d (%s), %zu thread%s", process->pid,
                 process->threads.items[0].comm, process->threads.count,
                 plural(process->threads.count));
    print_in_groups(survey, process->threads.items, process->threads.count, printer);
    if (!process->tasks.count)
        return;
    size_t shown = 0;
    VECTOR_EACH (task, &process->tasks)
        shown += !task->task.is_of_runtime;
    printer_blank_line(printer);
    printer_line(
        printer, STYLE_PLAIN, "%s %s%s, and %zu of the runtime's own that only --json shows",
        units_count(shown).text, process->task_noun, plural(shown), process->tasks.count - shown);
    print_in_groups(survey, process->tasks.items, process->tasks.count, printer);
}

void survey_print_text(const struct survey *survey, struct printer *printer)
{
    bool is_first = true;
    VECTOR_EACH (process, &survey->processes) {
        if (!(*process)->threads.count)
            continue;
        if (!is_first)
            printer_blank_line(printer);
        is_first = false;
        print_process(survey, *process, printer);
    }
    VECTOR_EACH (cycle, &survey->deadlocks) {
        printer_blank_line(printer);
        printer_line(printer, STYLE_BAD, "Deadlock of %zu thread%s", cycle->count,
                     plural(cycle->count));
        VECTOR_EACH (member, cycle) {
            SCOPED_BUFFER line = {0};
            append_thread(&line, *member);
            buffer_byte(&line, ' ');
            append_awaited(&line, *member);
            printer_line(printer, STYLE_PLAIN, "  Thread %s", buffer_string(&line));
        }
    }
}
