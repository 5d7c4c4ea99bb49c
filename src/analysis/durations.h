/*
 * The distribution of many durations. Quantiles are within 1/32 of the truth. There can be one
 * for each of millions of points, so memory follows the range that was seen. All zero is empty.
 */
#ifndef ANALYSIS_DURATIONS_H
#define ANALYSIS_DURATIONS_H

#include "base/buckets.h"
#include "base/memory.h"

struct durations {
    uint64_t count;
    uint64_t sum;
    uint64_t min;
    uint64_t max;
    uint32_t first_bucket;
    uint32_t bucket_count; /* 0 while `few` holds the bucket of each duration */
    union {
        uint16_t few[8];
        struct {
            uint32_t *counts;  /* from first_bucket on */
            uint32_t *carries; /* the upper halves of all buckets' counts, once one is needed */
        };
    };
};

/* The least duration in a bucket. */
uint64_t duration_bucket_low(uint32_t bucket);

void durations_add_slowly(struct durations *durations, uint64_t ns);

static inline void durations_add(struct durations *durations, uint64_t ns)
{
    uint32_t index = duration_bucket(ns) - durations->first_bucket;
    if (UNLIKELY(ns < durations->min || ns > durations->max || !durations->bucket_count ||
                 durations->counts[index] == UINT32_MAX)) {
        durations_add_slowly(durations, ns);
        return;
    }
    durations->counts[index]++;
    durations->count++;
    durations->sum += ns;
}

static inline uint64_t durations_mean(const struct durations *durations)
{
    return durations->count ? durations->sum / durations->count : 0;
}

uint64_t durations_in_bucket(const struct durations *durations, uint32_t bucket);

/* The least duration that `percent` of all are no longer than; 0 if there are none. */
uint64_t durations_percentile(const struct durations *durations, unsigned percent);

/* Several that are all in one bucket. */
void durations_add_many(struct durations *durations, uint64_t count, uint64_t sum, uint64_t min,
                        uint64_t max);

void durations_merge(struct durations *into, const struct durations *from);
void durations_free(struct durations *durations);

#endif
