#include "spec/event_names.h"

#include "base/memory.h"

#include <string.h>

/* The slash of mem:0x1000/8 opens nothing. */
static bool is_breakpoint(const char *name)
{
    return strncmp(name, "mem:", strlen("mem:")) == 0;
}

char *event_names_next(const char **rest)
{
    const char *start = *rest + strspn(*rest, " "), *end = start;
    if (*start == '{')
        end = strchrnul(start, '}');
    for (bool in_terms = false; *end && (in_terms || *end != ','); end++)
        in_terms ^= *end == '/' && !is_breakpoint(start);
    *rest = *end ? end + 1 : NULL;
    while (end > start && end[-1] == ' ')
        end--;
    return text_copy_part(start, (size_t)(end - start));
}
