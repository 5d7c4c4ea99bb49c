#include "resolve/names.h"

#include "base/demangle.h"

#include <ctype.h>

static bool is_identifier_part(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The > that closes the <Type> at the start of a name. NULL for <Type as Trait>, or without one. */
static const char *end_of_own_type(const char *name)
{
    int depth = 0;
    for (const char *at = name; name[0] == '<' && *at; at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (!depth)
            return at;
        if (depth == 1 && strncmp(at, " as ", 4) == 0)
            break;
    }
    return NULL;
}

/* Appends a name without what people leave out of it. */
static void simplify(const char *name, struct buffer *out)
{
    static const char anonymous[] = "(anonymous namespace)::";
    int depth = 0;
    /* Rust's newer names have <Type>::method, f::<T> and {closure#0}; they become the older ones.
     */
    const char *type_end = end_of_own_type(name);
    for (const char *at = name + (type_end != NULL); *at; at++) {
        if (at == type_end || (depth && strncmp(at, "->", 2) == 0 && at++))
            continue;
        if (!depth && strncmp(at, "::<", 3) == 0) {
            at++;
        } else if (!depth && strncmp(at, "{closure#", 9) == 0 && strchr(at, '}')) {
            buffer_text(out, "{{closure}}");
            at = strchr(at, '}');
        } else if (!depth && strncmp(at, "operator", 8) == 0 && !is_identifier_part(at[8])) {
            size_t length = 8 + strspn(at + 8, "<>=-");
            buffer_append(out, at, length);
            at += length - 1;
        } else if (strncmp(at, anonymous, sizeof anonymous - 1) == 0) {
            at += sizeof anonymous - 2;
        } else if ((*at == '<' && at > name) || strncmp(at, "[abi:", 5) == 0 ||
                   (depth && *at == '[')) {
            depth++;
        } else if (depth) {
            depth -= *at == '>' || *at == ']';
        } else {
            buffer_byte(out, (uint8_t)*at);
        }
    }
}

/* Names in std and of operators are abbreviated in mangled symbols, so they promise nothing. */
static char *required_identifier(const struct pattern *pattern)
{
    if (pattern->is_glob || strstr(pattern->text, "operator") || strstr(pattern->text, "std::") ||
        strchr(pattern->text, '{'))
        return text_copy("");
    SCOPED_BUFFER simple = {0};
    simplify(pattern->text, &simple);
    const char *text = buffer_string(&simple);
    size_t start = simple.size;
    while (start && is_identifier_part(text[start - 1]))
        start--;
    return text_copy(text + start);
}

void name_matcher_start(struct name_matcher *matcher, const struct pattern *pattern)
{
    *matcher = (struct name_matcher){*pattern, .identifier = required_identifier(pattern)};
}

void name_matcher_free(struct name_matcher *matcher)
{
    free(matcher->identifier);
    buffer_free(&matcher->stem);
    buffer_free(&matcher->demangled);
    buffer_free(&matcher->simple);
}

size_t name_length_without_clone(const char *symbol)
{
    static const char *const suffixes[] = {".isra.", ".constprop.", ".lto_priv.",
                                           ".llvm.", ".__uniq.",    ".specialized."};
    size_t length = strlen(symbol);
    if (!strchr(symbol, '.') || strstr(symbol, ".part.") || name_is_cold_part(symbol))
        return length;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(symbol, suffixes[i]);
        if (suffix)
            length = MIN(length, (size_t)(suffix - symbol));
    }
    return length;
}

bool name_is_cold_part(const char *symbol)
{
    const char *suffix = strstr(symbol, ".cold");
    return suffix && (!suffix[5] || suffix[5] == '.');
}

bool name_matches(struct name_matcher *matcher, const char *symbol)
{
    const struct pattern *pattern = &matcher->pattern;
    if ((matcher->identifier[0] && !strstr(symbol, matcher->identifier)) ||
        name_is_cold_part(symbol))
        return false;
    if (pattern_matches(pattern, symbol))
        return true;
    /* Demangling would drop the suffix, and a part is not called once for each call. */
    if (!pattern->is_glob && strstr(symbol, ".part."))
        return false;

    matcher->stem.size = 0;
    buffer_append(&matcher->stem, symbol, name_length_without_clone(symbol));
    const char *stem = buffer_string(&matcher->stem);
    if (symbol[matcher->stem.size] && pattern_matches(pattern, stem))
        return true;
    const char *name = demangle(stem, &matcher->demangled);
    if (name != stem && pattern_matches(pattern, name))
        return true;
    if (!strpbrk(name, "<[({"))
        return false;
    matcher->simple.size = 0;
    simplify(name, &matcher->simple);
    return pattern_matches(pattern, buffer_string(&matcher->simple));
}
