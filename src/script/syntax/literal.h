/* The values of numbers, characters and strings. */
#ifndef SCRIPT_SYNTAX_LITERAL_H
#define SCRIPT_SYNTAX_LITERAL_H

#include "base/buffer.h"
#include "script/syntax/token.h"

struct number {
    struct constant integer; /* with the type that C would give it; of a time, nanoseconds */
    double real;
    bool is_real, is_time;
};

/* Reads all of `text`. Returns NULL, or else what is wrong with it. */
const char *number_parse(const char *text, size_t length, struct number *out);
/* The nanoseconds in a unit such as ms; 0 if it is none. */
uint64_t time_unit_ns(const char *unit);

/* The value of a TOKEN_NUMBER or a TOKEN_CHARACTER. */
struct sonde_error *literal_number(const struct script_tree *tree, const struct token *token,
                                   struct number *out);
/* Appends the bytes that a token in quotes stands for. */
struct sonde_error *literal_text(const struct script_tree *tree, const struct token *token,
                                 struct buffer *out);

#endif
