#include "source/bpf/places.h"

#include "base/nearest.h"
#include "source/kernel/events/event.h"
#include "source/kernel/events/generic.h"
#include "source/kernel/system/settings.h"
#include "source/kernel/system/tracefs.h"

struct search {
    struct script_point *point;
    const struct attach_point *attach;
    struct pool *pool;
    ebpf_place_list *out;
    bool checks_functions;
    struct nearest nearest;
};

#define search_error(search, ...) \
    script_error(&(search)->point->script->tree, (search)->attach->span, __VA_ARGS__)

/* `rest` is what follows the kind of probe in its name, if the point has a wildcard. */
static struct ebpf_place *add_place(struct search *search, const char *function, const char *rest)
{
    const char *name = search->attach->name;
    if (attach_has_wildcard(search->attach))
        name = pool_format(search->pool, "%.*s:%s", (int)strcspn(name, ":"), name, rest);
    VECTOR_PUSH(search->out,
                (struct ebpf_place){search->point, name,
                                    .function = pool_format(search->pool, "%s", function)});
    return VECTOR_LAST(search->out);
}

static struct sonde_error *add_function(struct search *search, const char *module, const char *name)
{
    struct kernel_function function = {0};
    const enum attach_kind kind = search->attach->kind;
    if (kind >= ATTACH_FENTRY && !kernel_has_types())
        return error_hint(search_error(search, "this needs BTF, which the kernel does not have"),
                          "It was built without CONFIG_DEBUG_INFO_BTF. kprobe works without.");
    if (kind >= ATTACH_FENTRY &&
        !kernel_function_named(search->point->script->tree.kernel_types, module, name, &function))
        return attach_has_wildcard(search->attach)
                   ? NULL
                   : search_error(search, "the kernel's BTF has no function %s", name);
    const char *rest =
        search->attach->object && module ? pool_format(search->pool, "%s:%s", module, name) : name;
    struct ebpf_place *place = add_place(search, name, rest);
    place->module = module ? pool_format(search->pool, "%s", module) : NULL;
    place->known.function = function;
    if (search->point->script->options.is_generated &&
        strncmp(name, EBPF_KPROBE_EVENT, strlen(EBPF_KPROBE_EVENT)) == 0) {
        place->event_type = PERF_TYPE_TRACEPOINT;
        place->event_config = strtoull(name + strlen(EBPF_KPROBE_EVENT), NULL, 10);
        place->may_be_in_interrupt = true;
    }
    return NULL;
}

/* Each line is a name, and perhaps a module in brackets. A name may come twice. */
static struct sonde_error *find_functions(struct search *search)
{
    const struct attach_point *attach = search->attach;
    const char *root;
    if (!attach_has_wildcard(attach) && !search->checks_functions)
        return add_function(search, attach->object, attach->function);
    TRY(tracefs_find(&root));
    SCOPED_FREE char *text = setting_text("%s/available_filter_functions", root);
    if (!text)
        return error_hint(error_from_errno("cannot list the kernel's functions"),
                          "A wildcard needs CONFIG_DYNAMIC_FTRACE; name each function instead.");
    SCOPED(map_free) struct map seen = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " \t");
        const char *module = line && *line++ == '[' ? strsep(&line, "]") : NULL;
        const uint64_t hash = hash_bytes(name, strlen(name));
        if (!glob_matches(attach->function, name) || map_get(&seen, hash) ||
            strstr(name, "__ftrace_invalid_address") ||
            (attach->object && !glob_matches(attach->object, module ? module : "vmlinux")))
            continue;
        map_put(&seen, hash, true);
        TRY(add_function(search, module, name));
    }
    return NULL;
}

static struct kernel_field field_of(const struct tracepoint_field *field, bool is_whole)
{
    return (struct kernel_field){
        field->name,
        field->type ? field->type : "",
        field->offset,
        field->size,
        is_whole && tracepoint_field_is_word(field) ? field->size : field->width,
        .is_signed = field->is_signed,
        .is_array = field->array || field->shape == FIELD_BYTES,
        .is_text = field->shape == FIELD_TEXT,
        .is_dynamic = field->place != PLACE_INLINE,
        .base = field->place == PLACE_RELATIVE ? field->offset + field->size : 0,
    };
}

/* An event has these to show a number by its name. The kernel's record has only the number. */
static bool is_name_for_another(const struct tracepoint_field *field)
{
    return field->shape == FIELD_SYSTEM_CALL || field->shape == FIELD_ERROR;
}

/* It follows the fields that all tracepoints have, and a parsed format leaves it out with them. */
static const struct kernel_field system_call_number = {
    "__syscall_nr", "int", .offset = 8, .size = 4, .width = 4, .is_signed = true};

static struct sonde_error *add_tracepoint(void *data, const char *system, const char *name)
{
    struct search *search = data;
    const char *root;
    if (search->attach->kind == ATTACH_RAW_TRACEPOINT) {
        if (strcmp(system, "syscalls") != 0 && strcmp(system, "ftrace") != 0)
            add_place(search, name, name);
        return NULL;
    }
    TRY(tracefs_find(&root));
    SCOPED_FREE char *text = setting_text("%s/events/%s/%s/format", root, system, name);
    const struct tracepoint_format *format =
        text ? tracepoint_parse(search->pool, system, text) : NULL;
    if (!format)
        return error_new("cannot read the format of %s:%s", system, name);
    struct kernel_field *fields =
        pool_allocate(search->pool, (format->field_count + 1) * sizeof *fields);
    const bool is_whole = search->point->script->options.is_generated;
    uint32_t count = 0;
    if (strcmp(system, "syscalls") == 0)
        fields[count++] = system_call_number;
    for (uint32_t i = 0; i < format->field_count; i++)
        if (is_whole || !is_name_for_another(&format->fields[i]))
            fields[count++] = field_of(&format->fields[i], is_whole);
    struct ebpf_place *place =
        add_place(search, name, pool_format(search->pool, "%s:%s", system, name));
    place->event_type = PERF_TYPE_TRACEPOINT;
    place->event_config = format->id;
    place->may_be_in_interrupt = tracepoint_may_be_in_interrupt(format);
    place->known = (struct kernel_place){fields, .field_count = count};
    return NULL;
}

static struct sonde_error *offer_tracepoint(void *data, const char *system, const char *name)
{
    struct search *search = data;
    bool is_raw = search->attach->kind == ATTACH_RAW_TRACEPOINT;
    nearest_offer(&search->nearest, pool_format(search->pool, "%s%s%s", is_raw ? "" : system,
                                                is_raw ? "" : ":", name));
    return NULL;
}

static struct sonde_error *find_tracepoints(struct search *search)
{
    const struct attach_point *attach = search->attach;
    const size_t before = search->out->count;
    TRY(tracefs_each(attach->provider, attach->function, add_tracepoint, search));
    if (search->out->count > before || attach_has_wildcard(attach))
        return NULL;
    search->nearest.wanted = strchr(attach->name, ':') + 1;
    TRY(tracefs_each("*", "*", offer_tracepoint, search));
    return nearest_hint(&search->nearest, search_error(search, "the kernel has no tracepoint %s",
                                                       search->nearest.wanted));
}

/* bpftrace's other names for some events, and how many of each make a hit unless the script says.
 */
static const struct {
    const char *name, *older_name;
    uint64_t period;
} counters[] = {
    {"cpu-clock", "cpu", 1000000},
    {"page-faults", "faults", 100},
    {"minor-faults", "", 100},
    {"context-switches", "cs", 1000},
    {"branch-instructions", "branches", 100000},
    {"branch-misses", "", 100000},
    {"bus-cycles", "", 100000},
    {"stalled-cycles-frontend", "frontend-stalls", 1000000},
    {"stalled-cycles-backend", "backend-stalls", 1000000},
};

static struct sonde_error *find_counter(struct search *search)
{
    const struct attach_point *attach = search->attach;
    const bool is_software = attach->kind == ATTACH_SOFTWARE;
    const char *name = attach->function;
    uint64_t period = is_software ? 1 : 1000000;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        if (strcmp(name, counters[i].name) == 0 || strcmp(name, counters[i].older_name) == 0) {
            name = counters[i].name;
            period = counters[i].period;
        }
    }
    struct generic_event event;
    search->nearest.wanted = name;
    for (size_t i = 0; generic_event_at(i, &event); i++) {
        if ((event.type == PERF_TYPE_SOFTWARE) != is_software)
            continue;
        nearest_offer(&search->nearest, pool_format(search->pool, "%s", event.name));
        if (!glob_matches(name, event.name) && (!event.alias || strcmp(name, event.alias) != 0))
            continue;
        struct ebpf_place *place =
            add_place(search, "", pool_format(search->pool, "%s:", event.name));
        place->event_type = event.type;
        place->event_config = event.config;
        place->event_period = attach->count ? attach->count : period;
        if (!attach_has_wildcard(attach))
            return NULL;
    }
    return attach_has_wildcard(attach)
               ? NULL
               : nearest_hint(&search->nearest,
                              search_error(search, "there is no %s event %s",
                                           is_software ? "software" : "hardware", name));
}

struct sonde_error *ebpf_find_places(struct script_point *point, bool checks_functions,
                                     struct pool *pool, ebpf_place_list *out)
{
    struct search search = {point, point->point, pool, out, .checks_functions = checks_functions};
    const enum attach_kind kind = point->point->kind;
    if (attach_is_at_function(kind))
        return find_functions(&search);
    if (kind == ATTACH_TRACEPOINT || kind == ATTACH_RAW_TRACEPOINT)
        return find_tracepoints(&search);
    if (kind == ATTACH_SOFTWARE || kind == ATTACH_HARDWARE)
        return find_counter(&search);
    struct ebpf_place *place = add_place(&search, "", "");
    place->event_type = kind == ATTACH_PROFILE ? PERF_TYPE_SOFTWARE : PERF_TYPE_BREAKPOINT;
    place->event_config = PERF_COUNT_SW_CPU_CLOCK;
    place->event_period = kind == ATTACH_PROFILE ? point->point->period_ns : 1;
    return NULL;
}
