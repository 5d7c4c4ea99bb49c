/* Foreign text, made safe for a terminal and measured in its columns. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

#define ELLIPSIS "…"

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The size of the well-formed UTF-8 character at `text`, with its code; 0 if there is none. */
size_t utf8_decode(const char *text, size_t length, uint32_t *code);

/* Control characters, direction marks and bytes that are not UTF-8 become C escapes. */
void text_append_safe(struct buffer *out, const char *text);
void text_append_safe_part(struct buffer *out, const char *text, size_t length);

/* The same between quotes, with the quote and the backslash escaped too. */
void text_append_quoted(struct buffer *out, const char *text, size_t length, char quote);

/* Safe text of at most `width` columns, with an ellipsis for its middle if need be. */
void text_append_fitted(struct buffer *out, const char *text, size_t width);

/* The same, but it is the end that gives way. */
void text_append_clipped(struct buffer *out, const char *text, size_t width);

/* Safe text as a field of CSV: in quotes if it holds the separator or a quote. */
void text_append_field(struct buffer *out, const char *text, const char *separator);

/* As one word for a shell: in quotes if it needs them. */
void text_append_shell_word(struct buffer *out, const char *word);

/* The first ` .. ` that is outside quotes and brackets, as between a span's sides; or NULL. */
const char *text_find_dots(const char *at);

size_t text_width(const char *text);
/* How many printable ASCII characters it starts with. */
size_t text_plain_length(const char *text);

void text_append_repeated(struct buffer *out, char byte, size_t count);
void text_append_unsigned(struct buffer *out, uint64_t number);
void text_append_signed(struct buffer *out, int64_t number);
void text_append_wide(struct buffer *out, __int128_t number);
/* With 0x before it. */
void text_append_hex(struct buffer *out, uint64_t number);

/* The fewest digits that read back as the same number. */
void text_append_real(struct buffer *out, double number, bool is_float);

#endif
