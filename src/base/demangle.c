#include "base/demangle.h"

#include "base/text.h"

#include <ctype.h>
#include <libiberty/demangle.h>

#define LONGEST_ARGUMENT_LIST 40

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

static bool follows(const char *start, const char *at, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(at - start) >= length && memcmp(at - length, word, length) == 0;
}

/* Whether the `<` or `>` at `at` is a bracket, rather than part of an operator or of `->`. */
static bool is_bracket(const char *start, const char *at)
{
    static const char *const operators[] = {"operator", "operator<", "operator>",
                                            "operator<=", "-"};
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (follows(start, at, operators[i]))
            return false;
    return true;
}

/* Past the end of the list of template arguments that opens at `at`; NULL if none does. */
static const char *end_of_list(const char *start, const char *at)
{
    if (*at != '<' || at == start || !(isalnum((uint8_t)at[-1]) || strchr("_:]", at[-1])) ||
        !is_bracket(start, at))
        return NULL;
    for (size_t depth = 0; *at && *at != '\n'; at++) {
        if ((*at != '<' && *at != '>') || !is_bracket(start, at))
            continue;
        depth += *at == '<' ? 1 : -1;
        if (!depth)
            return at + 1;
    }
    return NULL;
}

/* Appends a list with an ellipsis for each list within it. */
static void append_outer_list(struct buffer *out, const char *list, const char *end)
{
    for (const char *at = list; at < end;) {
        const char *inner = end_of_list(list, at);
        if (inner)
            buffer_text(out, "<" ELLIPSIS ">");
        else
            buffer_byte(out, (uint8_t)*at);
        at = inner ? inner : at + 1;
    }
}

void shorten_templates(struct buffer *text, size_t start)
{
    if (!strchr(buffer_string(text) + start, '<'))
        return;
    SCOPED_FREE char *whole = text_copy(buffer_string(text) + start);
    text->size = start;
    for (const char *at = whole; *at;) {
        const char *end = end_of_list(whole, at);
        if (!end || end - at <= LONGEST_ARGUMENT_LIST) {
            buffer_byte(text, (uint8_t)*at++);
            continue;
        }
        size_t before = text->size;
        append_outer_list(text, at, end);
        if (text->size - before > LONGEST_ARGUMENT_LIST) {
            text->size = before;
            buffer_text(text, "<" ELLIPSIS ">");
        }
        at = end;
    }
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
