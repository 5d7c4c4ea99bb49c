/* The names that V8 writes into perf maps and jitdump files, such as "JS:*parse /app/a.js:12:3". */
#include "languages/v8/names.h"

#include "stream/languages.h"

#include <ctype.h>

/* Takes ":NUMBER" off the end. Returns the number, or 0 if there is none. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':'), *end;
    if (!colon || !isdigit((unsigned char)colon[1]))
        return 0;
    unsigned long number = strtoul(colon + 1, &end, 10);
    if (*end)
        return 0;
    *colon = 0;
    return (uint32_t)number;
}

/* Both a function's name ("get size") and its file's may have spaces. */
static char *find_file(char *text)
{
    static const char *const starts[] = {" /", " file:", " node:"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strstr(text, starts[i]))
            return strstr(text, starts[i]);
    return strrchr(text, ' ');
}

bool v8_read_name(struct catalog *catalog, const char *name, struct jit_function *out)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    const char *rest = NULL;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncmp(name, kinds[i], strlen(kinds[i])) == 0)
            rest = name + strlen(kinds[i]);
    if (!rest)
        return false;
    /* A mark says which of the compilers made the code. */
    SCOPED_FREE char *text = text_copy(rest + strspn(rest, "*~^+'"));
    char *file = find_file(text);
    *out = (struct jit_function){.language = LANGUAGE_JAVASCRIPT};
    if (file) {
        *file++ = 0;
        uint32_t last = cut_number(file), before = cut_number(file);
        out->line = before ? before : last;
        if (strncmp(file, "file://", strlen("file://")) == 0)
            file += strlen("file://");
        out->file = *file ? catalog_string(catalog, file) : NULL;
    }
    /* Functions without a name are told apart by where they start. */
    SCOPED_FREE char *nameless = text_format("(anonymous:%u)", out->line);
    out->symbol = catalog_string(catalog, *text ? text : nameless);
    return true;
}
