#include "source/tallies/row.h"

#include "arch/kernel.h"
#include "base/text.h"
#include "source/tallies/filter.h"

enum {
    WORD = sizeof(uint64_t),
    HALF_BITS = 32,
};

static bool names_cpu(const char *const *names)
{
    for (; names && *names; names++)
        if (strcmp(*names, "cpu") == 0 || strcmp(*names, "common_cpu") == 0)
            return true;
    return false;
}

/* Whether the consumer will measure the very number that the field holds. */
static bool is_plain_number(const struct tracepoint_field *field)
{
    return tracepoint_field_is_word(field) &&
           (field->shape == FIELD_UNSIGNED || field->shape == FIELD_SIGNED ||
            field->shape == FIELD_HEX);
}

static struct sonde_error *choose_use(struct row_layout *layout, uint32_t index, uint8_t needs)
{
    const struct tracepoint_field *field = &layout->format->fields[index];
    if (is_plain_number(field) && !(needs & NEEDED_AS_KEY)) {
        if ((needs & NEEDED_AS_SUM) && layout->summed)
            return error_new("eBPF adds up only one field");
        layout->summed = needs & NEEDED_AS_SUM ? field : layout->summed;
        layout->uses[index] = needs & NEEDED_IN_HISTOGRAM ? PART_AS_BAR : PART_UNUSED;
    } else if (tracepoint_field_is_word(field)) {
        layout->uses[index] = PART_AS_NUMBER;
    } else if (field->place == PLACE_INLINE && field->size && field->size <= TALLY_LONGEST_TEXT) {
        layout->uses[index] = field->shape == FIELD_TEXT ? PART_AS_TEXT : PART_AS_BYTES;
    } else {
        return error_new("%s may be too long for a key of eBPF", field->name);
    }
    return NULL;
}

struct sonde_error *row_lay_out(const struct channel *channel, const struct tally_request *request,
                                const struct catalog *catalog, struct pool *pool,
                                struct row_layout *out)
{
    const struct grouping_fields *fields = &request->fields;
    const uint32_t count = channel->format->field_count;
    *out = (struct row_layout){channel->format, channel->point, pool_allocate(pool, count + 1),
                               .has_cpu = names_cpu(fields->by) || names_cpu(fields->per) ||
                                          names_cpu(fields->sums) ||
                                          names_cpu((const char *[]){fields->histogram, NULL})};
    uint8_t *needs = pool_allocate(pool, count + 1);
    tally_find_needs(request, catalog_type(catalog, catalog_point(catalog, channel->point)->type),
                     needs);
    for (uint32_t i = 0; i < count; i++)
        TRY(needs[i] ? choose_use(out, i, needs[i]) : NULL);
    return NULL;
}

static bool is_signed(const struct tracepoint_field *field)
{
    return field->shape == FIELD_SIGNED || field->shape == FIELD_ERROR;
}

static char *value_of(const struct tracepoint_field *field)
{
    const char *sign = is_signed(field) ? "" : "u";
    return text_format("(%sint64)(%sint%u)args.%s", sign, sign, field->width * 8, field->name);
}

/* Sets each bit below the highest that differs from the sign to that one's value. */
static void write_bar(const struct tracepoint_field *field, const char *value, struct buffer *out)
{
    buffer_format(out, "$sign = (uint64)(%s%s); $bar = (uint64)%s ^ $sign; ",
                  is_signed(field) ? value : "0", is_signed(field) ? " >> 63" : "", value);
    for (unsigned shift = 1; shift < field->width * 8; shift *= 2)
        buffer_format(out, "$bar |= $bar >> %u; ", shift);
}

static void write_part(const struct tracepoint_field *field, enum part_use use, struct buffer *key,
                       struct buffer *before)
{
    SCOPED_FREE char *value = value_of(field);
    if (use == PART_AS_BAR) {
        write_bar(field, value, before);
        buffer_text(key, ", $bar ^ $sign");
    } else if (use != PART_AS_NUMBER) {
        buffer_format(key, ", %s(args.%s, %u)", use == PART_AS_TEXT ? "str" : "buf", field->name,
                      field->size);
    } else if (field->shape == FIELD_ERROR) {
        /* The results that are no errors need only one row. */
        buffer_format(key, ", (uint64)(%s & %s >> 63)", value, value);
    } else {
        buffer_format(key, ", (uint64)%s", value);
    }
}

void row_write_statement(const struct row_layout *layout, uint16_t event, struct buffer *out)
{
    static const char letters[] = {
        [PART_AS_NUMBER] = 'n', [PART_AS_BAR] = 'n', [PART_AS_TEXT] = 't', [PART_AS_BYTES] = 'b'};
    SCOPED_BUFFER shape = {0};
    SCOPED_BUFFER parts = {0};
    bool names_calls = false;
    for (uint32_t i = 0; i < layout->format->field_count; i++) {
        const struct tracepoint_field *field = &layout->format->fields[i];
        if (!layout->uses[i])
            continue;
        write_part(field, layout->uses[i], &parts, out);
        buffer_byte(&shape, (uint8_t)letters[layout->uses[i]]);
        names_calls |= field->shape == FIELD_SYSTEM_CALL;
    }
    buffer_format(out, ROW_MAP "%s%s[(uint64)%u", buffer_string(&shape), layout->summed ? "s" : "",
                  event);
    if (names_calls)
        buffer_format(out, " | (uint64)(%s) << 16", arch_narrow_call_test());
    buffer_format(out, "%s, (uint64)pid << 32 | (uint64)tid, comm%s",
                  layout->has_cpu ? " | (uint64)cpu << 32" : "", buffer_string(&parts));
    if (!layout->summed)
        return buffer_text(out, "] = count();");
    SCOPED_FREE char *value = value_of(layout->summed);
    buffer_format(out, ", (uint64)(%s >> %d)] = sum((uint64)(uint32)%s);", value, HALF_BITS, value);
}

static struct cursor take_text(struct cursor *key)
{
    const uint64_t length = cursor_u64(key);
    struct cursor text = cursor_part(key, length);
    cursor_take(key, align_up(length, WORD) - length);
    return text;
}

struct row_head row_take_head(struct cursor *key, char **thread_name)
{
    const uint64_t first = cursor_u64(key), ids = cursor_u64(key);
    struct cursor name = take_text(key);
    *thread_name = text_copy_part((const char *)name.at, cursor_left(&name));
    return (struct row_head){(uint16_t)first, (uint16_t)(first >> 16),
                             (int32_t)(first >> HALF_BITS), (int32_t)ids,
                             (int32_t)(ids >> HALF_BITS)};
}

/* By the code that decodes records, so that it gets the same kind and the same name. */
static void write_value(struct tracepoint_field field, struct cursor bytes,
                        struct field_context *context, struct buffer *payload)
{
    field.offset = 0;
    field.size = (uint32_t)cursor_left(&bytes);
    tracepoint_write_fields(&(struct tracepoint_format){.fields = &field, .field_count = 1}, bytes,
                            context, payload);
}

void row_take_tally(const struct row_layout *layout, struct cursor *key, const uint64_t *value,
                    struct field_context *context, struct buffer *payload)
{
    const struct tracepoint_format *format = layout->format;
    struct tally tally = {.count = value[0]};
    if (layout->summed) {
        struct cursor last = cursor_over(key->end - WORD, WORD);
        const __int128_t high = (int64_t)cursor_u64(&last);
        tally.sums[tally.sum_count++] =
            (struct tally_sum){high * tally.count * (1LL << HALF_BITS) + value[1],
                               (uint32_t)(layout->summed - format->fields)};
    }
    tally_write(payload, &tally);
    for (uint32_t i = 0; i < format->field_count; i++) {
        if (!layout->uses[i])
            value_write_number(payload, VALUE_ABSENT, 0);
        else
            write_value(format->fields[i],
                        layout->uses[i] >= PART_AS_TEXT ? take_text(key) : cursor_part(key, WORD),
                        context, payload);
    }
}
