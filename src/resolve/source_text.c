#include "resolve/source_text.h"

#include "spec/pattern.h"

#include <ctype.h>
#include <sys/stat.h>

static bool try_file(struct source_text *text, const char *path)
{
    struct stat status;
    text->bytes.size = 0;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           buffer_read_file(&text->bytes, path);
}

static bool find_file(struct source_text *text, const char *path, const char *folders)
{
    if (try_file(text, path))
        return true;
    const char *more = getenv(SOURCE_PATH_VARIABLE);
    SCOPED_FREE char *all = text_format("%s:%s:.", folders ? folders : "", more ? more : "");
    char *rest;
    for (char *folder = strtok_r(all, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest)) {
        for (const char *end = path; end; end = strchr(end + 1, '/')) {
            SCOPED_FREE char *candidate = text_format("%s/%s", folder, end);
            if (try_file(text, candidate))
                return true;
        }
    }
    return false;
}

bool source_text_read(struct source_text *text, const char *path, const char *folders)
{
    text->lines.count = 0;
    if (!path[0] || !find_file(text, path, folders))
        return false;
    char *at = buffer_string(&text->bytes);
    for (char *end = at + text->bytes.size; at < end;) {
        char *stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        *stop = 0;
        if (stop > at && stop[-1] == '\r')
            stop[-1] = 0;
        VECTOR_PUSH(&text->lines, at);
        at = stop + 1;
    }
    return true;
}

void source_text_free(struct source_text *text)
{
    buffer_free(&text->bytes);
    VECTOR_FREE(&text->lines);
}

static const char *squeeze(const char *text, size_t length, const char *escaped, struct buffer *out)
{
    for (size_t i = 0; i < length; i++) {
        if (isspace((unsigned char)text[i]) || text[i] == '"')
            continue;
        if (strchr(escaped, text[i]))
            buffer_byte(out, '\\');
        buffer_byte(out, (uint8_t)text[i]);
    }
    return buffer_string(out);
}

bool source_line_matches(const char *pattern, size_t length, const char *line)
{
    SCOPED_BUFFER plain = {0};
    SCOPED_BUFFER without_classes = {0};
    SCOPED_BUFFER text = {0};
    const char *wanted = squeeze(pattern, length, "", &plain);
    line = squeeze(line, strlen(line), "", &text);
    /* In code, brackets are more often a subscript than a class of characters. */
    return strstr(line, wanted) || glob_matches(wanted, line) ||
           glob_matches(squeeze(pattern, length, "[", &without_classes), line);
}
