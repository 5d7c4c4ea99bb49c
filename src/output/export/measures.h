/* For the formats that hold a profile: a stream as flames, and the measures to write. */
#ifndef OUTPUT_EXPORT_MEASURES_H
#define OUTPUT_EXPORT_MEASURES_H

#include "analysis/flame/flames.h"
#include "output/export/format.h"

/* The counts or the values of one subject. */
struct measure {
    const struct subject *subject;
    const struct measure_name *name;
    bool is_value;
};

struct profile_measures {
    struct flames *flames;
    VECTOR(struct flame_place) places; /* those of the flames, in full */
    VECTOR(struct measure) all;        /* never empty; those of one subject are neighbours */
};

/* Reads the stream. With job->measure, gives that one alone. Free `out` even on failure. */
struct sonde_error *measures_read(const struct export_job *job, bool by_line,
                                  struct profile_measures *out);
void measures_free(struct profile_measures *measures);

#define SCOPED_MEASURES SCOPED(measures_free) struct profile_measures

static inline uint64_t measure_of(const struct measure *measure, struct weight weight)
{
    return measure->is_value ? weight.value : weight.count;
}

/* The keys, with commas between them. */
void measures_list(const struct profile_measures *measures, struct buffer *out);

#endif
