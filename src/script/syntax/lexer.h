/* Cuts the text of a script or of a header into tokens. */
#ifndef SCRIPT_SYNTAX_LEXER_H
#define SCRIPT_SYNTAX_LEXER_H

#include "script/syntax/token.h"

struct lexer {
    struct script_tree *tree;
    const char *start, *at; /* the text ends with a NUL */
    struct header *header;  /* NULL for the script */
    struct span origin;     /* of a header: the script's #include that led to it */
    uint32_t line;
    bool is_in_line;  /* a token has been read on this line */
    bool is_skipping; /* within a false #if, where names need no identifier */
};

/* Fails only for a comment that is never closed, and for an endless name. */
struct sonde_error *lexer_next(struct lexer *lexer, struct token *out);
/* The same, but the end of the line is a TOKEN_END, and is not passed. */
struct sonde_error *lexer_next_in_line(struct lexer *lexer, struct token *out);

/* The length of a backslash and a line's end at `text`, which join two lines; or 0. */
static inline size_t splice_length(const char *text)
{
    if (text[0] != '\\')
        return 0;
    return text[1] == '\n' ? 2 : text[1] == '\r' && text[2] == '\n' ? 3 : 0;
}

#endif
