/* What the parsers of probes and of scripts share about text that a person typed. */
#ifndef BASE_SOURCE_TEXT_H
#define BASE_SOURCE_TEXT_H

#include "base/buffer.h"

/* The value of a hexadecimal digit; 16 for any other character. */
unsigned digit_value(char c);

/* Decodes the C escape whose backslash is just before `text`. Returns its length; 0 if unknown. */
size_t escape_decode(const char *text, size_t length, uint8_t *out);

/*
 * For a character that pages, word processors and terminals put into text that is copied from
 * them, what it is and what to do: "a curly quote; type a straight one". NULL for any other.
 */
const char *name_of_stray(uint32_t code);

/*
 * Appends two indented lines, each after a newline: `line`, made safe for a terminal, and marks
 * under its bytes from `start` to `end`. Of a long line, only what is near them is shown.
 */
void text_append_underlined(struct buffer *out, const char *line, size_t length, size_t start,
                            size_t end);

#endif
