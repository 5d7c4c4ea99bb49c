/* The PMUs that sysfs describes, with their named events and the terms that encode others. */
#ifndef SOURCE_KERNEL_EVENTS_PMU_H
#define SOURCE_KERNEL_EVENTS_PMU_H

#include "source/kernel/events/event.h"

/* False if there is no such PMU. */
bool pmu_type(const char *pmu, uint32_t *out);

/* Aims an event at a PMU. `terms` is what stands between the slashes of cpu/event=0x3c,edge/. */
struct sonde_error *pmu_encode(struct event_list *list, struct kernel_event *event, const char *pmu,
                               const char *terms);

/* The terms that need no PMU, as in cycles/period=1000/. */
struct sonde_error *pmu_apply_common_terms(struct event_list *list, struct kernel_event *event,
                                           const char *terms);

/* With cores of several kinds, a generic hardware event is one event for each. Returns how many. */
size_t pmu_add_for_each_core_kind(struct event_list *list, const char *name, uint32_t type,
                                  uint64_t config);

typedef struct sonde_error *pmu_event_visitor(void *data, const char *pmu, const char *name);

struct sonde_error *pmu_each_event(const char *pmu_glob, const char *name_glob,
                                   pmu_event_visitor *visit, void *data);

#endif
