/* Sums and power-of-two histograms of a field's values. All zero is an empty one. */
#ifndef ANALYSIS_HISTOGRAM_H
#define ANALYSIS_HISTOGRAM_H

#include "stream/value.h"

/* Integers add up exactly, apart from the reals. */
struct sum {
    __int128_t whole;
    double real;
    uint64_t count;
    bool has_real;
};

/* Bucket 0 is [0, 1), bucket n is [2^(n-1), 2^n), and the negative ones mirror those. */
struct bar {
    int bucket;
    uint64_t count;
};

struct histogram {
    VECTOR(struct bar) bars; /* in order, and none of them empty */
};

/* Each adds a value `count` times. It returns false, and adds nothing, for one that is no number.
 */
bool sum_add(struct sum *sum, const struct value *value, uint64_t count);
bool histogram_add(struct histogram *histogram, const struct value *value, uint64_t count);

void sum_merge(struct sum *into, const struct sum *from);
double sum_as_real(const struct sum *sum);

void histogram_add_to_bucket(struct histogram *histogram, int bucket, uint64_t count);
int histogram_bucket(__int128_t number);

/* A bucket ends where the next one starts. */
__int128_t histogram_bucket_low(int bucket);

#endif
