/* A script's values as text, for those who need more choices than shown_append_text has. */
#ifndef SCRIPT_SHOWN_TEXT_H
#define SCRIPT_SHOWN_TEXT_H

#include "base/buffer.h"
#include "script/shown.h"

struct shown_style {
    bool is_for_terminal; /* as for format_apply */
    bool is_key;          /* in a map's key, pointers are hex, and stacks and structs are tighter */
    uint64_t divisor;     /* of every number in the value, or 0 */
};

void shown_append_styled(struct buffer *out, const struct shown *value, struct shown_style style);

/* Whether it is an integer, a pointer or a real. */
bool shown_is_number(const struct shown *value);

/* A number divided by one that is not 0. Integers are rounded towards zero. */
struct shown shown_divided(const struct shown *value, uint64_t divisor);

/* A byte as two hexadecimal digits, after `prefix`. */
void shown_append_byte(struct buffer *out, const char *prefix, char byte);

#endif
