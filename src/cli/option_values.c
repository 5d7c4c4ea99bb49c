#include "cli/options.h"

#include "base/clock.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

struct sonde_error *option_flag(void *member, const char *text)
{
    (void)text;
    *(bool *)member = true;
    return NULL;
}

struct sonde_error *option_ignored(void *member, const char *text)
{
    (void)member;
    (void)text;
    return NULL;
}

struct sonde_error *option_text(void *member, const char *text)
{
    *(const char **)member = text;
    return NULL;
}

struct sonde_error *option_list(void *member, const char *text)
{
    const char ***list = member;
    size_t count = 0;
    while (*list && (*list)[count])
        count++;
    *list = memory_resize(*list, count + 2, sizeof(char *));
    (*list)[count] = text;
    (*list)[count + 1] = NULL;
    return NULL;
}

struct sonde_error *option_comma_list(void *member, const char *text)
{
    for (const char *at = text;;) {
        const char *end = strchrnul(at, ',');
        if (end == at)
            return error_new("a name is missing in '%s'", text);
        TRY(option_list(member, text_copy_part(at, (size_t)(end - at))));
        if (!*end)
            return NULL;
        at = end + 1;
    }
}

struct sonde_error *option_number(void *member, const char *text)
{
    char *end = NULL;
    errno = 0;
    *(uint64_t *)member = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end)
        return error_new("'%s' is not a whole number", text);
    return errno ? error_new("%s is too large", text) : NULL;
}

struct sonde_error *option_positive(void *member, const char *text)
{
    TRY(option_number(member, text));
    return *(uint64_t *)member ? NULL : error_new("it must be at least 1");
}

static void append_id(pid_t **list, pid_t id)
{
    size_t count = 0;
    for (; *list && (*list)[count]; count++)
        if ((*list)[count] == id)
            return;
    *list = memory_resize(*list, count + 2, sizeof id);
    (*list)[count] = id;
    (*list)[count + 1] = 0;
}

/* Spaces separate too, for the sake of -p "$(pidof NAME)". */
struct sonde_error *option_ids(void *member, const char *text)
{
    for (const char *at = text;;) {
        char *end = NULL;
        long id = strtol(at, &end, 10);
        if (id <= 0 || id > INT32_MAX || (*end && !strchr(", \n", *end)))
            return error_new("'%s' is not a process or thread id, or a list such as 12,34", text);
        append_id(member, (pid_t)id);
        if (!*end)
            return NULL;
        at = end + 1;
    }
}

struct sonde_error *option_bytes(void *member, const char *text)
{
    if (!units_parse_bytes(text, member) || !*(uint64_t *)member)
        return error_new("'%s' is not a size such as 4096, 64K or 8M", text);
    return NULL;
}

static struct sonde_error *parse_time(void *member, const char *text, uint64_t bare_factor)
{
    if (!units_parse_time(text, bare_factor, member))
        return error_new("'%s' is not a time such as 250ns, 20us, 5ms or 1.5s", text);
    return NULL;
}

struct sonde_error *option_seconds(void *member, const char *text)
{
    return parse_time(member, text, NS_PER_SECOND);
}

struct sonde_error *option_milliseconds(void *member, const char *text)
{
    return parse_time(member, text, NS_PER_MS);
}

struct sonde_error *option_nanoseconds(void *member, const char *text)
{
    return parse_time(member, text, 1);
}
