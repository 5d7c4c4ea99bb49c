/* Finds and reads the files that #include names. */
#ifndef SCRIPT_SYNTAX_HEADERS_H
#define SCRIPT_SYNTAX_HEADERS_H

#include "script/syntax/token.h"

struct headers {
    struct script_tree *tree;
    const struct script_source *source;
    VECTOR(const char *) folders; /* in the order of search; NULL for the built-in headers */
    size_t first_system_folder;
    VECTOR(struct header *) known;
};

struct header_search {
    const char *name;
    const char *beside; /* a file whose folder is tried first, or NULL */
    bool is_beside_system;
    size_t folder; /* the first of the list to try. Afterwards, where #include_next goes on */
};

/* Sets `out` to NULL if there is no such header. An error is one that has no place yet. */
struct sonde_error *headers_find(struct headers *headers, struct header_search *search,
                                 struct header **out);
/* What a compiler would define before any file. */
struct header *headers_predefined(struct headers *headers);
void headers_free(struct headers *headers);

#endif
