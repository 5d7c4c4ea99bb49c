/* perf's event syntax. */
#include "base/nearest.h"
#include "source/kernel/events/event.h"
#include "source/kernel/events/generic.h"
#include "source/kernel/events/pmu.h"
#include "source/kernel/system/tracefs.h"
#include "spec/colon_form.h"
#include "spec/event_names.h"
#include "stream/allocation.h"
#include "stream/lock_events.h"
#include "stream/names.h"
#include "stream/system_calls.h"
#include "target/selection.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/hw_breakpoint.h>

#define MODIFIERS "ukhIGHpPSDWeb"
#define HEX_DIGITS "0123456789abcdefABCDEF"

static bool consists_of(const char *text, const char *letters)
{
    return *text && !text[strspn(text, letters)];
}

static bool is_glob(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}

static void apply_levels(struct kernel_event *event, const char *modifiers)
{
    struct perf_event_attr *attr = &event->attr;
    if (!strpbrk(modifiers, "ukh"))
        return;
    /* A group's modifiers add to those of its members. */
    if (!event->levels_given)
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
    event->levels_given = true;
    attr->exclude_user &= !strchr(modifiers, 'u');
    attr->exclude_kernel &= !strchr(modifiers, 'k');
    attr->exclude_hv &= !strchr(modifiers, 'h');
}

static struct sonde_error *apply_modifiers(struct kernel_event *event, const char *modifiers)
{
    struct perf_event_attr *attr = &event->attr;
    if (*modifiers && !consists_of(modifiers, MODIFIERS))
        return error_hint(error_new("'%s' is not a list of modifiers", modifiers),
                          "They are u, k, h, I, G, H, p, P, S, D, W and e.");
    apply_levels(event, modifiers);
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    for (const char *at = modifiers; (at = strchr(at, 'p')); at++) {
        if (attr->precise_ip == 3)
            return error_new("the modifier p can be given three times at most");
        attr->precise_ip++;
    }
    /* Some PMUs refuse to be precise about a guest. */
    attr->exclude_guest |= attr->precise_ip && !attr->exclude_host && !strchr(modifiers, 'G');
    event->samples_group |= strchr(modifiers, 'S') != NULL;
    event->is_weak |= strchr(modifiers, 'W') != NULL;
    event->most_precise |= strchr(modifiers, 'P') != NULL;
    attr->exclude_idle |= strchr(modifiers, 'I') != NULL;
    /* The kernel takes these from a group's leader only. */
    attr->pinned |= strchr(modifiers, 'D') && !event->follows_leader;
    attr->exclusive |= strchr(modifiers, 'e') && !event->follows_leader;
    return NULL;
}

static struct sonde_error *modify_from(struct event_list *list, size_t first, const char *modifiers)
{
    for (size_t i = first; i < list->count; i++)
        TRY(apply_modifiers(&list->items[i], modifiers));
    return NULL;
}

static struct sonde_error *offer_tracepoint(void *nearest, const char *system, const char *name)
{
    SCOPED_FREE char *whole = text_format("%s:%s", system, name);
    nearest_offer(nearest, whole);
    return NULL;
}

static struct sonde_error *offer_pmu_event(void *nearest, const char *pmu, const char *name)
{
    (void)pmu;
    nearest_offer(nearest, name);
    return NULL;
}

static struct sonde_error *unknown_event(const char *name)
{
    struct nearest nearest = {.wanted = name};
    struct generic_event generic;
    for (size_t i = 0; generic_event_at(i, &generic); i++)
        nearest_offer(&nearest, generic.name);
    nearest_offer(&nearest, HEAP_EVENT);
    nearest_offer(&nearest, KERNEL_HEAP_EVENT);
    nearest_offer(&nearest, LOCK_EVENT);
    nearest_offer(&nearest, WALL_EVENT);
    nearest_offer(&nearest, SWITCHES_EVENT);
    nearest_offer(&nearest, SYSTEM_CALLS_EVENT);
    nearest_offer(&nearest, WALL_CLOCK_EVENT);
    sonde_error_free(pmu_each_event("*", "*", offer_pmu_event, &nearest));
    sonde_error_free(tracefs_each("*", "*", offer_tracepoint, &nearest));
    struct sonde_error *error = error_new("there is no event named %s", name);
    return error_hint(hint_colon_form(nearest_hint(&nearest, error), name),
                      "`sonde list` shows the events of this machine.");
}

static struct sonde_error *add_tracepoint(void *list, const char *system, const char *name)
{
    return event_list_add_tracepoint(list, system, name);
}

static struct sonde_error *add_pmu_event(void *list, const char *pmu, const char *name)
{
    SCOPED_FREE char *shown = text_format("%s/%s/", pmu, name);
    return pmu_encode(list, event_list_add(list, shown, 0, 0), pmu, name);
}

static void add_generic(struct event_list *list, const char *name,
                        const struct generic_event *generic)
{
    if (generic->type == PERF_TYPE_SOFTWARE ||
        !pmu_add_for_each_core_kind(list, name, generic->type, generic->config))
        event_list_add(list, name, generic->type, generic->config);
}

static void add_wall_clock(struct event_list *list)
{
    struct kernel_event *event =
        event_list_add(list, WALL_CLOCK_EVENT, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    event->is_wall_clock = true;
    event->unit = "ns";
    apply_levels(event, "u");
}

/* Adds nothing if the name is not one of a counter. */
static struct sonde_error *add_counters(struct event_list *list, const char *name)
{
    struct generic_event generic;
    if (strcmp(name, SWITCHES_EVENT) == 0) {
        event_list_add(list, name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)->attr.context_switch =
            1;
    } else if (strcmp(name, WALL_CLOCK_EVENT) == 0) {
        add_wall_clock(list);
    } else if (generic_event_named(name, &generic)) {
        add_generic(list, name, &generic);
    } else if (name[0] == 'r' && consists_of(name + 1, HEX_DIGITS) && strlen(name + 1) <= 16) {
        event_list_add(list, name, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16));
    } else if (!is_glob(name)) {
        return pmu_each_event("*", name, add_pmu_event, list);
    } else {
        for (size_t i = 0; generic_event_at(i, &generic); i++) {
            if (fnmatch(name, generic.name, 0) == 0)
                add_generic(list, generic.name, &generic);
        }
    }
    return NULL;
}

static struct sonde_error *add_tracepoints(struct event_list *list, const char *system,
                                           const char *name)
{
    const char *root;
    struct sonde_error *closed = tracefs_find(&root);
    if (!closed)
        return tracefs_each(system, name, add_tracepoint, list);
    SCOPED_FREE char *shown = text_format("%s:%s", system, name);
    event_refuse(list, event_list_add(list, shown, PERF_TYPE_TRACEPOINT, 0),
                 hint_colon_form(closed, shown));
    return NULL;
}

/* NAME[:MODIFIERS] or SYSTEM:NAME[:MODIFIERS]. */
static struct sonde_error *parse_named(struct event_list *list, const char *text)
{
    SCOPED_FREE char *copy = text_copy(text);
    char *rest = copy;
    const char *name = strsep(&rest, ":");
    size_t first = list->count;
    if (!rest || !is_glob(name) || consists_of(rest, MODIFIERS))
        TRY(add_counters(list, name));
    if (list->count == first + 1 && !is_glob(name))
        list->items[first].name = event_list_text(list, text);

    if (list->count == first && rest)
        TRY(add_tracepoints(list, name, strsep(&rest, ":")));
    else if (list->count == first)
        sonde_error_free(tracefs_each("*", name, add_tracepoint, list));
    if (list->count == first)
        return unknown_event(text);
    /* The first perf wrote :record after a tracepoint, to have its fields recorded. */
    bool legacy = rest && (strcmp(rest, "record") == 0 || strcmp(rest, "r") == 0);
    return rest && !legacy ? error_prefix(modify_from(list, first, rest), "%s", text) : NULL;
}

/* PMU/TERMS/[MODIFIERS], or NAME/TERMS/[MODIFIERS] for an event that has a name without a PMU. */
static struct sonde_error *parse_with_terms(struct event_list *list, const char *text)
{
    SCOPED_FREE char *copy = text_copy(text);
    char *rest = copy;
    const char *head = strsep(&rest, "/"), *terms = strsep(&rest, "/");
    if (!rest)
        return error_hint(error_new("the terms do not end with a /"),
                          "Write them as in cpu/event=0x3c,umask=0/.");
    size_t first = list->count;
    struct generic_event generic;
    if (strchr(head, ':') || generic_event_named(head, &generic)) {
        TRY(parse_named(list, head));
        for (size_t i = first; i < list->count; i++)
            TRY(pmu_apply_common_terms(list, &list->items[i], terms));
    } else if (is_glob(head) || (is_glob(terms) && !strchr(terms, '='))) {
        TRY(pmu_each_event(head, terms, add_pmu_event, list));
    } else {
        TRY(pmu_encode(list, event_list_add(list, text, 0, 0), head, terms));
    }
    if (list->count == first)
        return error_new("no event of a PMU matches");
    return modify_from(list, first, rest + (*rest == ':'));
}

static uint32_t breakpoint_access(const char *letters)
{
    return (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0) |
           (strchr(letters, 'w') ? HW_BREAKPOINT_W : 0) |
           (strchr(letters, 'x') ? HW_BREAKPOINT_X : 0);
}

/* Cuts at the first colon that is not part of a C++ name's "::", and returns what follows. */
static char *cut_at_colon(char *text)
{
    for (char *at = text; (at = strchr(at, ':')); at += 2) {
        if (at[1] != ':') {
            *at = 0;
            return at + 1;
        }
    }
    return NULL;
}

/* One register cannot watch for both access and execution, so the last event becomes two. */
static void split_off_execution(struct event_list *list)
{
    struct kernel_event *access = VECTOR_LAST(list), execution = *access;
    access->attr.bp_type &= ~(uint32_t)HW_BREAKPOINT_X;
    execution.attr.bp_type = HW_BREAKPOINT_X;
    execution.attr.bp_len = sizeof(long);
    execution.name = pool_format(&list->pool, "%s (executed)", access->name);
    VECTOR_PUSH(list, execution);
}

/* mem:ADDRESS-OR-NAME[/LENGTH][:ACCESS][:MODIFIERS] */
static struct sonde_error *parse_breakpoint(struct event_list *list, const char *text)
{
    SCOPED_FREE char *copy = text_copy(text + strlen("mem:"));
    char *rest = cut_at_colon(copy), *length = copy, *end;
    const char *place = strsep(&length, "/");
    struct kernel_event *event = event_list_add(list, text, PERF_TYPE_BREAKPOINT, 0);
    struct perf_event_attr *attr = &event->attr;

    attr->bp_type = rest && strchr("rwx", *rest) && *rest ? 0 : HW_BREAKPOINT_RW;
    if (!attr->bp_type) {
        const char *access = strsep(&rest, ":");
        attr->bp_type = consists_of(access, "rwx") ? breakpoint_access(access) : 0;
    }
    if (length && consists_of(length, "1248") && !length[1])
        attr->bp_len = (uint64_t)(*length - '0');
    attr->bp_addr = strtoull(place, &end, 0);
    if (!*place || !attr->bp_type || (length && !attr->bp_len) ||
        (isdigit((unsigned char)*place) && *end))
        return error_hint(error_new("this is not a breakpoint"),
                          "Write mem:ADDRESS[/1|2|4|8][:rwx], or a name for the address.");

    if (attr->bp_type == HW_BREAKPOINT_X)
        attr->bp_len = sizeof(long);
    if (!isdigit((unsigned char)*place))
        event->variable = event_list_text(list, place);
    else if (!attr->bp_len)
        attr->bp_len = HW_BREAKPOINT_LEN_4;
    TRY(rest ? apply_modifiers(event, rest) : NULL);
    if (attr->bp_type > HW_BREAKPOINT_X)
        split_off_execution(list);
    return NULL;
}

static struct sonde_error *parse_event(struct event_list *list, const char *text)
{
    if (!*text)
        return error_hint(error_new("an event's name is empty"), "Look for a stray comma.");
    if (strncmp(text, "mem:", strlen("mem:")) == 0)
        return error_prefix(parse_breakpoint(list, text), "%s", text);
    if (strchr(text, '/'))
        return error_prefix(parse_with_terms(list, text), "%s", text);
    return parse_named(list, text);
}

/* {EVENT,...}[:MODIFIERS] */
static struct sonde_error *parse_group(struct event_list *list, const char *text)
{
    const char *close = strchr(text, '}');
    if (!close || (close[1] && close[1] != ':'))
        return error_hint(error_new("%s is not a group of events", text),
                          "Write one as in '{cycles,instructions}:u'.");
    SCOPED_FREE char *members = text_copy_part(text + 1, (size_t)(close - text - 1));
    size_t first = list->count;
    for (const char *rest = members; rest;) {
        SCOPED_FREE char *member = event_names_next(&rest);
        TRY(parse_event(list, member));
    }
    for (size_t i = first + 1; i < list->count; i++)
        list->items[i].follows_leader = true;
    return close[1] ? error_prefix(modify_from(list, first, close + 2), "%s", text) : NULL;
}

struct sonde_error *event_list_parse(struct event_list *list, const char *names, const char *filter)
{
    size_t first = list->count;
    for (const char *rest = names; rest;) {
        SCOPED_FREE char *name = event_names_next(&rest);
        TRY(name[0] == '{' ? parse_group(list, name) : parse_event(list, name));
    }
    if (!filter)
        return NULL;
    bool applied = false;
    for (size_t i = first; i < list->count; i++) {
        if (list->items[i].attr.type == PERF_TYPE_TRACEPOINT) {
            list->items[i].filter = event_list_text(list, filter);
            applied = true;
        }
    }
    if (!applied)
        return error_hint(error_new("--filter is for tracepoints, and %s is not one", names),
                          "Put it right after the -e that it belongs to.");
    return NULL;
}
