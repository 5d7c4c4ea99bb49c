/* The events that have the same names on every machine: software, hardware and cache events. */
#ifndef SOURCE_KERNEL_EVENTS_GENERIC_H
#define SOURCE_KERNEL_EVENTS_GENERIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
    char name[40];
    const char *alias; /* or NULL */
    uint32_t type;
    uint64_t config;
};

/* By index; false past the last. */
bool generic_event_at(size_t index, struct generic_event *out);
bool generic_event_named(const char *name, struct generic_event *out);
bool generic_event_encoded(uint32_t type, uint64_t config, struct generic_event *out);

#endif
