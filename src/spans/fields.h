/* Taking the payloads of events apart, and finding things by the value of a key. */
#ifndef SPANS_FIELDS_H
#define SPANS_FIELDS_H

#include "spans/chain.h"
#include "stream/catalog.h"
#include "stream/value.h"

/* In place of the index of a field that an event lacks. */
#define NO_FIELD UINT32_MAX

typedef VECTOR(const char *) name_vector;
typedef VECTOR(uint32_t) index_vector;

/* The encoded value of each field of one payload, which they borrow. */
typedef VECTOR(struct cursor) field_values;

/* Finds the first `count` values. Returns what follows them. */
struct cursor fields_split(field_values *values, const uint8_t *payload, size_t size, size_t count);

/* Empty, which reads as absent, for NO_FIELD or a field that was left out. */
static inline struct cursor fields_at(const field_values *values, uint32_t index)
{
    return index < values->count ? values->items[index] : cursor_over(NULL, 0);
}

void fields_append(struct buffer *payload, struct cursor value);

/* The index of exactly this name, or NO_FIELD. */
uint32_t names_find(const char *const *names, size_t count, const char *name);

/* The thread of a context, or its fiber or goroutine: what has a "latest" span. */
static inline uint64_t context_owner(const struct context *context)
{
    uint32_t fiber = context_fiber(context);
    return (uint64_t)(uint32_t)context->pid << 32 |
           (fiber ? 1U << 31 | fiber : (uint32_t)context->tid);
}

/* The value of a field `key` in one process. */
struct key {
    struct link link;
    uint64_t number; /* the value if it is an integer, and else a hash of `bytes` */
    int32_t pid;
    struct buffer bytes; /* the encoded value, unless it is an integer */
};

/* False if the value is absent or unavailable. */
bool key_read(struct key *key, int32_t pid, struct cursor value);

/* Whether a key is how a function says that it failed, -1 or a null pointer; or a system call. */
bool key_is_failure(struct cursor value, bool is_of_system_call);

/* Makes `key` a copy of `model`, and adds it. */
void keys_add(struct map *keys, struct key *key, const struct key *model);

/* The latest that was added and is the same as `wanted`, or NULL. */
struct key *keys_find(const struct map *keys, const struct key *wanted);

#endif
