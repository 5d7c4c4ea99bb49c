#include "source/tallies/scope.h"

#include "source/tallies/layout.h"

#include <sched.h>

#define THREADS_MAP "@threads"
#define MOST_LISTINGS 8
/* Of the kernel's preempt_count: the bits that it sets in hard and in soft interrupts. */
#define IN_INTERRUPT 0xf0100

/* The bits of that map's values. Its keys are the ids of threads. */
enum thread_state {
    IS_TRACED = 1 << 0, /* a command is not, until its exec */
    PASSES_ON = 1 << 1, /* the tasks that it starts are traced too */
};

void scope_write_test(const struct target *target, const struct channel *channel,
                      struct buffer *out)
{
    if (!target->system_wide)
        return buffer_format(out, THREADS_MAP "[tid] & %d", IS_TRACED);
    if (channel->cause == CAUSE_ANYTHING)
        buffer_text(out, "1");
    else if (tracepoint_may_be_in_interrupt(channel->format))
        buffer_format(out, "(pid != %d || this_cpu_preempt_count & %d)", getpid(), IN_INTERRUPT);
    else
        buffer_format(out, "pid != %d", getpid());
}

void scope_write_clauses(const struct target *target, bool only_system_calls, struct buffer *out)
{
    if (target->system_wide)
        return;
    buffer_format(out,
                  "tracepoint:task:task_newtask {\n"
                  "  if (" THREADS_MAP "[tid] & %d && (%d || args.clone_flags & %d)) {\n"
                  "    " THREADS_MAP "[args.pid] = " THREADS_MAP "[tid];\n"
                  "  } else { delete(" THREADS_MAP "[args.pid]); }\n"
                  "}\n",
                  PASSES_ON, !target->setup->options.no_inherit, CLONE_THREAD);
    /* An exec by any thread gives it the id of its process. */
    buffer_format(out,
                  "tracepoint:sched:sched_process_exec /" THREADS_MAP "[args.old_pid]/ {\n"
                  "  " THREADS_MAP "[tid] = " THREADS_MAP "[args.old_pid] | %d;\n"
                  "  if (args.old_pid != tid) { delete(" THREADS_MAP "[args.old_pid]); ",
                  IS_TRACED);
    if (only_system_calls)
        return buffer_text(out, "}\n}\ntracepoint:sched:sched_process_exit { delete(" THREADS_MAP
                                "[tid]); }\n");
    write_note_of(0, NOTE_OUT_OF_SIGHT, out);
    /* An exec starts perf's events, and then at once gives the thread its new name. */
    buffer_format(out,
                  " }\n}\ntracepoint:task:task_rename /" THREADS_MAP "[tid]/ { " THREADS_MAP
                  "[tid] |= %d; }\n"
                  "kprobe:perf_event_exit_task { delete(" THREADS_MAP "[tid]); }\n",
                  IS_TRACED);
}

static void add_from(const struct target *target, size_t first, struct machine *machine)
{
    const uint16_t map = script_map_named(machine->script, THREADS_MAP)->number;
    machine_lock(machine, map);
    for (size_t i = first; i < target->tasks.count; i++) {
        const struct target_task *task = &target->tasks.items[i];
        const uint64_t tid = (uint64_t)task->tid;
        struct map_item item = store_make(machine->thread, &(struct map_key){map, 0, 1, &tid}, 1);
        if (item.head)
            *item.value = (target->setup->command_is_target ? 0 : IS_TRACED) |
                          (task->following == FOLLOW_NOTHING ? 0 : PASSES_ON);
    }
    machine_unlock(machine, map);
}

/* A thread may start another before it is in the map, so they are listed until none is new. */
void scope_add_threads(struct target *target, struct machine *machine)
{
    if (target->system_wide)
        return;
    size_t added = 0;
    for (int listing = 0; listing < MOST_LISTINGS; listing++) {
        add_from(target, added, machine);
        added = target->tasks.count;
        if (!target_refresh(target))
            return;
    }
    catalog_warn_of_omission(machine->catalog,
                             "threads kept starting while eBPF was being told of them, "
                             "so one from that moment may be missing");
}
