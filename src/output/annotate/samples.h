/* A stream's samples by the instruction that they fell on, and how often its probed lines ran. */
#ifndef OUTPUT_ANNOTATE_SAMPLES_H
#define OUTPUT_ANNOTATE_SAMPLES_H

#include "stream/catalog.h"
#include "stream/event.h"

struct sample_weight {
    uint64_t count;
    uint64_t period; /* their sum, by which shares are reckoned */
};

static inline void sample_weight_add(struct sample_weight *sum, struct sample_weight more)
{
    sum->count += more.count;
    sum->period += more.period;
}

struct sampled_spot {
    uint32_t point; /* its function, and its event's type */
    uint32_t frame; /* 0 if only the function is known */
    struct sample_weight weight;
};

struct line_count {
    uint64_t times;
    bool is_approximate;
    const char *unarmed; /* why it, or a copy of it, could not be probed; or NULL */
};

/* Set the catalog. The rest start as zero. */
struct code_samples {
    struct catalog *catalog;
    VECTOR(struct sampled_spot) spots;
    VECTOR(struct sample_weight) of_types;
    VECTOR(uint64_t) hits; /* by point */
    VECTOR(struct line_count) lines;
    struct map spot_index, line_index;
};

void code_samples_add(struct code_samples *samples, const struct batch *batch);
/* The same for the hits of probes, which only the next two need. */
void code_samples_add_hits(struct code_samples *samples, const struct batch *batch);

/* Whether a point's count is how often its line ran, as it is not under a condition. */
bool point_counts_runs(const struct catalog *catalog, uint32_t point);

/* Due once the stream has ended. */
void code_samples_count_lines(struct code_samples *samples);
/* NULL for a line that had no probe. */
const struct line_count *code_samples_line(const struct code_samples *samples, const char *file,
                                           uint32_t line);

void code_samples_free(struct code_samples *samples);

#endif
