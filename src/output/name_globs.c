#include "output/name_globs.h"

#include "base/demangle.h"
#include "base/text.h"

#include <fnmatch.h>

bool printed_name_matches(const char *glob, const char *name)
{
    if (!name || !strstr(glob, ELLIPSIS))
        return name && (strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0);
    SCOPED_BUFFER shortened = {0};
    buffer_text(&shortened, name);
    shorten_templates(&shortened, 0);
    return strcmp(glob, buffer_string(&shortened)) == 0;
}
