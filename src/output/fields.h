/* The values of stream/value.h, as JSON and as text that is safe for a terminal. */
#ifndef OUTPUT_FIELDS_H
#define OUTPUT_FIELDS_H

#include "stream/catalog.h"
#include "stream/value.h"

/* Each takes the next value, with its members, from `payload`. */
void value_as_json(struct buffer *out, const char *key, struct cursor *payload);
void value_as_text(struct buffer *out, struct cursor *payload);

/* An object of an event's fields, without the absent ones. */
void fields_as_json(struct buffer *out, const char *key, const struct event_type *type,
                    struct cursor payload);

/* name=value for each field that is not absent, with `separator` between them. */
void fields_as_text(struct buffer *out, const struct event_type *type, struct cursor payload,
                    const char *separator);

#endif
