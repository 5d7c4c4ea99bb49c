/* The tasks of a language's own scheduler, such as goroutines. No thread is stopped for them. */
#include "arch/snapshot.h"
#include "base/units.h"
#include "explore/stack/survey.h"

#define MOST_TASKS 1000000

struct task_reader {
    struct survey *survey;
    struct surveyed_process *process;
    const struct scheduler *scheduler;
    size_t without_stack;
};

static bool read_memory(const void *memory, struct live_address from, void *to, size_t size)
{
    return memory_read(memory, from, to, size);
}

static bool is_on(struct task_stack stack, uint64_t sp)
{
    return sp >= stack.start.value && sp < stack.end.value;
}

/* A task that runs has saved nothing, but some thread was seen on its stack. */
static bool borrow_from_thread(struct surveyed_process *process, struct surveyed_thread *task)
{
    VECTOR_EACH (thread, &process->threads) {
        const struct real_frame *frames = thread->stack.frames.items;
        if (!thread->stack.frames.count ||
            !is_on(task->task.stack, frames[thread->stack.frames.count - 1].sp))
            continue;
        task->snapshot.tid = thread->snapshot.tid;
        task->stack.id = thread->stack.id;
        task->locals = thread->locals;
        VECTOR_UNSHARE(&task->locals);
        return true;
    }
    return false;
}

static void unwind_saved(struct task_reader *reader, struct surveyed_thread *task,
                         struct cursor bytes)
{
    struct snapshot *snapshot = &task->snapshot;
    snapshot->known = KNOWS_PLACE;
    registers_set_pc(&snapshot->registers, task->task.pc);
    registers_set_sp(&snapshot->registers, task->task.sp);
    snapshot->stacks[0].start = task->task.sp;
    buffer_append(&snapshot->stacks[0].bytes, bytes.at, cursor_left(&bytes));
    snapshot_unwind(snapshot, &reader->process->code, &task->stack);
    if (reader->survey->options.locals)
        survey_read_locals(reader->survey, task);
    buffer_free(&snapshot->stacks[0].bytes);
    VECTOR_FREE(&task->stack.frames);
}

static void add_task(void *data, const struct task *found, struct cursor stack)
{
    struct task_reader *reader = data;
    struct surveyed_thread task = {reader->process, .task = *found};
    if (!(found->has_thread && borrow_from_thread(reader->process, &task)) && found->pc.value)
        unwind_saved(reader, &task, stack);
    if (found->creator.value)
        task.creator = space_frame(reader->process->code.space, found->creator);
    reader->without_stack += !task.stack.id;
    VECTOR_PUSH(&reader->process->tasks, task);
}

static int compare_tasks(const void *first, const void *second)
{
    const struct task *a = &((const struct surveyed_thread *)first)->task;
    const struct task *b = &((const struct surveyed_thread *)second)->task;
    return COMPARE(a->id, b->id);
}

static void read_tasks(struct task_reader *reader, struct object *object, uint64_t bias)
{
    struct survey *survey = reader->survey;
    struct surveyed_process *process = reader->process;
    const char *noun = process->task_noun = reader->scheduler->task_noun;
    struct task_request request = {
        object, bias, {read_memory, &process->memory}, &survey->pool, MOST_TASKS, add_task, reader};
    const char *failure = reader->scheduler->list_tasks(&request);
    if (failure)
        catalog_warn(survey->catalog, "the %ss of process %d are not all shown: %s", noun,
                     process->pid, failure);
    if (reader->without_stack)
        catalog_warn(survey->catalog,
                     "%s %s%s of process %d ran on while being read, so no stack is shown for %s",
                     units_count(reader->without_stack).text, noun, plural(reader->without_stack),
                     process->pid, reader->without_stack == 1 ? "it" : "them");
    VECTOR_SORT(&process->tasks, compare_tasks);
}

void survey_take_tasks(struct survey *survey, struct surveyed_process *process)
{
    SCOPED(map_free) struct map seen = {0};
    VECTOR_EACH (mapping, &process->maps.mappings) {
        struct file_address within;
        struct code_file *file =
            mapping->executable ? space_module(process->code.space, mapping->range.start, &within)
                                : NULL;
        struct object *object = file ? code_file_object(file) : NULL;
        const struct scheduler *scheduler = object ? language_traits_of(object)->scheduler : NULL;
        if (!scheduler || map_get(&seen, (uintptr_t)object))
            continue;
        map_put(&seen, (uintptr_t)object, true);
        read_tasks(&(struct task_reader){survey, process, .scheduler = scheduler}, object,
                   mapping->range.start.value - within.value);
    }
}
