/* Holds the growth of each row to limits, and passes only if it has seen enough to tell. */
#ifndef OUTPUT_COMPARE_GATE_H
#define OUTPUT_COMPARE_GATE_H

#include "output/compare/figures.h"
#include "output/printer.h"

struct growth_limit {
    const char *text; /* what follows the = */
    size_t measure;
    /* A row may grow by the two together. */
    long double percent;
    uint64_t amount;
};

/* A row that grew by more than a limit. */
struct excess {
    size_t row;
    const struct growth_limit *limit;
    long double old, new;
};

enum verdict {
    VERDICT_PASSED,
    VERDICT_FAILED,
    VERDICT_UNKNOWN,
};

/* All zero is one without limits. */
struct gate {
    struct figures figures;
    VECTOR(struct growth_limit) limits;

    /* Set by gate_judge. */
    enum verdict verdict;
    VECTOR(struct excess) excesses; /* by limit, and then the largest growth first */
    text_list doubts;               /* why it may be wrong to pass */
    text_list unmeasured;           /* the limits' measures that neither side has */
    size_t checked, new_rows, gone_rows, failed_rows;
};

/* Each text is MEASURE=LIMIT, and is borrowed. The list may be NULL. */
struct sonde_error *gate_add_limits(struct gate *gate, const char *const *texts);

/* Once both sides of the figures have been read. */
void gate_judge(struct gate *gate, bool is_strict);

/* NULL if it has passed. */
struct sonde_error *gate_error(const struct gate *gate);
void gate_free(struct gate *gate);

/* These print nothing for a gate without limits. */
void print_verdict(struct printer *printer, const struct gate *gate);
void print_excesses_as_json(struct printer *printer, const struct gate *gate);
void verdict_as_json(struct buffer *out, const struct gate *gate);

#endif
