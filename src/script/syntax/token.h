/* Tokens, and the reader through which every parser here goes over a list of them. */
#ifndef SCRIPT_SYNTAX_TOKEN_H
#define SCRIPT_SYNTAX_TOKEN_H

#include "script/syntax/identifiers.h"

enum token_kind {
    TOKEN_END, /* of the text, or of a list. Its `text` says of what, as in "the line" */
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_CHARACTER,
    TOKEN_VARIABLE,  /* $name */
    TOKEN_PARAMETER, /* $1 or $# */
    TOKEN_MAP,       /* @name or @ */
    TOKEN_PUNCTUATION,
    TOKEN_STRAY, /* starts no token. It is a mistake only if a parser gets to see it */
};

struct header {
    const char *path;
    const char *text;
    uint64_t device, inode;
    bool is_system; /* then a declaration that cannot be understood is passed over */
    bool is_once;   /* it has said #pragma once */
};

struct token {
    const char *text; /* as it is spelt, with no NUL after it */
    uint32_t length;
    uint32_t line;                 /* in `header` */
    const struct header *header;   /* NULL in the script itself */
    struct identifier *identifier; /* of a name */
    /* In the script: the token, or else the use of a macro or the #include that it came from. */
    struct span span;
    enum token_kind kind;
    bool follows_space, starts_line;
    bool is_expanded; /* it came from a macro */
    bool is_final;    /* a macro's name inside its own expansion, which is never replaced */
};

typedef VECTOR(struct token) token_list;

/* Goes over a list that ends with a TOKEN_END. */
struct token_reader {
    struct script_tree *tree;
    const struct token *first, *at;
    unsigned depth; /* of the parser's recursion */
};

static inline bool token_is(const struct token *token, const char *text)
{
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

static inline enum c_keyword token_keyword(const struct token *token)
{
    return token->identifier ? token->identifier->keyword : C_NONE;
}

/* What ends a list, just after `last`. */
struct token token_end(const struct token *last, const char *of_what);
/* From the start of one span to the end of the other. */
struct span span_join(struct span first, struct span last);

/* As script_error, but it also names the line of a header that the token is in. */
struct sonde_error *token_error(const struct script_tree *tree, const struct token *token,
                                const char *format, ...) PRINTF_LIKE(3)
    __attribute__((returns_nonnull));
/* Says that `what` was expected in place of the token, or else why that is no token at all. */
struct sonde_error *token_unexpected(const struct script_tree *tree, const struct token *token,
                                     const char *what) __attribute__((returns_nonnull));

static inline struct token_reader tokens_read(struct script_tree *tree, const struct token *first)
{
    return (struct token_reader){.tree = tree, .first = first, .at = first};
}

static inline bool tokens_see(const struct token_reader *reader, const char *text)
{
    return token_is(reader->at, text);
}

static inline bool tokens_accept(struct token_reader *reader, const char *text)
{
    bool is_seen = tokens_see(reader, text);
    reader->at += is_seen;
    return is_seen;
}

struct sonde_error *tokens_expect(struct token_reader *reader, const char *text);
#define tokens_expected(reader, what) token_unexpected((reader)->tree, (reader)->at, what)
/* Passes the opening bracket that the reader is at, and all up to the one that closes it. */
struct sonde_error *tokens_skip_brackets(struct token_reader *reader);
/* 1 for an opening bracket of any kind, -1 for a closing one, and else 0. */
int token_bracket(const struct token *token);
/* How tightly a binary operator binds, from 1 for ||; 0 for any other token. */
unsigned token_precedence(const struct token *token, enum operation *out);

/* Counts one more level of recursion until the end of the scope, and returns if it is too deep. */
#define TOKENS_DESCEND(reader)                                        \
    SCOPED(tokens_ascend) struct token_reader *descended_ = (reader); \
    if (++descended_->depth > SCRIPT_MAX_DEPTH)                       \
    return token_too_deep(descended_->tree, descended_->at)

struct sonde_error *token_too_deep(const struct script_tree *tree, const struct token *token);

static inline void tokens_ascend(struct token_reader **reader)
{
    (*reader)->depth--;
}

#endif
