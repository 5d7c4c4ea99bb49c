#include "stream/tally.h"

#include "stream/names.h"

char *field_inside_shape(const char *name)
{
    static const char opening[] = "shape(";
    size_t length = strlen(name), start = strlen(opening);
    if (strncmp(name, opening, start) != 0 || name[length - 1] != ')')
        return NULL;
    return text_copy_part(name + start, length - start - 1);
}

static void need_field(const struct event_type *type, const char *name, enum field_need need,
                       uint8_t *needs)
{
    uint32_t index;
    SCOPED_FREE char *shaped = field_inside_shape(name);
    if (type_find_field(type, shaped ? shaped : name, &index))
        needs[index] |= need;
}

static void need_fields(const struct event_type *type, const char *const *names,
                        enum field_need need, uint8_t *needs)
{
    for (; names && *names; names++)
        need_field(type, *names, need, needs);
}

void tally_find_needs(const struct tally_request *request, const struct event_type *type,
                      uint8_t *needs)
{
    const struct grouping_fields *fields = &request->fields;
    memset(needs, 0, type->field_count);
    need_fields(type, fields->by, NEEDED_AS_KEY, needs);
    need_fields(type, fields->per, NEEDED_AS_KEY, needs);
    need_fields(type, fields->sums, NEEDED_AS_SUM, needs);
    if (fields->histogram)
        need_field(type, fields->histogram, NEEDED_IN_HISTOGRAM, needs);
}

void tally_write(struct buffer *payload, const struct tally *tally)
{
    buffer_append(payload, tally,
                  offsetof(struct tally, sums) + tally->sum_count * sizeof *tally->sums);
}

void tally_read(const struct event *event, struct tally *out, struct event *hit)
{
    const size_t fixed = offsetof(struct tally, sums);
    memcpy(out, event->payload, fixed);
    size_t sums_size = out->sum_count * sizeof *out->sums;
    memcpy(out->sums, event->payload + fixed, sums_size);
    if (!hit)
        return;
    *hit = *event;
    hit->kind = out->is_of_calls ? EVENT_EXIT : EVENT_POINT;
    hit->value = out->min_ns;
    hit->payload += fixed + sums_size;
    hit->payload_size -= (uint32_t)(fixed + sums_size);
}

uint64_t event_weight(const struct event *event)
{
    if (event->kind != EVENT_TALLY)
        return event->kind != EVENT_INNER_TIME;
    struct tally tally;
    tally_read(event, &tally, NULL);
    return tally.is_of_calls ? 2 * tally.count : tally.count;
}
