#include "source/kernel/probes/inline.h"

#include "source/kernel/features/features.h"
#include "source/kernel/probes/hits.h"
#include "source/kernel/system/dynamic.h"
#include "source/kernel/system/settings.h"
#include "source/kernel/system/tracefs.h"

#include <inttypes.h>

/* Each takes some tens of milliseconds to remove. */
#define MOST_PLAIN_KPROBES 16

/* A plain point, until it is known whether it is to be a kprobe. */
struct waiting_point {
    const struct probe *probe;
    const struct host *host;
    uint32_t id;
    struct resolved_point point;
    struct resolved_site site;
};

struct inline_probes {
    const struct run_setup *setup;
    struct event_list *events;
    struct hosts hosts;
    struct pool pool;
    char *group;
    VECTOR(struct kernel_site *) sites;
    VECTOR(enum probe_file) defined; /* the Nth is named GROUP_N */
    struct map types;                /* catalog ids, by the resolver's pointer */
    VECTOR(struct waiting_point) waiting;

    /* Of the probe that is being resolved. */
    const struct probe *probe;
    const struct host *host;
    struct sonde_error *unavailable; /* why none of its points can be armed */
    struct sonde_error *error;
};

static char *name_of(const struct inline_probes *probes, size_t index)
{
    return text_format("%s_%zu", probes->group, index);
}

static struct kernel_site *new_site(struct inline_probes *probes, uint32_t point)
{
    struct kernel_site *site = POOL_NEW(&probes->pool, struct kernel_site);
    site->point = point;
    site->in_kernel = probes->host->kind != HOST_PROGRAM;
    VECTOR_PUSH(&probes->sites, site);
    return site;
}

static struct fetch_place fetch_place_of(struct inline_probes *probes, struct kernel_site *site,
                                         struct file_address address)
{
    return (struct fetch_place){probes->host, address, &probes->pool, &site->fetches, NULL};
}

static size_t count_strings(const struct fetch_list *fetches)
{
    size_t count = 0;
    VECTOR_EACH (item, fetches)
        count += item->is_string;
    return count;
}

static struct sonde_error *define_one(struct inline_probes *probes, struct kernel_site *site,
                                      const struct resolved_point *point,
                                      struct file_address address, bool at_return, bool is_witness)
{
    SCOPED_FREE char *name = name_of(probes, probes->defined.count);
    const char *kind = !at_return ? "p" : site->in_kernel ? "r" MOST_OPEN_CALLS : "r";
    SCOPED_BUFFER line = {0};
    buffer_format(&line, "%s:%s/%s ", kind, probes->group, name);
    if (!host_name_code(probes->host, address, &line))
        return error_new("the kernel has no name for this address");
    uint64_t semaphore;
    if (point->semaphore.value && host_file_offset(probes->host, point->semaphore, &semaphore))
        buffer_format(&line, "(0x%" PRIx64 ")", semaphore);
    for (size_t i = 0; !is_witness && i < site->fetches.count; i++)
        buffer_format(&line, " a%zu=%s", i, site->fetches.items[i].text);
    if (!is_witness && count_strings(&site->fetches))
        buffer_text(&line, " " LAST_STRING);

    enum probe_file file = site->in_kernel ? KPROBES : UPROBES;
    TRY(dynamic_add(file, buffer_string(&line)));
    VECTOR_PUSH(&probes->defined, file);
    TRY(event_list_add_tracepoint(probes->events, probes->group, name));
    struct kernel_event *event = VECTOR_LAST(probes->events);
    event->name = probes->probe->text;
    event->probe = site;
    event->in_user_code = !site->in_kernel;
    event->is_witness = is_witness;
    return NULL;
}

/* A uprobe's strings are cut to fit, but a kprobe's hit is dropped whole, so a witness counts. */
static struct sonde_error *define(struct inline_probes *probes, struct kernel_site *site,
                                  const struct resolved_point *point, struct file_address address,
                                  bool at_return)
{
    site->needs_records |= site->program && site->program->condition;
    TRY(define_one(probes, site, point, address, at_return, false));
    if (!site->in_kernel || !dynamic_may_outgrow_record(count_strings(&site->fetches)))
        return NULL;
    return define_one(probes, site, point, address, at_return, true);
}

static void add_program(struct inline_probes *probes, const struct fetch_place *where,
                        const struct fetch_program *program, struct kernel_site *site)
{
    struct sonde_error *error = fetch_add_program(where, program, &site->program);
    probes->error = error_first(probes->error, error_prefix(error, "%s", probes->probe->text));
}

static struct sonde_error *arm_hits(struct inline_probes *probes,
                                    const struct resolved_point *point, uint32_t id)
{
    for (size_t i = 0; i < point->site_count; i++) {
        const struct resolved_site *resolved = &point->sites[i];
        if (resolved->is_silent)
            continue;
        struct kernel_site *site = new_site(probes, id);
        struct fetch_place where = fetch_place_of(probes, site, resolved->address);
        add_program(probes, &where, resolved->program, site);
        if (!probes->error)
            TRY(define(probes, site, point, resolved->address, false));
    }
    return NULL;
}

static bool has_condition(const struct fetch_program *program)
{
    return program && (program->condition || program->late_condition);
}

/* Whether an entry's program does anything for its return. */
static bool has_work(const struct fetch_program *program)
{
    bool has_fields = false;
    for (uint32_t i = 0; program && i < program->field_count; i++)
        has_fields |= program->fields[i] != NULL;
    return has_fields || has_condition(program);
}

static bool uses_duration(const struct fetch_program *program)
{
    bool uses = program && program->late_condition;
    for (uint32_t i = 0; program && i < program->field_count; i++) {
        const struct shape *field = program->fields[i];
        uses |= field && field->value && ir_contains(field->value, IR_DURATION);
    }
    return uses;
}

static struct sonde_error *arm_returns(struct inline_probes *probes,
                                       const struct resolved_point *point, uint32_t id)
{
    struct file_address address = point->sites[0].address;
    bool is_call = point->trigger == TRIGGER_CALL;
    struct kernel_site *entry = new_site(probes, id), *exit = new_site(probes, id);
    struct fetch_place at_entry = fetch_place_of(probes, entry, address);
    struct fetch_place at_exit = fetch_place_of(probes, exit, address);
    at_exit.entry = &at_entry;
    add_program(probes, &at_entry, point->sites[0].program, entry);
    add_program(probes, &at_exit, point->exit_program, exit);
    if (is_call && has_condition(exit->program) && !probes->error)
        probes->error = probe_error(probes->probe, probes->probe->condition->span,
                                    "in the kernel a call's condition is tested at its entry: "
                                    "use %%return for this one");
    if (probes->error)
        return NULL;

    if (is_call || has_work(entry->program) || entry->fetches.count ||
        uses_duration(exit->program)) {
        exit->entry = entry;
        entry->is_call = exit->is_call = is_call;
        entry->is_remembered = entry->needs_records = exit->needs_records = true;
        entry->is_silent = !is_call;
        TRY(define(probes, entry, point, address, false));
    }
    return define(probes, exit, point, address, true);
}

static struct sonde_error *arm_point(struct inline_probes *probes,
                                     const struct resolved_point *point, uint32_t id)
{
    if (probes->unavailable)
        return error_new("%s", sonde_error_message(probes->unavailable));
    if (point->skip_reason)
        return error_new("%s", point->skip_reason);
    if (point->is_ifunc)
        return error_hint(error_new("the loader chooses its code in each process"),
                          "Name one of its implementations, or trace one process.");
    if (point->trigger == TRIGGER_HIT)
        return arm_hits(probes, point, id);
    if (probes->host->kind == HOST_PROGRAM && !probes->setup->options.uretprobes)
        return error_hint(error_new("the kernel's return probes abort a program that throws"),
                          "Trace one process, or take that risk with --uretprobes.");
    if (probes->host->kind == HOST_PROGRAM)
        catalog_warn(probes->setup->catalog,
                     "the kernel's return probes miss, uncounted, calls nested more than 64 deep");
    return arm_returns(probes, point, id);
}

static uint32_t add_point(struct inline_probes *probes, const struct resolved_point *point)
{
    struct catalog *catalog = probes->setup->catalog;
    uint32_t type = (uint32_t)map_get(&probes->types, (uintptr_t)point->type);
    if (!type) {
        type = catalog_add_type(catalog, point->type);
        map_put(&probes->types, (uintptr_t)point->type, type);
    }
    const struct object *object = probes->host->object;
    struct point item = {point->address, catalog_string(catalog, point->symbol),
                         catalog_string(catalog, point->file), point->line, .type = type};
    item.approximate = point->is_approximate;
    item.object =
        probes->host->kind == HOST_VMLINUX
            ? catalog_intern_object(catalog, KERNEL_OBJECT, NULL)
            : catalog_intern_object(catalog, object_path(object), object_build_id(object));
    return catalog_add_point(catalog, &item);
}

static void arm_or_refuse(struct inline_probes *probes, const struct resolved_point *point,
                          uint32_t id)
{
    size_t events_before = probes->events->count;
    struct sonde_error *refusal = arm_point(probes, point, id);
    if (!refusal)
        return;
    /* A point with only some of its sites would give a wrong count. */
    probes->events->count = events_before;
    struct kernel_event *event =
        event_list_add(probes->events, probes->probe->text, PERF_TYPE_TRACEPOINT, 0);
    event->probe = new_site(probes, id);
    event_refuse(probes->events, event, refusal);
}

static bool is_plain(const struct inline_probes *probes, const struct resolved_point *point)
{
    return probes->host->kind != HOST_PROGRAM && !probes->unavailable && !point->skip_reason &&
           point->site_count == 1 && point->sites[0].kind == SITE_ENTRY &&
           !point->type->field_count && !point->sites[0].program && !point->exit_program;
}

static void visit_point(void *data, const struct resolved_point *point)
{
    struct inline_probes *probes = data;
    if (probes->error)
        return;
    uint32_t id = add_point(probes, point);
    if (is_plain(probes, point))
        VECTOR_PUSH(&probes->waiting, (struct waiting_point){probes->probe, probes->host, id,
                                                             *point, point->sites[0]});
    else
        arm_or_refuse(probes, point, id);
}

static void arm_plain_points(struct inline_probes *probes, plain_point_taker *take, void *data)
{
    size_t count = probes->waiting.count;
    SCOPED_FREE struct plain_point *plain = NEW_ARRAY(struct plain_point, count + 1);
    if (count > MOST_PLAIN_KPROBES) {
        struct kernel_symbols *symbols = hosts_symbols(&probes->hosts);
        for (size_t i = 0; i < count; i++) {
            const struct waiting_point *each = &probes->waiting.items[i];
            plain[i] = (struct plain_point){
                .point = each->id,
                .trigger = each->point.trigger,
                .address = host_live_address(each->host, symbols, each->site.address)};
        }
        take(data, symbols, plain, count);
    }
    for (size_t i = 0; i < count; i++) {
        struct waiting_point *each = &probes->waiting.items[i];
        probes->probe = each->probe;
        probes->host = each->host;
        each->point.sites = &each->site;
        if (!plain[i].is_taken)
            arm_or_refuse(probes, &each->point, each->id);
    }
}

static void notice_host(void *data, const struct host *host)
{
    ((struct inline_probes *)data)->host = host;
}

static void pass_warning(void *data, const char *text, bool is_omission)
{
    (is_omission ? catalog_warn_of_omission
                 : catalog_warn)(((struct inline_probes *)data)->setup->catalog, "%s", text);
}

static struct sonde_error *add_probe(struct inline_probes *probes, const struct probe *probe)
{
    const struct run_setup *setup = probes->setup;
    bool in_kernel = probe_is_for_kernel(probe);
    struct resolve_request request = {
        .probe = probe,
        .pool = &probes->pool,
        .excludes = setup->options.excludes,
        .no_inlines = setup->options.no_inlines,
        .counts_suffice = setup->options.counts_suffice,
        .visit = visit_point,
        .warn = pass_warning,
        .data = probes,
    };
    probes->probe = probe;
    probes->unavailable = feature_check(in_kernel ? FEATURE_KPROBES : FEATURE_UPROBES);
    const char *program = setup->command ? setup->command->path : NULL;
    struct sonde_error *error =
        in_kernel ? hosts_resolve_in_kernel(&probes->hosts, &request, notice_host)
                  : hosts_resolve_in_programs(&probes->hosts, program, &request, notice_host);
    sonde_error_free(TAKE(probes->unavailable));
    return error_first(TAKE(probes->error), error);
}

struct sonde_error *inline_probes_add(const struct run_setup *setup, struct event_list *events,
                                      plain_point_taker *take, void *data,
                                      struct inline_probes **out)
{
    struct inline_probes *probes = *out = NEW(struct inline_probes);
    probes->setup = setup;
    probes->events = events;
    probes->hosts.choice.vmlinux = setup->options.vmlinux;
    probes->group = dynamic_new_group();
    VECTOR_EACH (probe, &setup->probes->probes) {
        if (run_is_system_wide(setup) || probe_is_for_kernel(*probe))
            TRY(add_probe(probes, *probe));
    }
    arm_plain_points(probes, take, data);
    return TAKE(probes->error);
}

/* Each line is NAME HITS MISSES. The misses are those of all tasks, so they are no loss of ours. */
void inline_probes_report_misses(const struct inline_probes *probes)
{
    const char *root = NULL;
    if (probes)
        sonde_error_free(tracefs_find(&root));
    if (!root)
        return;
    SCOPED_FREE char *profile = setting_text("%s/kprobe_profile", root);
    SCOPED_FREE char *prefix = text_format("%s_", probes->group);
    uint64_t misses = 0;
    for (char *rest = profile, *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, prefix))
            misses += strtoull(strrchr(line, ' '), NULL, 10);
    }
    if (misses)
        catalog_warn_of_omission(
            probes->setup->catalog,
            "the kernel missed %" PRIu64 " hits of its probes, in any task: they came "
            "inside another probe, or with more than " MOST_OPEN_CALLS " calls open",
            misses);
}

void inline_probes_free(struct inline_probes *probes)
{
    if (!probes)
        return;
    for (size_t i = 0; i < probes->defined.count; i++) {
        SCOPED_FREE char *name = name_of(probes, i);
        sonde_error_free(dynamic_remove(probes->defined.items[i], probes->group, name));
    }
    VECTOR_EACH (site, &probes->sites)
        VECTOR_FREE(&(*site)->fetches);
    VECTOR_FREE(&probes->sites);
    VECTOR_FREE(&probes->defined);
    VECTOR_FREE(&probes->waiting);
    map_free(&probes->types);
    hosts_free(&probes->hosts);
    pool_free(&probes->pool);
    free(probes->group);
    free(probes);
}
