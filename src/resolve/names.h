/* How the name of a function in a definition is compared with symbols. */
#ifndef RESOLVE_NAMES_H
#define RESOLVE_NAMES_H

#include "base/buffer.h"
#include "object/object.h"
#include "spec/pattern.h"

struct name_matcher {
    struct pattern pattern;
    /* An identifier that every matching symbol contains, even a mangled one; perhaps empty. */
    char *identifier;
    struct buffer stem, demangled, simple;
};

void name_matcher_start(struct name_matcher *matcher, const struct pattern *pattern);
void name_matcher_free(struct name_matcher *matcher);

#define SCOPED_NAME_MATCHER SCOPED(name_matcher_free) struct name_matcher

/*
 * Mangled or demangled, and also without template arguments, ABI tags and anonymous namespaces.
 * A clone matches the name of the function that it stands in for.
 */
bool name_matches(struct name_matcher *matcher, const char *symbol);

/* How long a symbol is without the suffixes of a clone: 1 for f.isra.0, but not for f.part.0. */
size_t name_length_without_clone(const char *symbol);
bool name_is_cold_part(const char *symbol);

#endif
