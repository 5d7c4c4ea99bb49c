/* What this machine offers to this user. */
#ifndef SONDE_MACHINE_H
#define SONDE_MACHINE_H

#include <sonde/error.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sonde_list_options {
    size_t size; /* set to sizeof(struct sonde_list_options) */
    /* Globs or parts of names, or kinds such as "tracepoint"; ended by NULL. NULL lists all. */
    const char *const *patterns;
    /* Shows how these events, written as for -e, are encoded for the kernel, in place of the list.
     */
    const char *encode;
    bool details; /* the fields of tracepoints */
    bool json;
};

/* Prints the events that can be named in a run. */
SONDE_API struct sonde_error *sonde_list(const struct sonde_list_options *options, FILE *to);

/* Prints what works here, what does not, and the setting that would mend it. */
SONDE_API struct sonde_error *sonde_doctor(bool json, FILE *to);

#ifdef __cplusplus
}
#endif

#endif
