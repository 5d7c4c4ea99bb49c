/* An object in which the kernel is to place probes, and how its syntax names places there. */
#ifndef SOURCE_KERNEL_PROBES_HOST_H
#define SOURCE_KERNEL_PROBES_HOST_H

#include "resolve/resolve.h"
#include "source/kernel/images/images.h"

enum host_kind {
    HOST_VMLINUX,
    HOST_MODULE,
    HOST_RUNNING_KERNEL,
    HOST_PROGRAM,
};

struct host {
    enum host_kind kind;
    struct object *object;
    struct kernel_symbols *symbols; /* of the running kernel; borrowed */
    int fd;                         /* of a program, or -1 */
};

/* Each appends the kernel's name for a place, or returns false if there is none. */
bool host_name_code(const struct host *host, struct file_address address, struct buffer *out);
/* For what follows an @. `site` is where the probe is. */
bool host_name_data(const struct host *host, struct file_address address, struct file_address site,
                    struct buffer *out);

/* Where a function of the kernel or of a module begins now; 0 if that is not known. */
uint64_t host_live_address(const struct host *host, struct kernel_symbols *symbols,
                           struct file_address function);

/* Where an address of a program is in its file; false if nowhere. */
bool host_file_offset(const struct host *host, struct file_address address, uint64_t *out);

/* The hosts of some probes, each opened when it is first needed. */
struct hosts {
    struct kernel_choice choice;
    struct kernel_symbols *symbols;
    VECTOR(struct host *) all;
    struct host *vmlinux, *running, *running_with_types;
    bool looked_for_vmlinux;
    char *loaded_module;    /* if not NULL, the running kernel is seen as this module alone */
    struct map by_identity; /* modules and programs */
};

/* Those of the running kernel. */
struct kernel_symbols *hosts_symbols(struct hosts *hosts);

/* Told the host before its points are visited. */
typedef void host_notice(void *data, const struct host *host);

/*
 * Resolves a probe in the kernel: with DWARF where there is some, else with what the running kernel
 * tells. Sets the request's object. To find nothing is an error.
 */
struct sonde_error *hosts_resolve_in_kernel(struct hosts *hosts, struct resolve_request *request,
                                            host_notice *notice);

/* The same in the files that the probe's OBJECT names; without one, in `program`, if not NULL. */
struct sonde_error *hosts_resolve_in_programs(struct hosts *hosts, const char *program,
                                              struct resolve_request *request, host_notice *notice);

/* Takes the object and the descriptor. */
struct host *hosts_add(struct hosts *hosts, enum host_kind kind, struct object *object, int fd);
void hosts_free(struct hosts *hosts);

#endif
