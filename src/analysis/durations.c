#include "analysis/durations.h"

#include <string.h>

static uint32_t shift_of(uint32_t bucket)
{
    return MAX(bucket / DURATION_STEPS, 1) - 1;
}

uint64_t duration_bucket_low(uint32_t bucket)
{
    return (uint64_t)(bucket - shift_of(bucket) * DURATION_STEPS) << shift_of(bucket);
}

uint64_t durations_in_bucket(const struct durations *durations, uint32_t bucket)
{
    uint64_t count = 0;
    if (!durations->bucket_count) {
        for (uint64_t i = 0; i < durations->count; i++)
            count += durations->few[i] == bucket;
    } else if (bucket - durations->first_bucket < durations->bucket_count) {
        count = durations->counts[bucket - durations->first_bucket];
        count += durations->carries ? (uint64_t)durations->carries[bucket] << 32 : 0;
    }
    return count;
}

/* Makes the buckets cover min to max. */
static void widen(struct durations *durations)
{
    uint32_t first = (uint32_t)align_down(duration_bucket(durations->min), DURATION_STEPS);
    uint32_t end = (uint32_t)align_up(duration_bucket(durations->max) + 1, DURATION_STEPS);
    if (end - first == durations->bucket_count)
        return;
    uint32_t *counts = NEW_ARRAY(uint32_t, end - first);
    if (durations->bucket_count) {
        memcpy(counts + (durations->first_bucket - first), durations->counts,
               durations->bucket_count * sizeof *counts);
        free(durations->counts);
    } else {
        for (uint64_t i = 0; i < durations->count; i++)
            counts[durations->few[i] - first]++;
        durations->carries = NULL;
    }
    durations->counts = counts;
    durations->first_bucket = first;
    durations->bucket_count = end - first;
}

static void include_range(struct durations *durations, uint64_t min, uint64_t max)
{
    durations->min = durations->count ? MIN(durations->min, min) : min;
    durations->max = MAX(durations->max, max);
}

static void add_to_bucket(struct durations *durations, uint32_t bucket, uint64_t count)
{
    if (!durations->bucket_count && count <= COUNT_OF(durations->few) - durations->count) {
        while (count--)
            durations->few[durations->count++] = (uint16_t)bucket;
        return;
    }
    widen(durations);
    uint64_t sum = durations_in_bucket(durations, bucket) + count;
    durations->counts[bucket - durations->first_bucket] = (uint32_t)sum;
    if (sum >> 32) {
        if (!durations->carries)
            durations->carries = NEW_ARRAY(uint32_t, DURATION_BUCKETS);
        durations->carries[bucket] = (uint32_t)(sum >> 32);
    }
    durations->count += count;
}

void durations_add_many(struct durations *durations, uint64_t count, uint64_t sum, uint64_t min,
                        uint64_t max)
{
    include_range(durations, min, max);
    durations->sum += sum;
    add_to_bucket(durations, duration_bucket(min), count);
}

void durations_add_slowly(struct durations *durations, uint64_t ns)
{
    durations_add_many(durations, 1, ns, ns, ns);
}

uint64_t durations_percentile(const struct durations *durations, unsigned percent)
{
    uint64_t rank = (uint64_t)(((__uint128_t)durations->count * percent + 99) / 100);
    if (rank <= 1)
        return durations->min;
    if (rank >= durations->count)
        return durations->max;
    uint32_t bucket = duration_bucket(durations->min);
    for (uint64_t seen = 0; (seen += durations_in_bucket(durations, bucket)) < rank;)
        bucket++;
    uint64_t middle = duration_bucket_low(bucket) + ((1ULL << shift_of(bucket)) >> 1);
    return MIN(MAX(middle, durations->min), durations->max);
}

void durations_merge(struct durations *into, const struct durations *from)
{
    if (!from->count)
        return;
    include_range(into, from->min, from->max);
    into->sum += from->sum;
    for (uint32_t bucket = duration_bucket(from->min); bucket <= duration_bucket(from->max);
         bucket++) {
        uint64_t count = durations_in_bucket(from, bucket);
        if (count)
            add_to_bucket(into, bucket, count);
    }
}

void durations_free(struct durations *durations)
{
    if (durations->bucket_count) {
        free(durations->counts);
        free(durations->carries);
    }
    *durations = (struct durations){0};
}
