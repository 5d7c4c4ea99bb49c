#include "output/script/library.h"

#include "base/nearest.h"

#include <string.h>

const char *script_library_find(const char *name)
{
    for (const struct library_script *each = script_library; each->name; each++) {
        size_t length = strlen(each->name);
        if (strncmp(name, each->name, length) == 0 &&
            (!name[length] || strcmp(name + length, ".bt") == 0))
            return each->text;
    }
    return NULL;
}

struct sonde_error *script_library_hint(struct sonde_error *error, const char *name)
{
    struct nearest nearest = {.wanted = name};
    for (const struct library_script *each = script_library; each->name; each++)
        nearest_offer(&nearest, each->name);
    if (strchr(name, '{'))
        return error_hint(error, "A script on the command line goes after -e.");
    return nearest.count
               ? nearest_hint(&nearest, error)
               : error_hint(error, "`sonde run -l` lists the scripts that come with sonde.");
}
