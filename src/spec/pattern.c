#include "spec/pattern.h"

#include "base/buffer.h"

#include <ctype.h>
#include <fnmatch.h>
#include <locale.h>
#include <sys/stat.h>

static bool has_wildcard(const char *text, size_t length)
{
    bool quoted = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"')
            quoted = !quoted;
        bool opens_class = text[i] == '[' && i + 2 < length && text[i + 1] != ']' &&
                           memchr(text + i, ']', length - i);
        /* As in Go's name for a method: sync.(*Mutex).Lock. */
        bool is_receiver = i >= 2 && strncmp(text + i - 2, ".(*", 3) == 0 && i + 1 < length &&
                           (isalpha((unsigned char)text[i + 1]) || text[i + 1] == '_');
        if (!quoted && ((text[i] == '*' && !is_receiver) || text[i] == '?' || opens_class))
            return true;
    }
    return false;
}

struct pattern pattern_parse(struct pool *pool, const char *text, size_t length)
{
    struct pattern pattern = {.is_glob = has_wildcard(text, length)};
    SCOPED_BUFFER plain = {0};
    bool quoted = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"') {
            quoted = !quoted;
            continue;
        }
        if (quoted && pattern.is_glob && strchr("*?[\\", text[i]))
            buffer_byte(&plain, '\\');
        buffer_byte(&plain, (uint8_t)text[i]);
    }
    pattern.text = pool_text(pool, buffer_string(&plain), plain.size);
    return pattern;
}

static bool is_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return !*text;
}

/* In another locale, fnmatch converts both to wide characters, which takes most of its time. */
static bool matches_bytewise(const char *glob, const char *name)
{
    static _Atomic locale_t plain;
    if (!plain)
        plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t own = uselocale(plain);
    bool matches = fnmatch(glob, name, 0) == 0;
    uselocale(own);
    return matches;
}

bool glob_matches(const char *glob, const char *name)
{
    if (!strchr("*?[\\", glob[0]) && glob[0] != name[0])
        return false;
    return is_ascii(name) ? matches_bytewise(glob, name) : fnmatch(glob, name, 0) == 0;
}

bool pattern_matches_everything(const struct pattern *pattern)
{
    return pattern->is_glob && strcmp(pattern->text, "*") == 0;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
    if (!pattern->is_glob)
        return strcmp(pattern->text, name) == 0;
    return pattern_matches_everything(pattern) || glob_matches(pattern->text, name);
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Whether a library's name may be cut here: before ".so", or before a part of its version. */
static bool is_version_boundary(const char *name, const char *at)
{
    const char *suffix = strstr(name, ".so");
    if (!suffix)
        return false;
    return at == suffix || ((*at == '.' || *at == '-') && isdigit((unsigned char)at[1]));
}

bool pattern_matches_object(const struct pattern *pattern, const char *path)
{
    if (pattern_matches(pattern, path) && (!pattern->is_glob || strchr(pattern->text, '/')))
        return true;
    if (strchr(pattern->text, '/'))
        return pattern->is_glob ? pattern_matches_source(pattern, path)
                                : is_same_file(pattern->text, path);
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (pattern_matches(pattern, name))
        return true;
    for (const char *at = name; *at; at++) {
        if (!is_version_boundary(name, at))
            continue;
        SCOPED_FREE char *stem = text_copy_part(name, (size_t)(at - name));
        if (pattern_matches(pattern, stem))
            return true;
    }
    return false;
}

bool pattern_matches_source(const struct pattern *pattern, const char *path)
{
    struct pattern relative = *pattern;
    while (strncmp(relative.text, "./", 2) == 0 || strncmp(relative.text, "../", 3) == 0)
        relative.text = strchr(relative.text, '/') + 1;
    if (!strchr(relative.text, '/')) {
        const char *slash = strrchr(path, '/');
        return pattern_matches(&relative, slash ? slash + 1 : path);
    }
    /* A build may have recorded less of the path than the user gives. */
    size_t length = strlen(relative.text);
    size_t known = strlen(path);
    if (path[0] != '/' && known < length && relative.text[length - known - 1] == '/' &&
        strcmp(relative.text + length - known, path) == 0)
        return true;
    for (const char *tail = path; tail;) {
        if (pattern_matches(&relative, tail))
            return true;
        tail = strchr(tail, '/');
        if (tail)
            tail++;
    }
    return false;
}

bool has_source_suffix(const char *text, size_t length)
{
    static const char *const suffixes[] = {
        ".c",   ".h",   ".cc",    ".cpp", ".cxx", ".c++", ".C",   ".hh",  ".hpp",
        ".hxx", ".h++", ".inc",   ".inl", ".ipp", ".tcc", ".def", ".rs",  ".go",
        ".s",   ".S",   ".asm",   ".m",   ".mm",  ".zig", ".f",   ".f90", ".d",
        ".y",   ".l",   ".swift", ".adb", ".ads", ".pas", ".ml",  ".F90", ".f95",
    };
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        if (length > size && memcmp(text + length - size, suffixes[i], size) == 0)
            return true;
    }
    return false;
}
