/* A stack of open calls, each with an account of what has happened inside it so far. */
#ifndef ANALYSIS_SLOW_LEDGER_H
#define ANALYSIS_SLOW_LEDGER_H

#include "base/buffer.h"

struct part_amount {
    uint32_t part;
    uint64_t count;
    uint64_t self_ns; /* in which it was the innermost thing under way */
    uint64_t total;   /* ns with all that it called; or bytes, or the periods of samples */
};

struct account {
    uint64_t start;
    uint64_t inner_ns; /* the sum of its amounts' self_ns */
    uint32_t point, part;
    uint32_t holder; /* the `first` of its context */
    bool is_kept;    /* it, or a call around it, is being examined; if not, it has no amounts */
    bool is_examined;
    VECTOR(struct part_amount) amounts; /* a part may be there several times */
    size_t merged_count;
    struct buffer arguments; /* the payload of its enter, if it is examined */
};

/* All zero is an empty one. */
struct ledger {
    VECTOR(struct account) accounts; /* those from `depth` on are kept for their memory */
    size_t depth;
};

/* Room for merging, which ledgers share. All zero to begin with. */
struct part_slots {
    VECTOR(uint32_t) of_parts;
};

static inline struct account *ledger_top(struct ledger *ledger)
{
    return ledger->depth ? &ledger->accounts.items[ledger->depth - 1] : NULL;
}

/* The result is empty but for `is_kept`, which it has from its caller, and `start`. */
struct account *ledger_push(struct ledger *ledger, uint64_t start);

/* Ends the innermost call, and charges it and all that it holds to its caller. Its account, with
 * each part once, stays readable until the next push. */
struct account *ledger_pop(struct ledger *ledger, struct part_slots *slots, uint64_t duration);

void account_charge(struct account *account, struct part_slots *slots, struct part_amount amount);

void ledger_free(struct ledger *ledger);

#endif
