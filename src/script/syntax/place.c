/* Messages that show a place in a script. */
#include "base/source_text.h"
#include "base/text.h"
#include "script/syntax/tree.h"

static const char *start_of_line(const struct script_tree *tree, const char *at)
{
    const char *newline = memrchr(tree->text, '\n', (size_t)(at - tree->text));
    return newline ? newline + 1 : tree->text;
}

char *script_place(const struct script_tree *tree, struct span span)
{
    const char *place = tree->text + strnlen(tree->text, span.start);
    size_t line = 1, column = 1;
    for (const char *at = tree->text; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + (((unsigned char)*at & 0xc0) != 0x80);
    }
    SCOPED_BUFFER path = {0};
    text_append_safe(&path, tree->path ? tree->path : "-e");
    return text_format("%s:%zu:%zu", buffer_string(&path), line, column);
}

struct sonde_error *script_error(const struct script_tree *tree, struct span span,
                                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);

    const char *at = tree->text + strnlen(tree->text, span.start);
    const char *line = start_of_line(tree, at);
    size_t start = (size_t)(at - line), length = strcspn(line, "\n");
    length -= length && line[length - 1] == '\r';

    SCOPED_FREE char *place = script_place(tree, span);
    SCOPED_BUFFER text = {0};
    text_append_safe(&text, message);
    text_append_underlined(&text, line, length, start, start + span.length);
    return error_new("%s: %s", place, buffer_string(&text));
}
