#include "spans/fields.h"

#include "base/kernel_names.h"

struct cursor fields_split(field_values *values, const uint8_t *payload, size_t size, size_t count)
{
    struct cursor rest = cursor_over(payload, size);
    for (values->count = 0; values->count < count && cursor_left(&rest);) {
        const uint8_t *start = rest.at;
        value_skip(&rest);
        if (rest.failed)
            return cursor_over(NULL, 0);
        VECTOR_PUSH(values, cursor_over(start, (size_t)(rest.at - start)));
    }
    return rest;
}

void fields_append(struct buffer *payload, struct cursor value)
{
    if (cursor_left(&value))
        buffer_append(payload, value.at, cursor_left(&value));
    else
        buffer_byte(payload, VALUE_ABSENT);
}

uint32_t names_find(const char *const *names, size_t count, const char *name)
{
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return NO_FIELD;
}

static bool is_integer(enum value_kind kind)
{
    return (kind >= VALUE_NULL && kind <= VALUE_CHAR) || kind == VALUE_NAME;
}

/*
 * A negative int has its sign in the upper 32 bits where debug information gives its type, and
 * usually zeros there where it is read from a bare register. Both must be one key.
 */
static uint64_t without_sign_extension(uint64_t number)
{
    return (int64_t)number == (int32_t)number ? (uint32_t)number : number;
}

bool key_read(struct key *key, int32_t pid, struct cursor value)
{
    struct cursor whole = value;
    struct value first = value_read(&value);
    key->bytes.size = 0;
    key->pid = pid;
    if (is_integer(first.kind)) {
        key->number = without_sign_extension(first.number);
    } else {
        fields_append(&key->bytes, whole);
        key->number = hash_bytes(key->bytes.data, key->bytes.size);
    }
    return first.kind != VALUE_ABSENT && first.kind != VALUE_UNAVAILABLE;
}

bool key_is_failure(struct cursor value, bool is_of_system_call)
{
    struct value result = value_read(&value);
    if (!is_integer(result.kind))
        return false;
    if (!is_of_system_call && !result.number)
        return result.kind == VALUE_HEX || result.kind == VALUE_NULL;
    return is_of_system_call ? result.number >= -(uint64_t)LARGEST_ERRNO
                             : without_sign_extension(result.number) == UINT32_MAX;
}

static uint64_t hash_of(const struct key *key)
{
    return key->number ^ hash_number((uint32_t)key->pid);
}

void keys_add(struct map *keys, struct key *key, const struct key *model)
{
    key->number = model->number;
    key->pid = model->pid;
    key->bytes.size = 0;
    buffer_append(&key->bytes, model->bytes.data, model->bytes.size);
    chain_add(keys, hash_of(key), &key->link);
}

struct key *keys_find(const struct map *keys, const struct key *wanted)
{
    for (struct link *at = chain_newest(keys, hash_of(wanted)); at; at = chain_older(keys, at)) {
        struct key *key = CONTAINER_OF(at, struct key, link);
        if (key->number == wanted->number && key->pid == wanted->pid &&
            key->bytes.size == wanted->bytes.size &&
            (!key->bytes.size || memcmp(key->bytes.data, wanted->bytes.data, key->bytes.size) == 0))
            return key;
    }
    return NULL;
}
