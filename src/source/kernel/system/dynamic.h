/* The kernel's own list of probes, in tracefs. */
#ifndef SOURCE_KERNEL_SYSTEM_DYNAMIC_H
#define SOURCE_KERNEL_SYSTEM_DYNAMIC_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* How many calls may be waiting for one return probe. The default misses those that sleep. */
#define MOST_OPEN_CALLS "1024"

enum probe_file {
    KPROBES,
    UPROBES,
};

/* Whether a kprobe with this many strings can outgrow a record, and so be dropped uncounted. */
bool dynamic_may_outgrow_record(size_t strings);

/* One line of the kernel's syntax. The error gives the kernel's own reason where it has one. */
struct sonde_error *dynamic_add(enum probe_file file, const char *definition);
struct sonde_error *dynamic_remove(enum probe_file file, const char *group, const char *event);

/* The strings are borrowed during the visit. */
struct dynamic_probe {
    const char *group;
    const char *event;
    const char *place;
    const char *arguments;
    bool at_return;
};

typedef struct sonde_error *dynamic_visitor(void *data, const struct dynamic_probe *probe);

/* An event with several sites is visited for each. The visitor may remove it. */
struct sonde_error *dynamic_each(enum probe_file file, dynamic_visitor *visit, void *data);

/* A group that nothing else has, for the probes of one run. The caller frees it. */
char *dynamic_new_group(void);
bool dynamic_group_is_of_a_run(const char *group);

/* Removes what killed runs have left behind, if this user can. */
void dynamic_clear_stale(void);

#endif
