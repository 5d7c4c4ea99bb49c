#include "analysis/histogram.h"

#include <math.h>

static bool is_real(const struct value *value)
{
    return value->kind == VALUE_FLOAT || value->kind == VALUE_DOUBLE;
}

static bool whole_number(const struct value *value, __int128_t *out)
{
    switch (value->kind) {
    case VALUE_UNSIGNED:
    case VALUE_HEX:
    case VALUE_BOOL:
        *out = value->number;
        return true;
    case VALUE_SIGNED:
    case VALUE_CHAR:
    case VALUE_NAME:
        *out = (int64_t)value->number;
        return true;
    default:
        return false;
    }
}

bool sum_add(struct sum *sum, const struct value *value, uint64_t count)
{
    __int128_t whole = 0;
    if (is_real(value)) {
        sum->real += value->real * (double)count;
        sum->has_real = true;
    } else if (!whole_number(value, &whole)) {
        return false;
    }
    sum->whole += whole * count;
    sum->count += count;
    return true;
}

void sum_merge(struct sum *into, const struct sum *from)
{
    into->whole += from->whole;
    into->real += from->real;
    into->count += from->count;
    into->has_real |= from->has_real;
}

double sum_as_real(const struct sum *sum)
{
    return (double)sum->whole + sum->real;
}

int histogram_bucket(__int128_t number)
{
    if (number < 0)
        return -1 - histogram_bucket(-1 - number);
    return number ? 64 - __builtin_clzll((uint64_t)number) : 0;
}

__int128_t histogram_bucket_low(int bucket)
{
    if (bucket < 0)
        return -histogram_bucket_low(-bucket);
    return bucket ? (__int128_t)1 << (bucket - 1) : 0;
}

void histogram_add_to_bucket(struct histogram *histogram, int bucket, uint64_t count)
{
    size_t at = 0;
    while (at < histogram->bars.count && histogram->bars.items[at].bucket < bucket)
        at++;
    if (at == histogram->bars.count || histogram->bars.items[at].bucket != bucket) {
        VECTOR_RESERVE(&histogram->bars, 1);
        struct bar *bar = &histogram->bars.items[at];
        memmove(bar + 1, bar, (histogram->bars.count++ - at) * sizeof *bar);
        *bar = (struct bar){.bucket = bucket};
    }
    histogram->bars.items[at].count += count;
}

bool histogram_add(struct histogram *histogram, const struct value *value, uint64_t count)
{
    __int128_t whole = 0;
    if (is_real(value) && fabs(value->real) < 0x1p64)
        whole = (__int128_t)floor(value->real);
    else if (!whole_number(value, &whole))
        return false;
    histogram_add_to_bucket(histogram, histogram_bucket(whole), count);
    return true;
}
