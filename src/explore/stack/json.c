/* A survey as JSON Lines. */
#include "base/json.h"
#include "explore/stack/survey.h"
#include "output/fields.h"
#include "output/places.h"

static void awaited_as_json(struct buffer *out, const struct awaited *awaited)
{
    json_open_object(out, "waits_for");
    if (awaited->name)
        json_string(out, "lock", awaited->name);
    else
        json_hex(out, "lock", awaited->address.value);
    if (awaited->owner)
        json_signed(out, "owner", awaited->owner->snapshot.tid);
    else if (awaited->inner_owner)
        json_signed(out, "owner", awaited->inner_owner);
    else
        json_string(out, "owner", NULL);
    json_string(out, "kind", awaited_kind_name(awaited->kind));
    json_hex(out, "address", awaited->address.value);
    if (awaited->name)
        json_string(out, "name", awaited->name);
    if (awaited->inner_owner && !awaited->owner)
        json_bool(out, "owner_missing", true);
    if (awaited->readers)
        json_unsigned(out, "readers", awaited->readers);
    if (awaited->has_timeout)
        json_bool(out, "timed", true);
    json_close_object(out);
}

static void frames_as_json(struct buffer *out, const struct survey *survey,
                           const struct surveyed_thread *thread)
{
    size_t next = 0;
    json_open_array(out, "stack");
    for (uint32_t stack = thread->stack.id, number = 0; stack;) {
        const struct stack_node *node = catalog_stack(survey->catalog, stack);
        json_open_object(out, NULL);
        frame_as_json(out, survey->catalog, node->frame);
        bool is_native = survey_frame_is_native(survey->catalog, node->frame);
        if (survey->options.locals) {
            json_open_object(out, "locals");
            for (; is_native && next < thread->locals.count &&
                   thread->locals.items[next].frame == number;
                 next++) {
                struct local local = thread->locals.items[next];
                value_as_json(out, local.name, &local.value);
            }
            json_close_object(out);
        }
        json_close_object(out);
        number += is_native;
        stack = node->caller;
    }
    json_close_array(out);
}

static void thread_as_json(struct buffer *out, const struct survey *survey,
                           const struct surveyed_thread *thread)
{
    const struct snapshot *snapshot = &thread->snapshot;
    json_open_line(out, "thread");
    json_signed(out, "pid", thread->process->pid);
    json_signed(out, "tid", snapshot->tid);
    json_string(out, "comm", thread->comm);
    json_string(out, "state", thread_state_name(snapshot->state));
    if (snapshot->status.state == 'D')
        json_bool(out, "uninterruptible", true);
    SCOPED_FREE char *call = snapshot_name_call(snapshot);
    if (call)
        json_string(out, "syscall", call);
    if (thread->file) {
        json_signed(out, "fd", thread->fd);
        json_string(out, "file", thread->file);
    }
    if (thread->awaited.kind)
        awaited_as_json(out, &thread->awaited);
    frames_as_json(out, survey, thread);
    json_close_line(out);
}

static void task_as_json(struct buffer *out, const struct survey *survey,
                         const struct surveyed_thread *task)
{
    json_open_line(out, task->process->task_noun);
    json_signed(out, "pid", task->process->pid);
    json_unsigned(out, "id", task->task.id);
    json_string(out, "state", task->task.state);
    if (task->task.wait_reason)
        json_string(out, "wait_reason", task->task.wait_reason);
    if (task->snapshot.tid)
        json_signed(out, "tid", task->snapshot.tid);
    if (task->task.is_of_runtime)
        json_bool(out, "system", true);
    frames_as_json(out, survey, task);
    if (task->creator) {
        json_open_object(out, "created_by");
        frame_as_json(out, survey->catalog, task->creator);
        json_close_object(out);
    }
    json_close_line(out);
}

void survey_print_json(const struct survey *survey, struct printer *printer)
{
    struct buffer *out = &printer->text;
    size_t threads = 0;
    VECTOR_EACH (process, &survey->processes) {
        VECTOR_EACH (thread, &(*process)->threads) {
            thread_as_json(out, survey, thread);
            printer_end_line(printer);
            threads++;
        }
        VECTOR_EACH (task, &(*process)->tasks) {
            task_as_json(out, survey, task);
            printer_end_line(printer);
        }
    }
    VECTOR_EACH (cycle, &survey->deadlocks) {
        json_open_line(out, "deadlock");
        json_open_array(out, "tids");
        VECTOR_EACH (member, cycle)
            json_signed(out, NULL, (*member)->snapshot.tid);
        json_close_array(out);
        json_close_line(out);
    }
    json_open_line(out, "summary");
    json_unsigned(out, "threads", threads);
    json_unsigned(out, "deadlocks", survey->deadlocks.count);
    json_open_array(out, "warnings");
    for (uint32_t id = 1; id < catalog_warning_end(survey->catalog); id++)
        json_string(out, NULL, *catalog_warning(survey->catalog, id));
    json_close_array(out);
    json_close_line(out);
    printer_end_line(printer);
}
