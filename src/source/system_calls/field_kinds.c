#include "source/system_calls/field_kinds.h"

#include "source/system_calls/calls.h"
#include "stream/system_calls.h"

#include <pthread.h>

#define BIT(kind) (1U << (kind))

static struct call_kinds all_kinds;

static void read_all_kinds(void)
{
    call_kinds_read(&all_kinds);
}

/* What follows an index at the start of a path; NULL if it starts otherwise. */
static const char *after_index(const char *path)
{
    return *path == '[' ? path + 1 + strcspn(path + 1, ".[") : NULL;
}

/* These give a bit for each enum value_kind that can be at the end of the path. */
static unsigned kinds_in(const struct form *form, const char *path);

static unsigned kinds_in_members(const struct form *form, const char *path)
{
    if (!form->members->name)
        return kinds_in(form->members->form, after_index(path));
    const size_t length = *path == '.' ? strcspn(path + 1, ".[") : 0;
    for (size_t i = 0; length && i < form->member_count; i++) {
        const char *name = form->members[i].name;
        if (strlen(name) == length && strncmp(name, path + 1, length) == 0)
            return kinds_in(form->members[i].form, path + 1 + length);
    }
    return 0;
}

static unsigned kinds_of_whole(enum form_kind kind)
{
    switch (kind) {
    case FORM_SIGNED:
    case FORM_DESCRIPTOR:
        return BIT(VALUE_SIGNED);
    case FORM_UNSIGNED:
    case FORM_LIMIT:
        return BIT(VALUE_UNSIGNED);
    case FORM_HEX:
        return BIT(VALUE_HEX);
    case FORM_TEXT:
    case FORM_BYTES:
    case FORM_ADDRESS:
        return BIT(VALUE_STRING);
    default:
        return BIT(VALUE_NAME);
    }
}

static unsigned kinds_in(const struct form *form, const char *path)
{
    unsigned kinds = 0;
    if (!path)
        return 0;
    if (form->kind >= FORM_CREATION_MODE) {
        for (size_t i = 0; i < form->member_count; i++)
            kinds |= kinds_in(form->members[i].form, path);
        return kinds;
    }
    if (form->kind == FORM_STRUCT)
        return kinds_in_members(form, path);
    if (form->kind == FORM_MESSAGE)
        return strcmp(path, ".msg_name") == 0 || strcmp(path, ".msg_iov") == 0 ? BIT(VALUE_STRING)
                                                                               : 0;
    if (form->kind == FORM_TEXTS || form->kind == FORM_SET) {
        const char *rest = after_index(path);
        return !rest || *rest ? 0 : BIT(form->kind == FORM_SET ? VALUE_UNSIGNED : VALUE_STRING);
    }
    return *path ? 0 : kinds_of_whole(form->kind);
}

static unsigned kinds_in_parameter(const struct parameter *parameter, const char *name,
                                   const char *path)
{
    const size_t length = strlen(parameter->name);
    const bool is_descriptor = parameter->form->kind == FORM_DESCRIPTOR;
    if (strncmp(name, parameter->name, length) != 0)
        return 0;
    if (is_descriptor && !*path && strcmp(name + length, DESCRIPTOR_PATH_SUFFIX) == 0)
        return BIT(VALUE_STRING);
    if (name[length])
        return 0;
    if (is_descriptor && !*path && strstr(name, "dirfd")) /* most often AT_FDCWD */
        return BIT(VALUE_NAME);
    return kinds_in(parameter->form, parameter_is_array(parameter) ? after_index(path) : path);
}

enum value_kind system_call_field_kind(const char *name, const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_all_kinds);
    if (!*path && strcmp(name, "error") == 0)
        return VALUE_NAME;
    if (!*path && strcmp(name, "ret") == 0)
        return VALUE_SIGNED;
    unsigned kinds = 0;
    for (const struct call_kind *kind = all_kinds.all; kind < all_kinds.all + CALL_NUMBERS; kind++)
        for (size_t i = 0; i < kind->parameter_count; i++)
            kinds |= kinds_in_parameter(&kind->parameters[i], name, path);
    if (!kinds)
        return VALUE_ABSENT;
    if (__builtin_popcount(kinds) == 1)
        return (enum value_kind)__builtin_ctz(kinds);
    return kinds & (BIT(VALUE_STRING) | BIT(VALUE_NAME)) ? VALUE_NAME : VALUE_SIGNED;
}
