/*
 * Kernel probes that stay after sonde ends. perf must be able to use them too, so each field is one
 * typed fetch argument, with nothing left for us to compute.
 */
#ifndef SOURCE_KERNEL_PROBES_NAMED_H
#define SOURCE_KERNEL_PROBES_NAMED_H

#include "source/kernel/probes/host.h"

#define DEFAULT_KERNEL_GROUP "kprobes"

/* One line of kprobe_events. Several sites of a point have a line each, with one name. */
struct named_site {
    const char *group;
    const char *event;
    const char *definition;
    const char *place;     /* for people, such as vfs_read+57 */
    const char *arguments; /* the end of the definition */
    const char *file;      /* or NULL */
    uint32_t line;
    struct file_address address;
    bool at_return;
    bool may_be_refused; /* it is one of many that a glob found, and the rest go on without it */
};

struct named_sites {
    struct named_site *items;
    size_t count;
    size_t capacity;
    VECTOR(const char *) warnings;
    struct pool pool;
};

/* Appends what a definition resolves to. */
struct sonde_error *named_sites_resolve(struct named_sites *sites, struct hosts *hosts,
                                        const struct probe *probe);
/* Puts them in the kernel, all or none. A name that is taken is an error, unless `replace`. */
struct sonde_error *named_sites_add(struct named_sites *sites, bool replace);
void named_sites_free(struct named_sites *sites);

/* Appends those in the kernel whose EVENT or GROUP:EVENT matches a glob, whoever added them. */
struct sonde_error *named_sites_find(struct named_sites *sites, const char *glob);
struct sonde_error *named_sites_remove(const struct named_sites *sites);

#endif
