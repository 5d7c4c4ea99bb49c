#include "source/kernel/events/pmu.h"

#include "base/nearest.h"
#include "source/kernel/system/settings.h"

#include <errno.h>
#include <fnmatch.h>

#define DEVICES "%s/bus/event_source/devices"

/* perf honours the same variable, so both can be shown the PMUs of another machine. */
static const char *sysfs(void)
{
    const char *path = secure_getenv("SYSFS_PATH");
    return path ? path : "/sys";
}

static char *pmu_file(const char *pmu, const char *folder, const char *name, const char *suffix)
{
    return setting_text(DEVICES "/%s/%s%s%s", sysfs(), pmu, folder, name, suffix);
}

bool pmu_type(const char *pmu, uint32_t *out)
{
    SCOPED_FREE char *type = pmu_file(pmu, "", "type", "");
    if (type)
        *out = (uint32_t)strtoul(type, NULL, 10);
    return type != NULL;
}

static __u64 *config_named(struct perf_event_attr *attr, const char *name)
{
    if (strcmp(name, "config") == 0)
        return &attr->config;
    if (strcmp(name, "config1") == 0)
        return &attr->config1;
    return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads a value over the bits that a format such as config:0-7,32-35 names. */
static struct sonde_error *apply_format(struct perf_event_attr *attr, const char *term,
                                        char *format, uint64_t value)
{
    __u64 *config = config_named(attr, strsep(&format, ":"));
    SCOPED_FREE struct cpu_list bits = {0};
    if (!config || !format || !cpu_list_parse(format, &bits))
        return error_new("the kernel describes the term %s in a way that is not known", term);
    VECTOR_EACH (bit, &bits) {
        uint64_t mask = 1ULL << (*bit & 63);
        *config = value & 1 ? *config | mask : *config & ~mask;
        value >>= 1;
    }
    return value ? error_new("the term %s has only %zu bits", term, bits.count) : NULL;
}

static struct sonde_error *unknown_term(const char *pmu, const char *term)
{
    if (!pmu)
        return error_hint(error_new("there is no term %s", term),
                          "This event takes name, period and freq.");
    struct nearest nearest = {.wanted = term};
    static const char *const folders[] = {"format", "events"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        SCOPED_FOLDER known = folder_list(DEVICES "/%s/%s", sysfs(), pmu, folders[i]);
        for (size_t j = 0; j < known.count; j++)
            nearest_offer(&nearest, known.names[j]);
    }
    struct sonde_error *error = error_new("the PMU %s has no event or term %s", pmu, term);
    return error_hint(nearest_hint(&nearest, error), "Its terms are in " DEVICES "/%s/format.",
                      sysfs(), pmu);
}

static struct sonde_error *apply_number(struct kernel_event *event, const char *pmu,
                                        const char *term, uint64_t value)
{
    struct perf_event_attr *attr = &event->attr;
    __u64 *config = config_named(attr, term);
    if (config) {
        *config = value;
        return NULL;
    }
    if (strcmp(term, "period") == 0 || strcmp(term, "freq") == 0) {
        attr->freq = strcmp(term, "freq") == 0;
        attr->sample_period = value;
        return NULL;
    }
    SCOPED_FREE char *format = pmu ? pmu_file(pmu, "format/", term, "") : NULL;
    return format ? apply_format(attr, term, format, value) : unknown_term(pmu, term);
}

static struct sonde_error *apply_term(struct event_list *list, struct kernel_event *event,
                                      const char *pmu, char *text)
{
    const char *term = strsep(&text, "=");
    if (!text)
        return apply_number(event, pmu, term, 1);
    if (strcmp(term, "name") == 0) {
        size_t quotes = strspn(text, "'");
        event->name = pool_text(&list->pool, text + quotes, strcspn(text + quotes, "'"));
        return NULL;
    }
    /* A named event leaves such a term for the user to give. */
    if (strcmp(text, "?") == 0)
        return NULL;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno || end == text || *end || *text == '-')
        return error_new("the term %s needs a number, not '%s'", term, text);
    return apply_number(event, pmu, term, value);
}

static struct sonde_error *apply_terms(struct event_list *list, struct kernel_event *event,
                                       const char *pmu, const char *terms)
{
    SCOPED_FREE char *copy = text_copy(terms);
    for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
        if (*term)
            TRY(apply_term(list, event, pmu, term));
    }
    return NULL;
}

struct sonde_error *pmu_apply_common_terms(struct event_list *list, struct kernel_event *event,
                                           const char *terms)
{
    return apply_terms(list, event, NULL, terms);
}

/* Counts are whole numbers, so a unit much larger than one count is given in millionths. */
static void apply_unit(struct event_list *list, struct kernel_event *event, const char *pmu,
                       const char *name)
{
    SCOPED_FREE char *unit = pmu_file(pmu, "events/", name, ".unit");
    SCOPED_FREE char *scale = pmu_file(pmu, "events/", name, ".scale");
    event->scale = scale ? strtod(scale, NULL) : 0;
    bool small = event->scale > 0 && event->scale < 1;
    if (small)
        event->scale *= 1e6;
    SCOPED_FREE char *shown = text_format("%s%s", small ? "µ" : "", unit ? unit : "");
    event->unit = *shown ? event_list_text(list, shown) : NULL;
}

static struct sonde_error *apply_name_or_term(struct event_list *list, struct kernel_event *event,
                                              const char *pmu, char *term)
{
    SCOPED_FREE char *definition = pmu_file(pmu, "events/", term, "");
    if (definition) {
        apply_unit(list, event, pmu, term);
        return apply_terms(list, event, pmu, definition);
    }
    size_t digits = term[0] == 'r' ? strspn(term + 1, "0123456789abcdefABCDEFx") : 0;
    if (digits && !term[1 + digits])
        return apply_number(event, pmu, "config", strtoull(term + 1, NULL, 16));
    return apply_term(list, event, pmu, term);
}

static void find_cpus(struct event_list *list, struct kernel_event *event, const char *pmu)
{
    SCOPED_FREE char *uncore = pmu_file(pmu, "", "cpumask", "");
    SCOPED_FREE char *cores = pmu_file(pmu, "", "cpus", "");
    event->needs_cpus = uncore != NULL;
    if (uncore || cores)
        event->cpus = event_list_text(list, uncore ? uncore : cores);
}

struct sonde_error *pmu_encode(struct event_list *list, struct kernel_event *event, const char *pmu,
                               const char *terms)
{
    if (!pmu_type(pmu, &event->attr.type)) {
        struct nearest nearest = {.wanted = pmu};
        SCOPED_FOLDER known = folder_list(DEVICES, sysfs());
        for (size_t i = 0; i < known.count; i++)
            nearest_offer(&nearest, known.names[i]);
        event_refuse(list, event,
                     nearest_hint(&nearest, error_new("this machine has no PMU named %s", pmu)));
        return NULL;
    }
    find_cpus(list, event, pmu);
    SCOPED_FREE char *copy = text_copy(terms);
    for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
        if (*term)
            TRY(apply_name_or_term(list, event, pmu, term));
    }
    return NULL;
}

size_t pmu_add_for_each_core_kind(struct event_list *list, const char *name, uint32_t type,
                                  uint64_t config)
{
    /* Such as cpu_core, which comes first, cpu_atom and cpu_lowpower. */
    SCOPED_FOLDER pmus = folder_list(DEVICES, sysfs());
    SCOPED_VECTOR(const char *) kinds = {0};
    for (size_t i = 0; i < pmus.count; i++) {
        if (strncmp(pmus.names[i], "cpu_", strlen("cpu_")) != 0)
            continue;
        VECTOR_PUSH(&kinds, pmus.names[i]);
        if (strcmp(pmus.names[i], "cpu_core") == 0) {
            *VECTOR_LAST(&kinds) = kinds.items[0];
            kinds.items[0] = pmus.names[i];
        }
    }
    size_t added = 0;
    VECTOR_EACH (kind, &kinds) {
        uint32_t kind_type;
        if (kinds.count < 2 || !pmu_type(*kind, &kind_type))
            continue;
        SCOPED_FREE char *shown = text_format("%s/%s/", *kind, name);
        uint64_t aimed = config | (uint64_t)kind_type << PERF_PMU_TYPE_SHIFT;
        find_cpus(list, event_list_add(list, shown, type, aimed), *kind);
        added++;
    }
    return added;
}

struct sonde_error *pmu_each_event(const char *pmu_glob, const char *name_glob,
                                   pmu_event_visitor *visit, void *data)
{
    SCOPED_FOLDER pmus = folder_list(DEVICES, sysfs());
    for (size_t i = 0; i < pmus.count; i++) {
        if (fnmatch(pmu_glob, pmus.names[i], 0) != 0)
            continue;
        SCOPED_FOLDER events = folder_list(DEVICES "/%s/events", sysfs(), pmus.names[i]);
        for (size_t j = 0; j < events.count; j++) {
            /* NAME.unit and NAME.scale describe an event. */
            if (!strchr(events.names[j], '.') && fnmatch(name_glob, events.names[j], 0) == 0)
                TRY(visit(data, pmus.names[i], events.names[j]));
        }
    }
    return NULL;
}
