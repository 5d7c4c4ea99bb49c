/* Opens a script, starts the run that it needs, and closes it. */
#include "base/sized.h"
#include "output/script/library.h"
#include "output/script/matching.h"
#include "output/script/session.h"
#include "run/run.h"
#include "source/kernel/features/features.h"
#include "spec/span.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#define LEAST_ROOM (64 << 20) /* enough for the notes of calls, and for entries by thread */

/* A folder or a program may have the name of one of sonde's scripts, such as io or leaks. */
static bool may_be_script(const char *path)
{
    char start[SELFMAG] = "";
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? errno != ENOENT
                  : (pread(fd, start, SELFMAG, 0) >= 0 || errno != EISDIR) &&
                        memcmp(start, ELFMAG, SELFMAG) != 0;
}

/* It reads one byte beyond the limit, so that the parser refuses what is too long. */
static struct sonde_error *read_text(const char *path, struct buffer *text)
{
    const char *own = script_library_find(path);
    if (own && !may_be_script(path)) {
        buffer_text(text, own);
        return NULL;
    }
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file) {
        bool is_missing = errno == ENOENT;
        struct sonde_error *error = error_from_errno("cannot read %s", path);
        return is_missing ? script_library_hint(error, path) : error;
    }
    text->size = fread(buffer_reserve(text, SCRIPT_MAX_SIZE + 1), 1, SCRIPT_MAX_SIZE + 1, file);
    struct sonde_error *error = ferror(file) ? error_from_errno("cannot read %s", path) : NULL;
    if (file != stdin)
        (void)fclose(file);
    return error;
}

static struct sonde_error *read_script(struct sonde_script *session)
{
    const struct sonde_script_options *options = &session->options;
    SCOPED_BUFFER text = {0};
    if (!options->text == !options->path)
        return error_new("a script is given either as text or by its path");
    if (options->text)
        buffer_text(&text, options->text);
    else
        TRY(read_text(options->path, &text));
    struct script_source source = {buffer_string(&text),
                                   text.size,
                                   options->path,
                                   options->parameters,
                                   options->include_folders,
                                   .includes = options->includes};
    TRY(script_open(&source,
                    (struct script_options){options->unsafe, options->over_recording,
                                            options->has_attached, options->data,
                                            .is_system_wide = options->system_wide},
                    &session->script));
    TRY(script_points_read(session->script, &session->points));
    VECTOR_EACH (point, &session->points.all)
        if ((*point)->point->is_in_kernel && options->over_recording)
            return error_hint(script_error(&session->script->tree, (*point)->point->span,
                                           "this needs a running kernel"),
                              "A recording's events are found by name, as in event:\"sched:*\".");
    return NULL;
}

struct sonde_error *sonde_script_open(const struct sonde_script_options *options,
                                      struct sonde_script **out)
{
    struct sonde_script *session = NEW(struct sonde_script);
    struct sonde_error *error = SIZED_COPY(&session->options, options);
    error = error ? error : sized_explain(read_script(session), options);
    if (error) {
        sonde_script_close(session);
        return error;
    }
    VECTOR_EACH (item, &session->points.all) {
        const struct script_point *point = *item;
        if (point->point->kind <= ATTACH_INTERVAL)
            VECTOR_PUSH(&session->timed, (struct timed_clause){
                                             .compiled.place = {point->clause, point->point,
                                                                .probe_name = point->point->name}});
    }
    script_source_init(&session->source, session->script, &session->machine);
    session->naming.source = session->bindings.source = &session->source;
    session->bindings.points = &session->points;
    session->performer.machine = &session->machine;
    session->performer.decoder.naming = &session->naming;
    *out = session;
    return NULL;
}

static bool shares_map_with_keys(const struct script *script)
{
    VECTOR_EACH (map, &script->maps)
        if ((*map)->is_shared && !(*map)->is_by_thread && (!(*map)->key || (*map)->key->count))
            return true;
    return false;
}

/* The maps are mapped into the program too, so they get a small share of its `ulimit -v`. */
static uint64_t room_for_maps(const struct sonde_script *session)
{
    uint64_t room = session->guest.source ? session->script->most_map_bytes : 0;
    return shares_map_with_keys(session->script) ? room : MIN(room, MAX(room / 4, LEAST_ROOM));
}

static struct sonde_error *has_target(void *data, const struct run_setup *setup)
{
    struct sonde_script *session = data;
    session->command = setup->command;
    session->command_is_target = setup->command_is_target;
    return session_begin(session, setup, room_for_maps(session));
}

/* So that its lines come before the command's own. A process that was running is not kept for that.
 */
static void is_armed(void *data)
{
    struct sonde_script *session = data;
    if (session->kernel)
        ebpf_start(session->kernel);
    if (!session->command_is_target)
        return;
    session_announce(session);
    if (!session->machine.shared->exit_status)
        return;
    kill(session->command->pid, SIGKILL);
    /* So that the run waits for its end. */
    session->guest.ends_command = true;
}

static bool has_event(const struct sonde_script *session, const char *name)
{
    VECTOR_EACH (event, &session->events)
        if (strcmp(event->names, name) == 0)
            return true;
    return false;
}

/* A span is an event too, which the options define. */
static bool is_span(const struct sonde_run_options *options, const char *name)
{
    SCOPED(span_list_free) struct span_list spans = {0};
    sonde_error_free(span_list_add_all(&spans, options->spans));
    VECTOR_EACH (span, &spans.all)
        if (glob_matches(name, span->name))
            return true;
    return false;
}

static void choose_events(struct sonde_script *session)
{
    struct sonde_run_options *run = &session->run;
    for (const struct sonde_event_selection *given = run->events; given && given->names; given++)
        VECTOR_PUSH(&session->events, *given);
    VECTOR_EACH (point, &session->points.all) {
        const char *name = (*point)->point->is_in_kernel
                               ? NULL
                               : script_event_name(&session->pool, (*point)->point);
        const struct clause_facts *facts = &session->script->clauses[(*point)->clause];
        run->stacks |= name && facts->takes_stacks;
        if (name && !has_event(session, name) && !is_span(run, name))
            VECTOR_PUSH(&session->events, (struct sonde_event_selection){.names = name});
    }
    VECTOR_PUSH(&session->events, (struct sonde_event_selection){0});
    run->events = session->events.items;
    run->events_stand_alone = true;
    run->counts_suffice = run->probes_may_change = false;
}

static struct sonde_error *check_target(struct sonde_script *session)
{
    struct sonde_run_options *run = &session->run;
    bool is_system_wide = run->all_cpus || run->cpus || run->cgroup;
    bool has_processes =
        !is_system_wide && ((run->command && run->command[0]) || (run->pids && run->pids[0]) ||
                            (run->tids && run->tids[0]));
    bool has_checked_bpf = false;
    VECTOR_EACH (item, &session->points.all) {
        const struct attach_point *point = (*item)->point;
        struct sonde_error *lack =
            point->is_in_kernel && !has_checked_bpf ? feature_check(FEATURE_BPF) : NULL;
        has_checked_bpf |= point->is_in_kernel;
        if (lack) {
            const char *message = sonde_error_message(lack);
            int length = (int)strcspn(message, "\n");
            struct sonde_error *placed =
                error_hint(script_error(&session->script->tree, point->span,
                                        "this runs in the kernel, but %.*s", length, message),
                           "%s", message + length + 1);
            return error_first(placed, lack);
        }
        if ((*item)->probe && !point->is_in_kernel && !has_processes)
            return error_new("a script for every process must be opened as `system_wide`");
        if (((*item)->probe || point->is_in_kernel) && run->within)
            return script_error(
                &session->script->tree, point->span,
                "--within chooses among events, and this clause runs in the program; "
                "give it a predicate instead");
    }
    run->all_cpus |= !has_processes && !is_system_wide && (run->events[0].names || run->spans);
    return NULL;
}

struct sonde_error *sonde_script_start(struct sonde_script *session,
                                       const struct sonde_run_options *options, FILE *file,
                                       struct sonde_stream **out)
{
    if (session->options.over_recording || session->guest.data)
        return error_new("a script can be started only once, and not if it is for a recording");
    TRY(SIZED_COPY(&session->run, options));
    session->run.size = sizeof session->run;
    session_print_to(session, file);
    choose_events(session);
    TRY(check_target(session));
    session->guest =
        (struct run_guest){&session->points.probes,
                           session->points.probes.probes.count ? &session->source.inner : NULL,
                           has_target,
                           is_armed,
                           session,
                           .ends_command = session->options.ends_command};
    return run_start_with_guest(&session->run, &session->guest, out);
}

void sonde_script_close(struct sonde_script *session)
{
    if (!session)
        return;
    bindings_free(&session->bindings);
    decoder_of_words_free(&session->performer.decoder);
    buffer_free(&session->performer.lines.out);
    naming_free(&session->naming);
    ebpf_free(session->kernel);
    script_source_free(&session->source);
    machine_free(&session->machine);
    VECTOR_EACH (clause, &session->timed)
        free(clause->compiled.task);
    VECTOR_FREE(&session->timed);
    VECTOR_FREE(&session->events);
    script_points_free(&session->points);
    script_free(session->script);
    pool_free(&session->pool);
    free(session);
}
