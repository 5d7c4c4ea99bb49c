/* Names of functions, source files and objects, as a definition gives them. */
#ifndef SPEC_PATTERN_H
#define SPEC_PATTERN_H

#include "base/pool.h"

/* A part of a definition's text, for showing where a mistake is. */
struct span {
    uint32_t start;
    uint32_t length;
};

struct pattern {
    const char *text; /* NULL if absent; for a glob, in the syntax of fnmatch */
    bool is_glob;
    struct span span;
};

/* What stands between double quotes is literal. */
struct pattern pattern_parse(struct pool *pool, const char *text, size_t length);

bool glob_matches(const char *glob, const char *name);
bool pattern_matches(const struct pattern *pattern, const char *name);
bool pattern_matches_everything(const struct pattern *pattern);

/* By path if it has a slash, else by file name: `libc` matches libc.so.6 and libc-2.17.so. */
bool pattern_matches_object(const struct pattern *pattern, const char *path);

/* By any number of whole trailing components: `b/c.c` matches /a/b/c.c. */
bool pattern_matches_source(const struct pattern *pattern, const char *path);

/* Whether the text ends as the name of a source file does. */
bool has_source_suffix(const char *text, size_t length);

#endif
