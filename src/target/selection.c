#include "target/selection.h"

#include "base/buffer.h"
#include "spec/event_names.h"
#include "spec/saved.h"
#include "spec/system_calls.h"
#include "stream/allocation.h"
#include "stream/lock_events.h"
#include "stream/signals.h"
#include "target/span_sources.h"

static bool names_a_heap(const char *name)
{
    return strcmp(name, HEAP_EVENT) == 0 || strcmp(name, KERNEL_HEAP_EVENT) == 0;
}

static bool claim_flag(const char *name, const char *event, bool *flag)
{
    *flag |= strcmp(name, event) == 0;
    return strcmp(name, event) == 0;
}

/* Takes a name that is not one of perf's, and says whether it did. */
static struct sonde_error *claim_name(struct selection *selection, const char *name, bool *claimed)
{
    bool is_of_locks = lock_event_is_named(name);
    selection->locks |= is_of_locks;
    *claimed = names_a_heap(name) || is_of_locks || names_system_calls(name);
    selection->heap |= strcmp(name, HEAP_EVENT) == 0;
    selection->kernel_heap |= strcmp(name, KERNEL_HEAP_EVENT) == 0;
    *claimed |= claim_flag(name, SIGNALS_EVENT, &selection->signals) ||
                claim_flag(name, WALL_EVENT, &selection->wall) ||
                claim_flag(name, PROCESSES_EVENT, &selection->processes) ||
                claim_flag(name, DESCRIPTORS_EVENT, &selection->descriptors) ||
                claim_flag(name, MAPPINGS_EVENT, &selection->mappings) ||
                claim_flag(name, CRASH_EVENT, &selection->crashes);
    return *claimed ? NULL : saved_probes_select(name, &selection->probes, claimed);
}

static struct sonde_error *sort_names(struct selection *selection,
                                      const struct sonde_event_selection *given)
{
    SCOPED_BUFFER left = {0};
    size_t left_count = 0;
    bool takes_filter = false;
    for (const char *rest = given->names; rest;) {
        SCOPED_FREE char *name = event_names_next(&rest);
        bool claimed;
        TRY(claim_name(selection, name, &claimed));
        if (names_a_heap(name))
            selection->heap_filter = given->filter;
        if (names_system_calls(name))
            VECTOR_PUSH(&selection->system_calls,
                        (struct sonde_event_selection){
                            pool_text(&selection->pool, name, strlen(name)), given->filter});
        takes_filter |= !claimed || names_a_heap(name) || names_system_calls(name);
        if (!claimed)
            buffer_format(&left, "%s%s", left_count++ ? "," : "", name);
    }
    if (given->filter && !takes_filter)
        return error_hint(
            error_new("--filter is for tracepoints, system calls and the heap, not for %s",
                      given->names),
            "A probe takes its condition after `if`.");
    if (left_count) {
        const char *names = pool_text(&selection->pool, buffer_string(&left), left.size);
        VECTOR_PUSH(&selection->kernel_events,
                    (struct sonde_event_selection){names, given->filter});
    }
    return NULL;
}

struct sonde_error *selection_read(const struct sonde_run_options *options, struct selection *out)
{
    TRY(probe_list_add_all(&out->probes, options->probes, options->probe_files));
    for (const struct sonde_event_selection *each = options->events; each && each->names; each++)
        TRY(sort_names(out, each));
    return selection_add_spans(out, options);
}

void selection_free(struct selection *selection)
{
    probe_list_free(&selection->probes);
    span_list_free(&selection->spans);
    VECTOR_FREE(&selection->system_calls);
    VECTOR_FREE(&selection->kernel_events);
    pool_free(&selection->pool);
}
