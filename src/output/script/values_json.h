/* A script's values in JSON, with bpftrace's spacing. */
#ifndef OUTPUT_SCRIPT_VALUES_JSON_H
#define OUTPUT_SCRIPT_VALUES_JSON_H

#include "base/buffer.h"
#include "script/shown.h"

/* Starts a line, up to where its data goes. json_close_line ends it. */
void script_json_open_line(struct buffer *out, const char *type);

void script_json_string(struct buffer *out, const char *text, size_t length);

/* Every number in the value is divided by `divisor`, unless that is 0. */
void script_json_value(struct buffer *out, const struct shown *value, uint64_t divisor);

#endif
