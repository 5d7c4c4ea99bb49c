/* The life of an ebpf_tracer. */
#include "source/bpf/state.h"
#include "source/kernel/collect/closer.h"
#include "source/kernel/system/settings.h"

#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    FEW_ATTACHMENTS = 4 /* which are quick enough to remove before sonde ends */
};

int ebpf_keep(struct ebpf_tracer *tracer, int fd)
{
    if (fd >= 0)
        VECTOR_PUSH(&tracer->descriptors, fd);
    return fd;
}

struct sonde_error *ebpf_open(struct script_source_state *source, struct script_points *points,
                              const struct run_setup *setup, struct ebpf_tracer **out)
{
    struct machine *machine = source->machine;
    struct ebpf_tracer *tracer = *out = NEW(struct ebpf_tracer);
    *tracer = (struct ebpf_tracer){
        ebpf_partner,
        source,
        machine,
        machine->script,
        setup,
        .scope.cgroup_fd = -1,
        .hosts.symbols = kernel_symbols_new(NULL),
        .cpu_count = (unsigned)MAX(libbpf_num_possible_cpus(), 1),
        .ring_fd = -1,
        .stacks_fd = -1,
        .stack_table_fd = -1,
        .has_stack_table =
            setting_number("/proc/sys/kernel/perf_event_max_stack", 0) >= EBPF_TABLE_DEPTH,
        .polls = 1,
        .maps = NEW_ARRAY(struct ebpf_map, machine->script->maps.count + 1)};
    for (size_t i = 0; i < machine->script->maps.count; i++)
        tracer->maps[i].fd = tracer->maps[i].reserve_fd = -1;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    TRY(ebpf_make_control(tracer));
    tracer->control->start_ns = machine->shared->start_ns;
    tracer->control->command_pid = machine->shared->command_pid;
    TRY(ebpf_find_scope(tracer));
    machine->partner = &tracer->partner;
    struct sonde_error *error = ebpf_make_hooks(tracer, points);
    ebpf_end_uprobes(tracer);
    return error;
}

void ebpf_start(struct ebpf_tracer *tracer)
{
    ebpf_begin_misses(tracer);
    tracer->is_started = !tracer->machine->shared->exit_status;
    __atomic_store_n(&tracer->control->is_open, tracer->is_started, __ATOMIC_RELEASE);
}

bool ebpf_poll(struct ebpf_tracer *tracer)
{
    struct machine *machine = tracer->machine;
    struct ebpf_control *control = tracer->control;
    script_commit_exit(machine->shared, (uint32_t)control->exit_status);
    if (machine->shared->exit_status)
        control->is_open = false;
    for (size_t i = 0; i < tracer->troubles.all.count; i++)
        if (control->troubles[i])
            machine_count_trouble(machine, tracer->troubles.all.items[i],
                                  __atomic_exchange_n(&control->troubles[i], 0, __ATOMIC_RELAXED));
    bool has_news = ebpf_read_ring(tracer);
    if (tracer->script->names_user_code && tracer->is_started)
        ebpf_learn_target(tracer);
    return has_news;
}

struct sonde_error *ebpf_call(struct ebpf_tracer *tracer, const struct attach_point *point)
{
    VECTOR_EACH (hook, &tracer->hooks) {
        struct bpf_test_run_opts options = {.sz = sizeof options};
        if (hook->place.point->point == point && bpf_prog_test_run_opts(hook->fd, &options) != 0)
            return error_from_errno("cannot run %s in the kernel", point->name);
    }
    ebpf_poll(tracer);
    ebpf_serve(tracer, UINT64_MAX);
    return NULL;
}

uint64_t ebpf_count_new_keys(const struct ebpf_tracer *tracer)
{
    return __atomic_load_n(&tracer->control->new_keys, __ATOMIC_RELAXED);
}

void ebpf_silence(struct ebpf_tracer *tracer)
{
    __atomic_store_n(&tracer->control->is_open, false, __ATOMIC_SEQ_CST);
}

void ebpf_stop(struct ebpf_tracer *tracer)
{
    ebpf_silence(tracer);
    if (tracer->is_started)
        ebpf_report_misses(tracer);
    ebpf_await_programs(tracer);
    tracer->is_started = false;
    ebpf_poll(tracer);
}

void ebpf_free(struct ebpf_tracer *tracer)
{
    if (!tracer)
        return;
    tracer->machine->partner = NULL;
    if (tracer->control) {
        tracer->control->is_open = false;
        munmap(tracer->control, sizeof *tracer->control);
    }
    ring_buffer__free(tracer->ring);
    int release = tracer->attachments.count > FEW_ATTACHMENTS
                      ? closer_start(tracer->attachments.items, tracer->attachments.count)
                      : -1;
    VECTOR_MOVE_ALL(&tracer->descriptors, &tracer->attachments);
    VECTOR_EACH (fd, &tracer->descriptors)
        close(*fd);
    cleanup_fd(&release);
    for (size_t i = 0; i < tracer->script->maps.count; i++)
        VECTOR_FREE(&tracer->maps[i].copy);
    ebpf_free_names(tracer);
    hosts_free(&tracer->hosts);
    sonde_error_free(tracer->first_failure);
    VECTOR_FREE(&tracer->descriptors);
    VECTOR_FREE(&tracer->scope.cpus);
    VECTOR_FREE(&tracer->hooks);
    VECTOR_FREE(&tracer->programs);
    VECTOR_FREE(&tracer->records);
    VECTOR_FREE(&tracer->troubles.all);
    map_free(&tracer->troubles.indexes);
    map_free(&tracer->programs_by_code);
    map_free(&tracer->other_fds);
    pool_free(&tracer->pool);
    free(tracer->maps);
    free(tracer);
}
