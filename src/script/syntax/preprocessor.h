/*
 * C's preprocessor, over a script and its headers. Tokens are drawn from its expander one at a
 * time, because attach points are not made of tokens: in a path, a slash and a star start no
 * comment.
 */
#ifndef SCRIPT_SYNTAX_PREPROCESSOR_H
#define SCRIPT_SYNTAX_PREPROCESSOR_H

#include "script/syntax/headers.h"
#include "script/syntax/lexer.h"
#include "script/syntax/macros.h"

struct open_file {
    struct lexer lexer;
    size_t next_folder;      /* for #include_next */
    size_t outer_conditions; /* how many were open when it began */
};

/* An #if whose #endif is still to come. */
struct condition {
    struct token directive;
    bool is_true;     /* of the branch that is being read */
    bool is_finished; /* no later branch can be taken */
    bool has_else;
};

struct preprocessor {
    struct expander expander;
    struct headers headers;
    VECTOR(struct open_file) files; /* the script is the first */
    VECTOR(struct condition) conditions;
    const char *const *includes; /* those of --include that are still to be read */
    size_t include_count, included_bytes;
    uint64_t pack; /* the greatest alignment that #pragma pack allows a member; or 0 */
    VECTOR(uint64_t) outer_packs;
};

void preprocessor_start(struct preprocessor *preprocessor, struct script_tree *tree,
                        const struct script_source *source);
/* Drops the token of the script that was peeked at, and goes on from this offset in its text. */
void preprocessor_resume(struct preprocessor *preprocessor, size_t offset);
void preprocessor_free(struct preprocessor *preprocessor);

#endif
