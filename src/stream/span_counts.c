#include "stream/span_counts.h"

#include "base/units.h"

#include <inttypes.h>

/* Each definition has a property of this key and a number. It holds the counts, then the name. */
#define PROPERTY_SPAN "span:"

static const struct {
    const char *key, *one, *many;
} wordings[SPAN_COUNT_KINDS] = {
    [SPAN_UNMATCHED_ENDS] = {"unmatched_ends", "unmatched end", "unmatched ends"},
    [SPAN_NEVER_ENDED] = {"unfinished", "start never ended", "starts never ended"},
    [SPAN_FAILED_STARTS] = {"failed_starts", "start failed and began no span",
                            "starts failed and began no span"},
    [SPAN_REUSED_KEYS] = {"reused_keys", "start had the key of a span that was still open",
                          "starts had the key of a span that was still open"},
};

void span_counts_store(struct catalog *catalog, const struct span_counts *counts)
{
    SCOPED_FREE span_counts_vector earlier = span_counts_list(catalog);
    SCOPED_FREE char *key = text_format(PROPERTY_SPAN "%zu", earlier.count + 1);
    SCOPED_BUFFER value = {0};
    for (size_t i = 0; i < SPAN_COUNT_KINDS; i++)
        buffer_format(&value, "%s%" PRIu64, i ? "," : "", counts->of[i]);
    buffer_format(&value, " %s", counts->name);
    catalog_set_property(catalog, key, buffer_string(&value));
}

span_counts_vector span_counts_list(const struct catalog *catalog)
{
    span_counts_vector list = {0};
    for (uint32_t id = 1; id < catalog_property_end(catalog); id++) {
        const struct property *property = catalog_property(catalog, id);
        const char *space = strchr(property->value, ' ');
        if (strncmp(property->key, PROPERTY_SPAN, strlen(PROPERTY_SPAN)) != 0 || !space)
            continue;
        struct span_counts counts = {.name = space + 1};
        char *at = (char *)property->value;
        for (size_t i = 0; i < SPAN_COUNT_KINDS && at < space; i++, at++)
            counts.of[i] = strtoull(at, &at, 10);
        VECTOR_PUSH(&list, counts);
    }
    return list;
}

const char *span_count_key(enum span_count count)
{
    return wordings[count].key;
}

char *span_counts_describe(const struct span_counts *counts)
{
    SCOPED_BUFFER list = {0};
    for (size_t i = 0; i < SPAN_COUNT_KINDS; i++)
        if (counts->of[i])
            buffer_format(&list, "%s%s %s", list.size ? "; " : "", units_count(counts->of[i]).text,
                          counts->of[i] == 1 ? wordings[i].one : wordings[i].many);
    return list.size ? text_format("%s: %s", counts->name, buffer_string(&list)) : NULL;
}
