/* How the slow calls of one function differ from its usual ones, and how far that can be trusted.
 */
#ifndef ANALYSIS_SLOW_CONTRAST_H
#define ANALYSIS_SLOW_CONTRAST_H

#include "analysis/notes.h"
#include "analysis/slow/examiner.h"

enum pace {
    USUAL,
    SLOW,
    PACES,
};

/* Means for one call. */
struct part_means {
    uint64_t calls; /* that had the part at all */
    double count, self_ns, total;
};

struct part_difference {
    const struct part *part;
    struct part_means means[PACES];
};

/* A value that slow calls have more often than chance would have it. */
struct value_difference {
    const char *name;
    const struct argument_value *value;
    uint64_t calls[PACES];
    double lead; /* its share of the slow calls, less its share of the usual ones */
};

/* The same for a number that is larger or smaller in slow calls. */
struct number_difference {
    const char *name;
    struct number_sums sums[PACES];
    double deviations; /* of the slow calls' mean from that of all, in standard errors */
};

/* It borrows from the examiner. Without calls of both paces, it has no differences. */
struct contrast {
    const struct history *history;
    struct call_sums calls[PACES];
    /* How much longer a slow call takes. The next two and the parts' self_ns add up to that. */
    double extra_ns;
    double unexplained_ns; /* in the function's own code, or in anything that had no probe */
    double rest_ns;        /* in the parts that are not listed */
    size_t rest_count;

    VECTOR(struct part_difference) parts; /* those that divide the time, then each other kind */
    VECTOR(struct value_difference) values;
    VECTOR(struct number_difference) numbers;
    struct notes notes;
};

/* Only differences that matter are listed, and at most `most` of each kind, largest first. With
 * `lists_all`, every part is. */
struct contrast contrast_of(const struct examiner *examiner, const struct history *history,
                            size_t most, bool lists_all);
void contrast_free(struct contrast *contrast);

static inline double mean_for_call(const struct call_sums *calls, uint64_t sum)
{
    return calls->calls ? (double)sum / (double)calls->calls : 0;
}

#endif
