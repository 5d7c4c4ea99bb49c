/* The places in programs at which the kernel runs a clause, where the engine cannot. */
#include "patch/body.h"
#include "source/bpf/state.h"

struct finder {
    struct ebpf_tracer *tracer;
    struct script_point *point;
    const struct host *host;
    struct code_map *code; /* of the host, once a return has needed it */
    struct sonde_error *error;
};

static void note_host(void *data, const struct host *host)
{
    struct finder *finder = data;
    finder->host = host;
}

static struct ebpf_hook *add_hook(struct finder *finder, const struct resolved_point *point,
                                  const struct resolved_site *site, enum script_start start)
{
    struct ebpf_tracer *tracer = finder->tracer;
    const struct script_program *program = site->program->script;
    VECTOR_PUSH(&tracer->hooks, (struct ebpf_hook){{finder->point, .name = program->probe_name},
                                                   program,
                                                   program->starts[start],
                                                   .fd = -1,
                                                   .host = finder->host,
                                                   .address = site->address,
                                                   .entry = site->address,
                                                   .semaphore = point->semaphore});
    return VECTOR_LAST(&tracer->hooks);
}

/* A uretprobe replaces the return address, which ends a program that unwinds or moves its stack. */
static bool needs_its_return_addresses(struct object *object)
{
    /* glibc has that table only for the cancellation of threads. */
    GElf_Shdr header;
    return language_traits_of(object)->scheduler ||
           (object_section(object, ".gcc_except_table", &header) &&
            !object_find_symbol(object, "gnu_get_libc_version"));
}

/* It takes a pass over all of the host's code, so it is kept for other points. */
static struct code_map *code_of(struct ebpf_tracer *tracer, const struct host *host)
{
    struct code_map *code = map_get_pointer(&tracer->code_maps, (uintptr_t)host);
    tracer->decoder = tracer->decoder ? tracer->decoder : NEW(struct decoder);
    if (!code && (code = code_map_new(host->object, tracer->decoder)))
        map_put_pointer(&tracer->code_maps, (uintptr_t)host, code);
    return code;
}

static bool find_returns(struct finder *finder, struct file_address entry, struct body *body)
{
    finder->code = code_of(finder->tracer, finder->host);
    uint32_t at = finder->code ? code_offset(finder->code, entry) : NO_OFFSET;
    uint32_t function = at == NO_OFFSET ? NO_FUNCTION : code_map_function_at(finder->code, at);
    return function != NO_FUNCTION &&
           !body_find(body, finder->code, function, BODY_ENTRY_AND_EXITS) &&
           body_only_returns(body) && !body_is_entered_midway(body, finder->code);
}

static const char *add_returns(struct finder *finder, const struct resolved_point *point)
{
    const struct resolved_site *site = point->sites;
    const bool needs_entry = site->program->script->needs_entry;
    const enum script_start start = needs_entry ? START_OWN_RETURN : START_HIT;
    SCOPED(body_free) struct body body = {0};
    const bool are_known = find_returns(finder, site->address, &body);
    if (!are_known && needs_its_return_addresses(finder->host->object))
        return "it may end in a tail call, and the kernel's way to follow that would break "
               "exceptions or goroutines";
    if (needs_entry)
        add_hook(finder, point, site, START_ENTRY);
    if (!are_known)
        add_hook(finder, point, site, start)->is_uretprobe = true;
    for (size_t i = 0; are_known && i < body.exits.count; i++)
        add_hook(finder, point, site, start)->address =
            code_address(finder->code, body.exits.items[i].at);
    return NULL;
}

static void add_point(void *data, const struct resolved_point *point)
{
    struct finder *finder = data;
    const char *reason = point->is_ifunc ? "the loader chooses its code; name one of its variants"
                                         : point->skip_reason;
    if (finder->point->only_tries)
        return;
    if (!reason && point->trigger != TRIGGER_HIT)
        reason = add_returns(finder, point);
    for (size_t i = 0; !reason && point->trigger == TRIGGER_HIT && i < point->site_count; i++)
        add_hook(finder, point, &point->sites[i],
                 point->sites[i].is_silent ? START_ENTRY : START_HIT);
    if (!reason)
        return;
    struct sonde_error *error =
        script_error(&finder->tracer->script->tree, finder->point->point->span,
                     "the kernel cannot probe this: %s", reason);
    if (ebpf_is_needed(finder->tracer, finder->point))
        finder->error = error_first(finder->error, error);
    else
        ebpf_skip(finder->tracer, point->symbol ? point->symbol : finder->point->point->name,
                  error);
}

struct sonde_error *ebpf_add_uprobes(struct ebpf_tracer *tracer, struct script_point *point,
                                     bool only_tries)
{
    const struct run_setup *setup = tracer->setup;
    const pid_t *ids = setup->options.pids ? setup->options.pids : setup->options.tids;
    const char *program = setup->command_is_target ? setup->command->path
                          : ids ? pool_format(&tracer->pool, "/proc/%d/exe", *ids)
                                : NULL;
    struct finder finder = {tracer, .point = point};
    struct resolve_request request = {point->probe, .pool = &tracer->pool,
                                      .no_inlines = point->maker.no_inlines, .visit = add_point,
                                      .data = &finder};
    point->only_tries = only_tries;
    struct sonde_error *error =
        hosts_resolve_in_programs(&tracer->hosts, program, &request, note_host);
    return error_first(error, finder.error);
}

void ebpf_end_uprobes(struct ebpf_tracer *tracer)
{
    MAP_EACH (entry, &tracer->code_maps)
        code_map_free(map_value_pointer(entry->value));
    map_free(&tracer->code_maps);
    free(TAKE(tracer->decoder));
}
