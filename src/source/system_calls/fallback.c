#include "source/system_calls/fallback.h"

#include "engine/ptrace/hold.h"
#include "source/system_calls/sites.h"
#include "stream/names.h"

#include <inttypes.h>

#define SLOWER "so it is stopped at each system call, which is about as slow as strace"

static const char *program_of(const struct process *process)
{
    const struct image *image = process->image;
    return image->modules.count ? binary_path(image->modules.items[0]->binary) : "a program";
}

/* Each of its other threads is brought to a stop, from which it goes on to its next call. */
static void stop_at_every_call(struct tracer *tracer, struct thread *thread)
{
    thread->process->stops_at_calls = true;
    if (thread->process->thread_count > 1 && !process_hold(&tracer->tracees, thread->process))
        catalog_warn_of_omission(tracer->setup->catalog,
                                 "a thread of process %d would not stop, so some of its system "
                                 "calls may be missing",
                                 thread->pid);
}

void fall_back_for_generated_code(struct tracer *tracer, struct thread *thread)
{
    if (thread->process->stops_at_calls)
        return;
    VECTOR_EACH (module, &thread->process->image->modules) {
        const char *generator = language_find_generator((*module)->binary->object);
        if (generator)
            return catalog_warn(tracer->setup->catalog,
                                "the code that %s generates is taken to be %s's, which makes no "
                                "system calls",
                                program_of(thread->process), generator);
    }
    catalog_warn(tracer->setup->catalog, "%s runs code that is in no file, " SLOWER,
                 program_of(thread->process));
    stop_at_every_call(tracer, thread);
}

static bool is_arena(const struct process *process, const struct process_mapping *mapping)
{
    struct arena_label label;
    return memory_read(&process->memory, mapping->range.start, &label, sizeof label) &&
           memcmp(label.name, runtime_image().at, sizeof label.name) == 0;
}

/* The kernel's own pages, and a stack that is executable, have their names in brackets. */
static bool has_foreign_code(const struct thread *thread)
{
    SCOPED_PROCESS_MAPS maps = {0};
    process_maps_read(&maps, thread->tid);
    VECTOR_EACH (mapping, &maps.mappings) {
        bool is_kernels = *mapping->path == '[' && !strstr(mapping->path, "[anon") &&
                          strcmp(mapping->path, "[heap]") != 0;
        if (mapping->executable && !is_kernels &&
            image_module_at(thread->process->image, mapping->range.start) == NO_MODULE &&
            !is_arena(thread->process, mapping))
            return true;
    }
    return false;
}

void fall_back_if_uncovered(struct tracer *tracer, struct thread *thread)
{
    const struct process *process = thread->process;
    if (process->stops_at_calls)
        return;
    VECTOR_EACH (module, &process->image->modules) {
        struct file_address address = module_find_uncovered(*module);
        if (!address.value)
            continue;
        catalog_warn(tracer->setup->catalog,
                     "%s has a system call without room for a hook (%s+0x%" PRIx64 "), " SLOWER,
                     program_of(process), path_file_name(binary_path((*module)->binary)),
                     address.value);
        return stop_at_every_call(tracer, thread);
    }
    if (process->start_up != START_UP_MAPPING && has_foreign_code(thread))
        fall_back_for_generated_code(tracer, thread);
}

void warn_if_uncovered(struct tracer *tracer, const struct thread *thread)
{
    VECTOR_EACH (module, &thread->process->image->modules) {
        struct file_address address = module_find_uncovered(*module);
        if (address.value)
            catalog_warn_of_omission(
                tracer->setup->catalog,
                "a system call without room for a hook is not seen (%s+0x%" PRIx64 ")",
                path_file_name(binary_path((*module)->binary)), address.value);
    }
}
