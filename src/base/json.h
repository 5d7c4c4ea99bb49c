/*
 * Writes JSON into a buffer. `key` is NULL in an array and at the top. Commas follow from the last
 * byte in the buffer, so empty it only after a newline, or keep that byte.
 */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/buffer.h"

/* The comma and the key before a value that the caller appends. */
void json_key(struct buffer *out, const char *key);

/* For strings in several parts: the inside of one. Bytes that are not UTF-8 become \udcXX. */
void json_escape(struct buffer *out, const char *text, size_t length);

void json_open_object(struct buffer *out, const char *key);
void json_close_object(struct buffer *out);
void json_open_array(struct buffer *out, const char *key);
void json_close_array(struct buffer *out);

/* One object of JSON Lines, with its "type". */
void json_open_line(struct buffer *out, const char *type);
void json_close_line(struct buffer *out);

/* NULL is null. */
void json_string(struct buffer *out, const char *key, const char *text);
void json_bytes(struct buffer *out, const char *key, const char *text, size_t length);
void json_unsigned(struct buffer *out, const char *key, uint64_t number);
void json_signed(struct buffer *out, const char *key, int64_t number);
void json_wide(struct buffer *out, const char *key, __int128_t number);
/* A string such as "0x1a2b". */
void json_hex(struct buffer *out, const char *key, uint64_t number);
/* NaN and the infinities are the strings "nan", "inf" and "-inf". */
void json_real(struct buffer *out, const char *key, double number);
void json_bool(struct buffer *out, const char *key, bool value);

#endif
