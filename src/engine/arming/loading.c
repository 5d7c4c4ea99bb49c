#include "engine/arming/loading.h"

#include "engine/arming/aside.h"
#include "engine/arming/bare.h"
#include "engine/arming/commit.h"
#include "engine/arming/modules.h"
#include "engine/arming/release.h"
#include "engine/arming/stack_tables.h"
#include "engine/arming/thread_blocks.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/filters.h"
#include "stream/names.h"

#include <elf.h>
#include <limits.h>
#include <sys/stat.h>

/* Planning this much code takes long enough to be worth a word. */
#define LONG_WORK (4 << 20)

static void show_progress(const struct tracer *tracer, const struct module *module)
{
    const struct sonde_run_options *options = &tracer->setup->options;
    if (!options->progress || (module && binary_code_size(module->binary) < LONG_WORK))
        return;
    SCOPED_FREE char *text =
        module ? text_format("arming %s", path_file_name(binary_path(module->binary))) : NULL;
    options->progress(options->progress_data, text);
}

/* While the loader works alone, only it can run. */
static bool is_due(const struct process *process, const struct module *module)
{
    return process->start_up != START_UP_MAPPING || module->is_loader;
}

struct sonde_error *process_find_points(struct tracer *tracer, struct process *process)
{
    struct definitions *definitions = &tracer->definitions;
    struct sonde_error *error = NULL;
    if (process->start_up != START_UP_MAPPING)
        error = definitions_settle(definitions, process->image, process->start_up == START_UP_OVER);
    VECTOR_EACH (module, &process->image->modules)
        if (is_due(process, *module))
            error = error_first(error, definitions_resolve(definitions, process->image, *module));
    if (!error && process->is_first && process->start_up == START_UP_OVER &&
        !tracer->milestones.started && !tracer->has_many_programs)
        error = definitions_check(definitions, process->image);
    return error;
}

/* A tool of Valgrind's emulates parts of itself too, and cannot follow a jump to a stub. */
static bool is_emulator(const struct binary *binary)
{
    return strstr(binary_path(binary), "/valgrind/") &&
           glob_matches("*-*-linux", path_file_name(binary_path(binary)));
}

/* Data among code often looks like a use of it, so there must be something that sets it too. */
static struct sonde_error *check_thread_register(const struct image *image)
{
    const struct binary *user = NULL;
    VECTOR_EACH (module, &image->modules)
        if ((*module)->binary->code && (*module)->binary->code->uses_thread_register)
            user = (*module)->binary;
    for (size_t i = 0; user && i < image->modules.count; i++)
        if (binary_sets_thread_register(image->modules.items[i]->binary))
            return error_new("%s uses the " THREAD_REGISTER_NAME " register, which probes need for "
                             "themselves, so its process cannot be probed",
                             binary_path(user));
    return NULL;
}

struct planning {
    const struct tracer *tracer;
    const struct process *process;
};

static void plan_due_modules(struct round *round, const void *data)
{
    const struct planning *planning = data;
    const struct process *process = planning->process;
    const struct image *image = process->image;
    for (size_t i = 0; i < image->modules.count; i++) {
        if (!is_due(process, image->modules.items[i]))
            continue;
        if (!image->modules.items[i]->has_watchers)
            show_progress(planning->tracer, image->modules.items[i]);
        round_arm_inner_sources(round, i);
        round_arm_definitions(round, i);
    }
    for (size_t i = 0; i < image->modules.count; i++)
        if (is_due(process, image->modules.items[i]))
            round_arm_watchers(round, i);
}

struct sonde_error *process_plan(struct tracer *tracer, struct process *process,
                                 struct round *round)
{
    struct image *image = process->image;
    VECTOR_EACH (module, &image->modules)
        if ((*module)->is_main && is_emulator((*module)->binary))
            return error_new("%s runs code by emulating it, so its process cannot be probed",
                             binary_path((*module)->binary));
    round_plan_or_reuse(round, &tracer->kept_plans, process->start_up, plan_due_modules,
                        &(struct planning){tracer, process});
    process_compile_tables(tracer, process);
    VECTOR_EACH (module, &image->modules)
        (*module)->binary->has_been_planned |= is_due(process, *module);
    show_progress(tracer, NULL);
    VECTOR_EACH (module, &image->modules)
        if (object_damage((*module)->binary->object))
            catalog_warn(tracer->setup->catalog, "%s", object_damage((*module)->binary->object));
    return check_thread_register(image);
}

/* A thread that is alone can move to a larger block. Otherwise the new points are recorded. */
static void make_room_for_counters(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    uint32_t capacity = process->counter_capacity;
    if (!capacity || catalog_point_end(tracer->setup->catalog) <= capacity ||
        process->thread_count > 1)
        return;
    process_size_counters(tracer, process);
    struct sonde_error *error = process_add_slab(tracer, thread);
    if (error)
        process->counter_capacity = capacity;
    else
        thread_give_block(tracer, thread);
    sonde_error_free(error);
}

/* Whether an object that is new to the process is new to the run too, or large. */
static bool may_take_long(const struct process *process)
{
    VECTOR_EACH (item, &process->image->modules) {
        const struct module *module = *item;
        if (is_due(process, module) && !module->has_watchers &&
            (!module->binary->has_been_planned || binary_code_size(module->binary) >= LONG_WORK))
            return true;
    }
    return false;
}

/* A step of arming that may be done aside. */
struct step {
    struct tracer *tracer;
    struct process *process;
    struct round *round;
    struct sonde_error *error;
};

static void find_points(void *data)
{
    struct step *step = data;
    step->error = process_find_points(step->tracer, step->process);
}

static void plan(void *data)
{
    struct step *step = data;
    step->error = process_plan(step->tracer, step->process, step->round);
}

static void arm(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    SCOPED_FREE range_list orphans = {0};
    process_scan(tracer, process, thread->tid, &orphans);
    process_unmap(&tracer->tracees, thread, &orphans);
    bool is_long = may_take_long(process);
    struct step step = {.tracer = tracer, .process = process};
    tracer_work_aside(tracer, process, is_long, find_points, &step);
    tracer_report_error(tracer, process, step.error);
    if (tracer->milestones.failed_to_start)
        return;
    make_room_for_counters(tracer, thread);

    SCOPED_ROUND round = process_round(tracer, process);
    step.round = &round;
    tracer_work_aside(tracer, process, is_long, plan, &step);
    if (step.error) {
        tracer_report_error(tracer, process, step.error);
        process_let_go(tracer, process);
        return;
    }
    process_commit(tracer, thread, &round);
    process->watches_loader |= round.watches_loader;
    if (process->start_up == START_UP_OVER && process->is_first)
        milestones_report_start(&tracer->milestones, NULL);
}

static void warn_of_lost_privilege(struct tracer *tracer, pid_t tid, const char *program)
{
    struct stat status;
    if (geteuid() != 0 && stat(program, &status) == 0 &&
        (((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
         ((status.st_mode & S_ISGID) && status.st_gid != getegid())))
        catalog_warn(tracer->setup->catalog,
                     "%s (process %d) is setuid or setgid, and runs without that privilege while "
                     "it is traced",
                     program, tid);
}

/* A call that a probe has moved would fault with one. The C library goes on without. */
static void keep_shadow_stack_off(struct tracer *tracer, struct thread *thread)
{
    struct proc_status status;
    if (!proc_read_status(thread->tid, &status) || !status.knows_shadow_stacks ||
        !thread_may_inject(&tracer->tracees, thread))
        return;
    struct injection injection;
    thread_begin_injection(thread, &injection);
    long result =
        injection_call(&injection, (long)forbid_shadow_stack.number, forbid_shadow_stack.arguments);
    thread_end_injection(thread, &injection);
    SCOPED_BUFFER environment = {0};
    if (!result && buffer_read_file(&environment, PROC_PATH(thread->tid, "environ")) &&
        environment.size && memmem(environment.data, environment.size, "SHSTK", strlen("SHSTK")))
        catalog_warn(tracer->setup->catalog,
                     "programs run without the shadow stack that GLIBC_TUNABLES asks for, since "
                     "probes cannot work with one");
}

static struct sonde_error *prepare(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    struct registers registers;
    if (!registers_read(thread->tid, &registers))
        return error_new("it is a 32-bit program");
    if (process->memory.fd < 0)
        return error_new("its memory is closed to this user, as that of a setuid program, or of "
                         "one that cannot be read, is; or sonde is at its limit of open files");
    TRY(process_place_trampoline(&tracer->tracees, process, thread->tid));
    keep_shadow_stack_off(tracer, thread);
    process_lay_out_blocks(tracer, process, thread->tid);
    return process_add_slab(tracer, thread);
}

void process_set_up_image(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    char program[PATH_MAX] = "";
    if (readlink(PROC_PATH(thread->tid, "exe"), program, sizeof program - 1) < 0)
        proc_read_comm(thread->tid, program);
    warn_of_lost_privilege(tracer, thread->tid, program);
    process->is_bare = program_may_stay_bare(tracer, thread->tid);
    if (process->is_bare && process->is_first)
        milestones_report_start(&tracer->milestones, NULL);
    if (process->is_bare)
        return;
    struct sonde_error *error = prepare(tracer, thread);
    if (error) {
        /* It is still followed, for what it starts. */
        tracer_report_error(tracer, process, error_prefix(error, "%s is not probed", program));
        return;
    }
    thread_give_block(tracer, thread);
    process->is_static = !proc_auxiliary(thread->tid, AT_BASE);
    /* The scan tells a static program from a loader that was started by name. */
    if (process->is_static)
        process_scan(tracer, process, thread->tid, NULL);
    process->start_up = process->is_static ? START_UP_OVER : START_UP_MAPPING;
    arm(tracer, thread);
}

void process_arm_libraries(struct tracer *tracer, struct thread *thread)
{
    struct process *process = thread->process;
    if (!process->watches_loader)
        catalog_warn_of_omission(
            tracer->setup->catalog,
            "the loader of process %d cannot be watched, so libraries that it loads "
            "later are not probed",
            thread->pid);
    process->start_up = process->watches_loader ? START_UP_RELOCATING : START_UP_OVER;
    arm(tracer, thread);
}

void process_loader_changed(struct tracer *tracer, struct thread *thread)
{
    if (!process_loader_is_settled(thread->process))
        return;
    thread->process->start_up = START_UP_OVER;
    arm(tracer, thread);
}
