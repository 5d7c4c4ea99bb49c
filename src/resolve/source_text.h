/* The text of a source file, where this machine has it. */
#ifndef RESOLVE_SOURCE_TEXT_H
#define RESOLVE_SOURCE_TEXT_H

#include "base/buffer.h"

#define SOURCE_PATH_VARIABLE "SONDE_SOURCE_PATH"

struct source_text {
    struct buffer bytes;
    VECTOR(const char *) lines; /* the first is line 1 */
};

/*
 * Tries the path, and then ever shorter ends of it under each of `folders` (which has colons
 * between them, and may be NULL), those of SONDE_SOURCE_PATH, and the current one.
 */
bool source_text_read(struct source_text *text, const char *path, const char *folders);
void source_text_free(struct source_text *text);

#define SCOPED_SOURCE_TEXT SCOPED(source_text_free) struct source_text

/* NULL past the end. */
static inline const char *source_text_line(const struct source_text *text, uint32_t line)
{
    return line && line <= text->lines.count ? text->lines.items[line - 1] : NULL;
}

/* White space does not count. The line must contain the pattern, or match it as a glob. */
bool source_line_matches(const char *pattern, size_t length, const char *line);

#endif
