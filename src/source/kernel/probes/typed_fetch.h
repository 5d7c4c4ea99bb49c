/* Fields as the kernel's typed fetch arguments, which any tool can then read. */
#ifndef SOURCE_KERNEL_PROBES_TYPED_FETCH_H
#define SOURCE_KERNEL_PROBES_TYPED_FETCH_H

#include "source/kernel/probes/fetch.h"

/* Appends NAME=FETCH:TYPE for each field. The error names one that cannot be said in this way. */
struct sonde_error *typed_fetch_arguments(const struct fetch_place *where,
                                          const struct resolved_point *point,
                                          const struct resolved_site *site, struct buffer *out);

/* The kernel's names are C's: file->f_pos becomes file_f_pos, and $retval becomes retval. */
void append_identifier(struct buffer *out, const char *text);

#endif
