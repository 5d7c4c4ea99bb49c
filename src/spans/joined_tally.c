#include "spans/joined_tally.h"

static struct binding *end_of(const struct sides *sides, const struct binding *start)
{
    VECTOR_EACH (each, &sides->bindings)
        if ((*each)->definition == start->definition && (*each)->edge == SPAN_END)
            return *each;
    return NULL;
}

void tally_join_sides(const struct event *event, const struct sides *sides,
                      const struct binding *start, const struct tally_request *request,
                      const struct event_type *span_type, struct buffer *payload)
{
    struct binding *end = end_of(sides, start);
    const uint32_t start_count = catalog_type(sides->catalog, start->type)->field_count;
    struct tally given;
    struct event hit;
    tally_read(event, &given, &hit);
    SCOPED_FREE field_values values = {0};
    SCOPED_BUFFER joined = {0};
    struct cursor rest = fields_split(&values, hit.payload, hit.payload_size, start_count);
    VECTOR_EACH (source, &start->sources)
        fields_append(&joined, fields_at(&values, *source));
    fields_split(&values, rest.at, cursor_left(&rest), SIZE_MAX);
    sides_append_end(sides, end, &values, &joined);

    SCOPED_FREE uint8_t *needs = NEW_ARRAY(uint8_t, span_type->field_count + 1);
    tally_find_needs(request, span_type, needs);
    struct tally own = given;
    own.sum_count = 0;
    for (uint32_t field = 0; field < span_type->field_count; field++) {
        const uint64_t source =
            field < start->sources.count
                ? start->sources.items[field]
                : (uint64_t)start_count + end->end_fields.items[field - start->sources.count];
        for (size_t i = 0; i < given.sum_count && own.sum_count < TALLY_MOST_SUMS; i++)
            if (given.sums[i].field == source && (needs[field] & NEEDED_AS_SUM))
                own.sums[own.sum_count++] = (struct tally_sum){given.sums[i].sum, field};
    }
    tally_write(payload, &own);
    buffer_append(payload, joined.data, joined.size);
}
