/* Exploring what can be probed in a program or the kernel, and keeping probes under names. */
#ifndef SONDE_PROBE_H
#define SONDE_PROBE_H

#include <sonde/error.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each says what its words are. */
enum sonde_probe_action {
    SONDE_PROBE_ADD,       /* definitions, to keep for -e */
    SONDE_PROBE_LIST,      /* globs of kept names; none for all */
    SONDE_PROBE_DELETE,    /* globs of kept names */
    SONDE_PROBE_FUNCTIONS, /* globs of functions; none for all */
    SONDE_PROBE_LINES,     /* FUNC or SRC, perhaps with :FIRST, :FIRST-LAST or :FIRST+COUNT */
    SONDE_PROBE_VARIABLES, /* points */
    SONDE_PROBE_DEFINE,    /* definitions, to show what they resolve to */
};

/* Zero is the default of every member. Lists end with NULL. */
struct sonde_probe_options {
    size_t size; /* set to sizeof(struct sonde_probe_options) */
    enum sonde_probe_action action;
    const char *const *words;
    const char *const *probe_files; /* more definitions; "-" is stdin */
    const char *const *excludes;

    /* A path or the name of an installed file. Without it, a point with no OBJECT is the kernel's.
     */
    const char *object;
    const char *vmlinux;
    const char *release;
    const char *module;
    const char *source_path; /* folders to find source files in, with colons between them */

    bool no_inlines;
    bool no_demangle;
    bool unnamed; /* list the functions without a symbol too */
    bool force;   /* replace a kept probe of the same name */
    bool dry_run; /* keep and delete nothing */
    bool json;

    void (*warn)(void *warn_data, const char *text); /* optional */
    void *warn_data;
};

SONDE_API struct sonde_error *sonde_probe(const struct sonde_probe_options *options, FILE *to);

#ifdef __cplusplus
}
#endif

#endif
