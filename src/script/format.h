/* The format of a script's printf, system and cat. */
#ifndef SCRIPT_FORMAT_H
#define SCRIPT_FORMAT_H

#include "base/buffer.h"
#include "script/shown.h"

/* What a conversion takes. */
enum conversion_kind {
    CONVERSION_INTEGER, /* %d %i %u %x %X %o %c %p */
    CONVERSION_REAL,    /* %f %e %g %a and their capitals; an integer is converted */
    CONVERSION_TEXT,    /* %s: anything but a number */
    CONVERSION_BUFFER,  /* %r %rx %rh */
};

#define FORMAT_MAX_WIDTH 4096 /* and the largest precision */

typedef VECTOR(enum conversion_kind) conversion_list;

/*
 * Appends the kind of each conversion. Gives NULL, or what is wrong, for the caller to free.
 * As in bpftrace, a percent sign that starts no conversion is plain text: "100% done", "%n".
 */
char *format_check(const char *format, conversion_list *out);

/*
 * For a format that has passed, with one value for each conversion. With `is_for_terminal`, the
 * control characters in the values, but for tabs and newlines, become escapes.
 */
void format_apply(struct buffer *out, const char *format, const struct shown *values,
                  bool is_for_terminal);

/* A value as print() and %s give it. */
void shown_append_text(struct buffer *out, const struct shown *value, bool is_for_terminal);

#endif
