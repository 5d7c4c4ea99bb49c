/*
 * Rules units out by searching their bytes, which is many times faster than reading them. A kernel
 * has thousands of units, and a name is in a few. A unit that passes may still lack the name.
 */
#ifndef OBJECT_DWARF_SIEVE_H
#define OBJECT_DWARF_SIEVE_H

#include "object/dwarf/debug_info.h"

enum sieve_kind {
    SIEVE_ENTRIES, /* for an entry with the name */
    SIEVE_FILES,   /* for a line table with a file whose path ends in the name */
};

struct sieve {
    enum sieve_kind kind;
    const char *name; /* NULL lets every unit pass */
    struct cursor section;
    VECTOR(uint32_t) offsets; /* of the strings that may be the name */
};

struct sieve sieve_for(struct debug_info *info, enum sieve_kind kind, const char *name);
bool sieve_passes(const struct sieve *sieve, struct unit *unit);
void sieve_free(struct sieve *sieve);

#define SCOPED_SIEVE SCOPED(sieve_free) struct sieve

#endif
