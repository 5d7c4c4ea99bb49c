/*
 * Go programs: the runtime's record of its module, its types, and its goroutines. The file stands
 * for the process's memory too.
 */
#include "fuzz.h"
#include "languages/go/layout.h"

static bool read_file(const void *object, struct live_address from, void *to, size_t size)
{
    struct cursor bytes = object_bytes_in(object, FILE_ADDRESS(from.value), size);
    if (cursor_left(&bytes) < size)
        return false;
    if (size)
        memcpy(to, bytes.at, size);
    return true;
}

static void ignore_task(void *data, const struct task *task, struct cursor stack)
{
    (void)data;
    (void)stack;
    if (!task->state)
        abort();
}

static void ignore_rule(void *data, struct file_address end, struct unwind_rule rule)
{
    (void)data;
    (void)end;
    (void)rule;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object *object = NULL;
    if (refused(object_open_image(data, size, "input", &object)))
        return 0;
    const struct language_traits *traits = language_traits_of(object);
    if (traits->scheduler) {
        SCOPED(pool_free) struct pool pool = {0};
        struct task_request request = {object,      0,   {read_file, object}, &pool, 100,
                                       ignore_task, NULL};
        struct go_layout layout;
        if (go_read_layout(&request, &layout))
            go_wait_reason(&request, &layout, data[size - 1]);
        traits->scheduler->list_tasks(&request);
        traits->describe_frames(object, FILE_ADDRESS(0), SIZE_MAX, ignore_rule, NULL);
    }
    object_close(object);
    return 0;
}
