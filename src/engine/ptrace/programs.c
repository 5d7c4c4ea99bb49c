#include "engine/ptrace/programs.h"

#include "base/clock.h"
#include "stream/names.h"
#include "stream/signals.h"
#include "target/selection.h"

#include <sys/wait.h>

enum {
    MOST_ARGV_BYTES = 16 << 10,
    STATUS_OF_SIGNALS = 128, /* as shells add it */
};

static uint32_t point_of(struct tracees *tracees, const char *name)
{
    static const char *const fields[] = {"argv",   "parent", "cpu_ns",
                                         "status", "signal", "replaced_by"};
    struct catalog *catalog = tracees->setup->catalog;
    struct incident_points *points = &tracees->incident_points;
    if (!points->programs_type)
        points->programs_type = catalog_add_type(
            catalog, &(struct event_type){PROCESSES_EVENT, .field_names = fields,
                                          .field_count = COUNT_OF(fields), .role = ROLE_CALL});
    name = catalog_string(catalog, name);
    uint32_t point = (uint32_t)map_get(&points->programs, (uintptr_t)name);
    if (!point) {
        point = catalog_add_point(catalog,
                                  &(struct point){.symbol = name, .type = points->programs_type});
        map_put(&points->programs, (uintptr_t)name, point);
    }
    return point;
}

/* The kernel cuts a name at 15 bytes. One of the words is likely to have all of it. */
static const char *whole_name(const char *comm, struct buffer *words)
{
    const char *word = buffer_string(words), *end = word + words->size;
    for (; strlen(comm) == COMM_SIZE - 2 && word < end; word += strlen(word) + 1)
        if (strncmp(path_file_name(word), comm, strlen(comm)) == 0)
            return path_file_name(word);
    return comm;
}

/* A server that has written a title over its arguments leaves zeros in the rest of their room. */
static void drop_padding(struct buffer *words)
{
    const char *title = buffer_string(words);
    size_t end = strlen(title), at = end;
    while (at < words->size && !title[at])
        at++;
    if (at == words->size && strchr(title, ' '))
        words->size = MIN(words->size, end + 1);
}

static void write_argv(struct buffer *payload, struct buffer *words)
{
    const char *first = buffer_string(words), *end = first + MIN(words->size, MOST_ARGV_BYTES);
    uint64_t count = 0;
    for (const char *word = first; word < end; word += strlen(word) + 1)
        count++;
    value_write_number(payload, VALUE_ARRAY, count);
    for (const char *word = first; word < end; word += strlen(word) + 1) {
        bool is_cut = !--count && words->size > MOST_ARGV_BYTES;
        value_write_text(payload, is_cut ? VALUE_CUT_STRING : VALUE_STRING, word,
                         strnlen(word, (size_t)(end - word)));
    }
}

uint64_t program_read_cpu_clock(const struct thread *thread)
{
    clockid_t clock;
    struct timespec time;
    if (!thread->program || clock_getcpuclockid(thread->pid, &clock) != 0 ||
        clock_gettime(clock, &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* The values that follow those of the enter, as far as the CPU time. */
static struct buffer begin_results(const struct thread *thread, uint64_t cpu_clock)
{
    struct buffer results = {0};
    value_write_number(&results, cpu_clock ? VALUE_UNSIGNED : VALUE_ABSENT,
                       cpu_clock - thread->program_cpu_clock);
    return results;
}

/* Takes `results`. */
static void end_program(struct tracees *tracees, struct thread *thread, struct buffer results,
                        uint8_t flags)
{
    struct event exit = {.kind = EVENT_EXIT, .context = thread->program, .flags = flags};
    incidents_post(tracees->incidents, (struct incident){.event = exit, .payload = results});
    thread->program = 0;
}

static void end_at_exec(struct tracees *tracees, struct thread *thread, const char *successor)
{
    struct buffer results = begin_results(thread, program_read_cpu_clock(thread));
    value_write_number(&results, VALUE_ABSENT, 0);
    value_write_number(&results, VALUE_ABSENT, 0);
    value_write_text(&results, VALUE_STRING, successor, strlen(successor));
    end_program(tracees, thread, results, 0);
}

/* 0 if it is not known. By now the kernel may have given an orphan to another process. */
static pid_t parent_of(const struct thread *thread)
{
    struct proc_status status;
    if (thread->parent)
        return thread->parent;
    return proc_read_status(thread->tid, &status) ? status.parent : 0;
}

static void begin(struct tracees *tracees, struct thread *thread, uint8_t flags)
{
    char comm[COMM_SIZE] = "";
    SCOPED_BUFFER words = {0};
    proc_read_comm(thread->tid, comm);
    bool has_words = buffer_read_file(&words, PROC_PATH(thread->tid, "cmdline")) && words.size;
    if (flags & EVENT_BEGAN_EARLIER)
        drop_padding(&words);
    const char *name = whole_name(*comm ? comm : "[unknown]", &words);
    if (thread->program)
        end_at_exec(tracees, thread, name);

    thread->program = thread->context ? thread->context
                                      : catalog_thread_context(tracees->setup->catalog, thread->pid,
                                                               thread->tid, comm);
    thread->program_cpu_clock = program_read_cpu_clock(thread);
    struct incident enter = {.event = {.kind = EVENT_ENTER,
                                       .point = point_of(tracees, name),
                                       .context = thread->program,
                                       .flags = flags}};
    if (has_words)
        write_argv(&enter.payload, &words);
    else
        value_write_number(&enter.payload, VALUE_UNAVAILABLE, UNAVAILABLE_FAULT);
    pid_t parent = parent_of(thread);
    value_write_number(&enter.payload, parent ? VALUE_SIGNED : VALUE_ABSENT, (uint64_t)parent);
    incidents_post(tracees->incidents, enter);
}

void program_begin(struct tracees *tracees, struct thread *thread)
{
    if (tracees->setup->selection->processes)
        begin(tracees, thread, 0);
}

void program_begin_earlier(struct tracees *tracees, const thread_list *threads)
{
    struct thread *chosen = NULL;
    VECTOR_EACH (thread, threads)
        if (!(*thread)->muted && !(*thread)->exiting &&
            (!chosen || ((*thread)->tid == (*thread)->pid && (*thread)->pid == chosen->pid)))
            chosen = *thread;
    if (chosen && tracees->setup->selection->processes)
        begin(tracees, chosen, EVENT_BEGAN_EARLIER);
}

/* The first thread dies last. Another has the program only if the first was gone or not wanted. */
static struct thread *find_heir(const struct tracees *tracees, const struct thread *dead)
{
    if (dead->tid == dead->pid)
        return NULL;
    MAP_EACH (entry, &tracees->threads) {
        struct thread *other = map_value_pointer(entry->value);
        if (other != dead && other->pid == dead->pid)
            return other;
    }
    return NULL;
}

void program_note_death(struct tracees *tracees, struct thread *thread, int wait_status,
                        uint64_t cpu_clock)
{
    if (!thread->program)
        return;
    struct thread *heir = find_heir(tracees, thread);
    if (heir) {
        heir->program = thread->program;
        heir->program_cpu_clock = thread->program_cpu_clock;
        thread->program = 0;
        return;
    }
    struct buffer results = begin_results(thread, cpu_clock);
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    value_write_number(&results, VALUE_SIGNED,
                       (uint64_t)(signal ? STATUS_OF_SIGNALS + signal : WEXITSTATUS(wait_status)));
    if (signal)
        signal_write(&results, signal);
    end_program(tracees, thread, results, 0);
}

void program_abandon(struct tracees *tracees, struct thread *thread)
{
    if (thread->program)
        end_program(tracees, thread, begin_results(thread, program_read_cpu_clock(thread)),
                    EVENT_UNFINISHED);
}
