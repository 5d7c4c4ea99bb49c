#include "base/json.h"
#include "output/fields.h"
#include "output/notes.h"
#include "output/places.h"
#include "output/report/slow.h"
#include "stream/names.h"

#include <math.h>

static const char *const pace_keys[PACES] = {[USUAL] = "usual", [SLOW] = "slow"};

struct cursor ended_call_fields(const struct ended_call *call, const struct event_type *type,
                                struct buffer *scratch)
{
    struct cursor enter = cursor_over(call->payloads[0].data, call->payloads[0].size);
    struct cursor exit = cursor_over(call->payloads[1].data, call->payloads[1].size);
    scratch->size = 0;
    for (uint32_t i = 0; i < type->field_count; i++) {
        struct cursor *source = cursor_left(&enter) && *enter.at != VALUE_ABSENT ? &enter : &exit;
        const uint8_t *start = source->at;
        bool is_there = cursor_left(source);
        value_skip(&enter);
        value_skip(&exit);
        if (is_there && !source->failed)
            buffer_append(scratch, start, (size_t)(source->at - start));
        else
            buffer_byte(scratch, VALUE_ABSENT);
    }
    return cursor_over(scratch->data, scratch->size);
}

static void rounded_as_json(struct buffer *out, const char *key, double number)
{
    json_wide(out, key, (__int128_t)round(number));
}

static void calls_as_json(struct buffer *out, const char *key, const struct call_sums *calls)
{
    json_open_object(out, key);
    json_unsigned(out, "count", calls->calls);
    if (calls->calls) {
        json_unsigned(out, "min_ns", calls->min_ns);
        rounded_as_json(out, "mean_ns", mean_for_call(calls, calls->total_ns));
        json_unsigned(out, "max_ns", calls->max_ns);
        rounded_as_json(out, "self_ns", mean_for_call(calls, calls->own_ns));
    }
    json_close_object(out);
}

static void part_as_json(struct buffer *out, const struct part_difference *difference)
{
    const struct part *part = difference->part;
    const struct part_means *means = difference->means;
    json_open_object(out, NULL);
    json_string(out, "kind", part_kind_name(part->kind));
    json_string(out, "name", part->name);
    if (part_divides_time(part->kind))
        rounded_as_json(out, "extra_ns", means[SLOW].self_ns - means[USUAL].self_ns);
    for (enum pace pace = USUAL; pace < PACES; pace++) {
        json_open_object(out, pace_keys[pace]);
        json_unsigned(out, "in", means[pace].calls);
        json_real(out, "count", means[pace].count);
        if (part_divides_time(part->kind))
            rounded_as_json(out, "self_ns", means[pace].self_ns);
        if (part->kind != PART_EVENT)
            rounded_as_json(out,
                            part->weighs_time           ? "total_ns"
                            : part->kind == PART_SAMPLE ? "period"
                                                        : "bytes",
                            means[pace].total);
        json_close_object(out);
    }
    json_close_object(out);
}

static void value_difference_as_json(struct buffer *out, const struct value_difference *difference)
{
    const struct cursor bytes = cursor_over(difference->value->bytes, difference->value->size);
    struct cursor for_json = bytes, for_text = bytes;
    SCOPED_BUFFER text = {0};
    value_as_text(&text, &for_text);
    json_open_object(out, NULL);
    json_string(out, "field", difference->name);
    value_as_json(out, "value", &for_json);
    json_string(out, "text", buffer_string(&text));
    for (enum pace pace = USUAL; pace < PACES; pace++)
        json_unsigned(out, pace_keys[pace], difference->calls[pace]);
    json_close_object(out);
}

static void number_difference_as_json(struct buffer *out,
                                      const struct number_difference *difference)
{
    json_open_object(out, NULL);
    json_string(out, "field", difference->name);
    for (enum pace pace = USUAL; pace < PACES; pace++) {
        const struct number_sums *sums = &difference->sums[pace];
        json_open_object(out, pace_keys[pace]);
        json_real(out, "min", (double)sums->min);
        json_real(out, "mean", (double)(sums->sum / sums->calls));
        json_real(out, "max", (double)sums->max);
        json_close_object(out);
    }
    json_close_object(out);
}

static void slowest_as_json(struct buffer *out, const struct catalog *catalog,
                            const struct contrast *contrast)
{
    const struct event_type *type =
        catalog_type(catalog, catalog_point(catalog, contrast->history->point)->type);
    SCOPED_BUFFER scratch = {0};
    json_open_array(out, "slowest");
    for (size_t i = 0; i < slowest_call_count(contrast); i++) {
        const struct ended_call *call = &contrast->history->slowest[i];
        json_open_object(out, NULL);
        json_unsigned(out, "time", call->start);
        json_unsigned(out, "duration", call->duration);
        json_signed(out, "pid", catalog_context(catalog, call->context)->pid);
        json_signed(out, "tid", catalog_context(catalog, call->context)->tid);
        fields_as_json(out, "fields", type, ended_call_fields(call, type, &scratch));
        json_close_object(out);
    }
    json_close_array(out);
}

void differences_as_json(struct buffer *out, const struct contrast *contrast)
{
    for (enum pace pace = USUAL; pace < PACES; pace++)
        calls_as_json(out, pace_keys[pace], &contrast->calls[pace]);
    rounded_as_json(out, "extra_ns", contrast->extra_ns);
    rounded_as_json(out, "unexplained_ns", contrast->unexplained_ns);
    rounded_as_json(out, "rest_ns", contrast->rest_ns);
    json_open_array(out, "parts");
    VECTOR_EACH (difference, &contrast->parts)
        part_as_json(out, difference);
    json_close_array(out);
    json_open_array(out, "values");
    VECTOR_EACH (difference, &contrast->values)
        value_difference_as_json(out, difference);
    json_close_array(out);
    json_open_array(out, "numbers");
    VECTOR_EACH (difference, &contrast->numbers)
        number_difference_as_json(out, difference);
    json_close_array(out);
    notes_as_json(out, &contrast->notes);
}

void contrast_as_json(struct buffer *out, const struct catalog *catalog,
                      const struct contrast *contrast)
{
    SCOPED_BUFFER scratch = {0};
    json_string(out, "event", point_event_name(catalog, contrast->history->point, &scratch));
    point_as_json(out, catalog, contrast->history->point);
    differences_as_json(out, contrast);
    slowest_as_json(out, catalog, contrast);
}
