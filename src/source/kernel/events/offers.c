#include "source/kernel/events/offers.h"

#include "base/map.h"
#include "source/kernel/events/generic.h"
#include "source/kernel/events/pmu.h"
#include "source/kernel/features/features.h"
#include "source/kernel/system/dynamic.h"
#include "source/kernel/system/tracefs.h"
#include "stream/names.h"

struct walk {
    offer_visitor *visit;
    void *data;
    struct map probes; /* by a hash of the name */
};

static const char *kind_of(uint32_t type)
{
    return type == PERF_TYPE_SOFTWARE   ? "software"
           : type == PERF_TYPE_HARDWARE ? "hardware"
                                        : "cache";
}

static void offer_generic(const struct walk *walk)
{
    struct generic_event generic;
    for (size_t i = 0; generic_event_at(i, &generic); i++) {
        struct perf_event_attr attr = idle_event();
        attr.type = generic.type;
        attr.config = generic.config;
        if (event_can_be_opened(attr))
            walk->visit(walk->data, &(struct offer){generic.name, generic.alias,
                                                    .kind = kind_of(generic.type)});
    }
}

static struct sonde_error *offer_pmu_event(void *data, const char *pmu, const char *name)
{
    const struct walk *walk = data;
    SCOPED_FREE char *shown = text_format("%s/%s/", pmu, name);
    walk->visit(walk->data, &(struct offer){.name = shown, .kind = "pmu"});
    return NULL;
}

static struct sonde_error *offer_probe(void *data, const struct dynamic_probe *probe)
{
    struct walk *walk = data;
    SCOPED_FREE char *name = text_format("%s:%s", probe->group, probe->event);
    uint64_t key = hash_bytes(name, strlen(name));
    if (!map_get(&walk->probes, key) && !dynamic_group_is_of_a_run(probe->group))
        walk->visit(walk->data, &(struct offer){.name = name, .kind = "probe", .has_format = true});
    map_put(&walk->probes, key, true);
    return NULL;
}

static struct sonde_error *offer_tracepoint(void *data, const char *system, const char *event)
{
    const struct walk *walk = data;
    SCOPED_FREE char *name = text_format("%s:%s", system, event);
    if (!map_get(&walk->probes, hash_bytes(name, strlen(name))))
        walk->visit(walk->data,
                    &(struct offer){.name = name, .kind = "tracepoint", .has_format = true});
    return NULL;
}

void offers_each(offer_visitor *visit, void *data)
{
    if (!feature_works(FEATURE_PERF_EVENTS))
        return;
    struct walk walk = {.visit = visit, .data = data};
    offer_generic(&walk);
    visit(data, &(struct offer){SWITCHES_EVENT, .kind = "software",
                                .note = "each departure from a CPU, and each return"});
    visit(data, &(struct offer){WALL_CLOCK_EVENT, .kind = "software",
                                .note = "the time that has elapsed, for stat"});
    if (feature_works(FEATURE_HARDWARE))
        visit(data, &(struct offer){"rNNNN", .kind = "hardware",
                                    .note = "any event of the CPU, by its code in hex"});
    if (feature_works(FEATURE_BREAKPOINTS))
        visit(data, &(struct offer){"mem:ADDRESS[/LENGTH][:rwx]", .kind = "breakpoint",
                                    .note = "or a variable's name"});
    sonde_error_free(pmu_each_event("*", "*", offer_pmu_event, &walk));
    for (enum probe_file file = KPROBES; file <= UPROBES; file++)
        sonde_error_free(dynamic_each(file, offer_probe, &walk));
    sonde_error_free(tracefs_each("*", "*", offer_tracepoint, &walk));
    map_free(&walk.probes);
}
