#include "base/demangle.h"

#include <libiberty/demangle.h>

static void append_part(const char *text, size_t length, void *buffer)
{
    buffer_append(buffer, text, length);
}

const char *demangle(const char *symbol, struct buffer *scratch)
{
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
        return symbol;
    /* Rust's older names are valid C++ names too, so Rust is asked first. */
    scratch->size = 0;
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append_part, scratch))
        return buffer_string(scratch);
    scratch->size = 0;
    if (cplus_demangle_v3_callback(symbol, DMGL_ANSI, append_part, scratch))
        return buffer_string(scratch);
    return symbol;
}

size_t mangled_parameter_count(const char *symbol)
{
    SCOPED_BUFFER scratch = {0};
    if (!cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_RET_DROP, append_part, &scratch))
        return 0;
    const char *name = buffer_string(&scratch);
    const char *end = strrchr(name, ')');
    if (!end || end[-1] == '(')
        return 0;
    size_t count = end[-1] != '.';
    int depth = 1;
    for (const char *at = end; depth && at-- > name;) {
        depth += (*at == ')' || *at == '>') - (*at == '(' || *at == '<');
        count += depth == 1 && *at == ',';
    }
    return count;
}

bool symbol_is_coroutine_part(const char *symbol)
{
    static const char *const suffixes[] = {".actor", ".resume", ".destroy", ".cleanup"};
    for (size_t i = 0; strncmp(symbol, "_Z", 2) == 0 && i < COUNT_OF(suffixes); i++)
        if (strstr(symbol, suffixes[i]))
            return true;
    return false;
}

bool symbol_is_thunk(const char *symbol)
{
    return strncmp(symbol, "_ZT", 3) == 0 && symbol[3] && strchr("hvc", symbol[3]);
}
