#include "source/kernel/graph/tracer.h"

#include "base/clock.h"
#include "source/kernel/collect/closer.h"
#include "source/kernel/system/dynamic.h"
#include "source/kernel/system/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define MOST_ATTEMPTS 8
#define BUFFER_KB 8192
#define ALL_BUFFERS_KB (256 << 10)
/* A killed sonde's files may close long after the closer learns of its death, behind its kprobes.
 */
#define BUSY_RETRIES 60000
#define BUSY_WAIT_NS (10 * NS_PER_MS)

/* A file that a run may change, and what it must be for the tracer to count as unused. */
struct setting {
    const char *file;
    const char *unused; /* NULL if anything will do */
};

/* In the order in which they are put back. */
static const struct setting changed_settings[] = {
    {"current_tracer", "nop"},      {"set_ftrace_filter", ""},       {"set_ftrace_pid", ""},
    {"set_ftrace_notrace_pid", ""}, {"options/function-fork", NULL}, {"options/overwrite", NULL},
    {"tracing_cpumask", NULL},      {"buffer_size_kb", NULL},        {"trace_clock", NULL},
    {"tracing_on", NULL},
};

static const struct setting signs_of_use[] = {{"set_event", ""}, {"set_ftrace_notrace", ""}};

/* Each makes the tracer leave calls out, in every instance. */
static const struct setting shared_settings[] = {
    {"set_graph_function", ""}, {"set_graph_notrace", ""},       {"max_graph_depth", "0"},
    {"tracing_thresh", "0"},    {"options/funcgraph-irqs", "1"},
};

/* What the closer needs. */
struct undoing {
    int root;
    char *instance; /* to remove; or NULL, and then `texts` are written */
    char *texts[COUNT_OF(changed_settings)];
};

static void undoing_free(struct undoing *undoing)
{
    cleanup_fd(&undoing->root);
    free(undoing->instance);
    for (size_t i = 0; i < COUNT_OF(undoing->texts); i++)
        free(undoing->texts[i]);
}

/* The kernel takes some lists one word a write. Sets errno. */
static bool write_file(int folder, const char *file, const char *text)
{
    SCOPED_FD int fd = openat(folder, file, O_WRONLY | O_TRUNC | O_CLOEXEC);
    for (size_t left = strlen(text); fd >= 0 && left;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, text, left));
        if (written <= 0)
            return false;
        text += written;
        left -= (size_t)written;
    }
    return fd >= 0;
}

static bool should_retry(int *retries)
{
    if (errno != EBUSY || ++*retries > BUSY_RETRIES)
        return false;
    clock_sleep(BUSY_WAIT_NS);
    return true;
}

static void undo(void *data)
{
    const struct undoing *undoing = data;
    int retries = 0;
    if (undoing->instance) {
        while (unlinkat(undoing->root, undoing->instance, AT_REMOVEDIR) < 0 &&
               should_retry(&retries))
            continue;
        return;
    }
    write_file(undoing->root, "tracing_on", "0");
    for (size_t i = 0; i < COUNT_OF(changed_settings); i++) {
        const char *file = changed_settings[i].file, *text = undoing->texts[i];
        while (text && !write_file(undoing->root, file, text)) {
            if (should_retry(&retries))
                continue;
            /* Without its filter, a tracer that is still there would take every function. */
            if (i == 0)
                return;
            break;
        }
    }
}

/* As it would be written, which is not always as it reads. NULL if there is no such file. */
static char *read_setting(const char *folder, const char *file)
{
    SCOPED_FREE char *text = setting_text("%s/%s", folder, file);
    if (!text)
        return NULL;
    if (text[0] == '#' || strcmp(text, "no pid") == 0)
        return text_copy("");
    const char *chosen = strcmp(file, "trace_clock") == 0 ? strchr(text, '[') : NULL;
    if (chosen)
        return text_copy_part(chosen + 1, strcspn(chosen + 1, "]"));
    const char *size = strstr(text, "(expanded: ");
    return size ? text_format("%ld", strtol(strchr(size, ' '), NULL, 10)) : TAKE(text);
}

static struct sonde_error *check_unused(const char *root, const struct setting *settings,
                                        size_t count)
{
    for (const struct setting *each = settings; each < settings + count; each++) {
        SCOPED_FREE char *text = each->unused ? read_setting(root, each->file) : NULL;
        if (text && strcmp(text, each->unused) != 0)
            return error_new("ftrace is in use: its %s is %.*s", each->file,
                             (int)strcspn(text, "\n"), text);
    }
    return NULL;
}

/* A change of tracer or clock would erase what somebody has yet to read. */
static struct sonde_error *check_buffers_unused(const char *root)
{
    SCOPED_FOLDER cpus = folder_list("%s/per_cpu", root);
    for (size_t i = 0; i < cpus.count; i++) {
        SCOPED_FREE char *stats = setting_text("%s/per_cpu/%s/stats", root, cpus.names[i]);
        if (stats && strncmp(stats, "entries: 0\n", strlen("entries: 0\n")) != 0)
            return error_new("ftrace is in use: its trace is not empty");
    }
    SCOPED_FREE char *size = read_setting(root, "buffer_size_kb");
    if (size && strcmp(size, "X") == 0)
        return error_new("ftrace is in use: its buffers have sizes of their own");
    return NULL;
}

static struct sonde_error *start_closer(struct tracer *tracer, struct undoing *undoing)
{
    tracer->closer = closer_start_with_chore(&undoing->root, 1, undo, undoing);
    return tracer->closer < 0 ? error_new("no process could be started to put ftrace back") : NULL;
}

static struct sonde_error *borrow_top(struct tracer *tracer, struct undoing *undoing)
{
    /* The closer shares the lock, and so keeps other runs out until it is done. */
    if (flock(undoing->root, LOCK_EX | LOCK_NB) < 0)
        return error_new("another run of sonde has ftrace");
    TRY(check_unused(tracer->root, changed_settings, COUNT_OF(changed_settings)));
    TRY(check_unused(tracer->root, signs_of_use, COUNT_OF(signs_of_use)));
    TRY(check_buffers_unused(tracer->root));
    /* The kernel refuses any change of tracer, even to the same, while its pipe has a reader. */
    if (!write_file(undoing->root, "current_tracer", "nop"))
        return errno == EBUSY ? error_new("ftrace is in use: its trace is being read")
                              : error_from_errno("cannot set ftrace's current_tracer");
    for (size_t i = 0; i < COUNT_OF(changed_settings); i++)
        undoing->texts[i] = read_setting(tracer->root, changed_settings[i].file);
    TRY(start_closer(tracer, undoing));
    tracer->folder = text_copy(tracer->root);
    return NULL;
}

static bool make_instance(struct tracer *tracer, struct undoing *undoing)
{
    SCOPED_FREE char *name = dynamic_new_group();
    undoing->instance = text_format("instances/%s", name);
    tracer->folder = text_format("%s/%s", tracer->root, undoing->instance);
    sonde_error_free(start_closer(tracer, undoing));
    free(TAKE(undoing->instance));
    if (tracer->closer >= 0 && mkdir(tracer->folder, 0700) == 0 &&
        tracefs_offers_graph(tracer->folder))
        return true;
    tracer_give_back(tracer);
    return false;
}

struct sonde_error *tracer_borrow(struct tracer *tracer, bool may_have_instances)
{
    *tracer = (struct tracer){.closer = -1};
    TRY(tracefs_find(&tracer->root));
    if (!tracefs_offers_graph(tracer->root))
        return error_new("this kernel lacks CONFIG_FUNCTION_GRAPH_TRACER");
    if (setting_number("/proc/sys/kernel/ftrace_enabled", 1) == 0)
        return error_new("kernel.ftrace_enabled is 0");
    TRY(check_unused(tracer->root, shared_settings, COUNT_OF(shared_settings)));
    SCOPED(undoing_free)
    struct undoing undoing = {.root = open(tracer->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (undoing.root < 0)
        return error_from_errno("cannot open tracefs");
    if (!may_have_instances || !make_instance(tracer, &undoing))
        TRY(borrow_top(tracer, &undoing));

    TRY(tracer_set(tracer, "tracing_on", "0"));
    TRY(tracer_set(tracer, "trace_clock", "mono"));
    /* Otherwise a call whose entry finds no room would count as one loss, though it is two. */
    TRY(tracer_set(tracer, "options/overwrite", "1"));
    SCOPED_FREE char *size =
        text_format("%ld", MIN(BUFFER_KB, ALL_BUFFERS_KB / sysconf(_SC_NPROCESSORS_CONF)));
    return tracer_set(tracer, "buffer_size_kb", size);
}

struct sonde_error *tracer_set(const struct tracer *tracer, const char *file, const char *text)
{
    SCOPED_FREE char *path = text_format("%s/%s", tracer->folder, file);
    return write_file(AT_FDCWD, path, text) ? NULL
                                            : error_from_errno("cannot set ftrace's %s", file);
}

static struct sonde_error *follow_cpus(const struct tracer *tracer, const struct cpu_list *cpus)
{
    int highest = 0;
    VECTOR_EACH (cpu, cpus)
        highest = MAX(highest, *cpu);
    SCOPED_BUFFER text = {0};
    for (int word = highest / 32; word >= 0; word--) {
        uint32_t bits = 0;
        VECTOR_EACH (cpu, cpus)
            bits |= (uint32_t)(*cpu / 32 == word) << *cpu % 32;
        buffer_format(&text, "%x%s", bits, word ? "," : "");
    }
    return tracer_set(tracer, "tracing_cpumask", buffer_string(&text));
}

/* To read the calls would make more. A kernel before 5.7 records them, and they are dropped later.
 */
static void leave_ourselves_out(const struct tracer *tracer)
{
    SCOPED_FOLDER threads = folder_list("/proc/self/task");
    SCOPED_BUFFER text = {0};
    for (size_t i = 0; i < threads.count; i++)
        buffer_format(&text, "%s ", threads.names[i]);
    sonde_error_free(tracer_set(tracer, "set_ftrace_notrace_pid", buffer_string(&text)));
}

struct sonde_error *tracer_follow(const struct tracer *tracer, struct target *target)
{
    const struct sonde_run_options *options = &target->setup->options;
    if (!is_in_first_pid_namespace())
        return error_new("ftrace does not know the ids of this pid namespace");
    if (options->cgroup || (options->pids && options->tids))
        return error_new("ftrace cannot follow %s", options->cgroup ? "-G" : "both -p and -t");
    TRY(follow_cpus(tracer, &target->cpus));
    TRY(tracer_set(tracer, "options/function-fork", options->tids ? "0" : "1"));
    if (target->system_wide) {
        leave_ourselves_out(tracer);
        return NULL;
    }
    /* The kernel adds a new thread only if its parent is listed by then. */
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        SCOPED_BUFFER text = {0};
        VECTOR_EACH (task, &target->tasks)
            buffer_format(&text, "%d ", task->tid);
        TRY(tracer_set(tracer, "set_ftrace_pid", buffer_string(&text)));
        if (!target_refresh(target))
            return NULL;
    }
    catalog_warn_of_omission(target->setup->catalog,
                             "threads kept starting while ftrace was being set up, so one from "
                             "that moment may be missing");
    return NULL;
}

void tracer_give_back(struct tracer *tracer)
{
    closer_finish(&tracer->closer);
    free(TAKE(tracer->folder));
}
