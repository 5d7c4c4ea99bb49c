/* A function as control sees it: with its cold parts, its way in and its ways out. */
#ifndef PATCH_BODY_H
#define PATCH_BODY_H

#include "patch/code_map.h"
#include "patch/skip.h"

enum exit_kind {
    EXIT_RETURN,
    EXIT_JUMP,     /* to `to`, perhaps on a condition */
    EXIT_SLOT,     /* to the address that is stored at `to`, directly or by way of the PLT */
    EXIT_INDIRECT, /* to wherever its operand says, which may be inside the function too */
    EXIT_FALL,     /* off the end, into `to` */
};

struct exit {
    struct file_address to;
    uint32_t at;
    enum exit_kind kind;
};

/* All zero is an empty one; it can be filled again and again. */
struct body {
    uint32_t entry; /* where an entry is observed */
    VECTOR(uint32_t) parts;
    VECTOR(uint32_t) loops; /* its own jumps to its start, which are no entries */
    VECTOR(struct exit) exits;
};

enum body_detail {
    BODY_ENTRY,
    BODY_ENTRY_AND_EXITS
};

enum skip_reason body_find(struct body *body, struct code_map *map, uint32_t function,
                           enum body_detail detail);
/* Whether another function jumps into it past its start, and so shares its exits. */
bool body_is_entered_midway(const struct body *body, const struct code_map *map);
void body_free(struct body *body);

static inline bool body_only_returns(const struct body *body)
{
    VECTOR_EACH (exit, &body->exits)
        if (exit->kind != EXIT_RETURN)
            return false;
    return true;
}

#endif
