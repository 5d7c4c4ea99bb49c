/* The name of a row in a report's JSON. It has nothing in it that differs between two builds. */
#ifndef OUTPUT_COMPARE_SAVED_NAMES_H
#define OUTPUT_COMPARE_SAVED_NAMES_H

#include "base/buffer.h"

#include <json-c/json_object.h>

/* Appends the name of the line's point or stack; nothing if it has none. */
void append_saved_name(struct buffer *out, struct json_object *line);

/* Appends ` field=value` for each field that the row is grouped by. */
void append_saved_key(struct buffer *out, struct json_object *line);

/* Appends the keys that say which row it is, as the members of an object. */
void saved_identity_as_json(struct buffer *out, struct json_object *line);

#endif
