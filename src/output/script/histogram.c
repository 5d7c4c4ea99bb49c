#include "output/script/histogram.h"

#include "base/text.h"
#include "runtime/script/bars.h"

#define LABEL_WIDTH 16
#define COUNT_WIDTH 8
#define BAR_WIDTH 52
#define UNIT_BITS 10 /* from one of K, M, G and so on to the next */

/* The numbers of a bar, from `low` up to but without `high`. */
struct bar_range {
    __int128_t low, high;
    bool has_low, has_high;
};

/*
 * If lhist's step does not divide its range, the last bar also has the numbers between the last
 * whole step and `max`. Its label says so, where bpftrace's starts at `max`.
 */
static uint64_t last_bar(const struct map_sheet *sheet)
{
    const struct map_bars *bars = &sheet->bars;
    if (sheet->kind == MAP_HIST)
        return hist_bar_count(bars->bits) - 1;
    return 1 + ((uint64_t)bars->max - (uint64_t)bars->min) / (uint64_t)bars->step;
}

/* The inverse of hist_bar: the least number of a bar other than 0. */
static __int128_t hist_bar_start(uint64_t bar, unsigned bits)
{
    const uint64_t index = bar - 1, per_power = 1ULL << bits;
    if (index < per_power)
        return index;
    return (__int128_t)(per_power + index % per_power) << (index / per_power - 1);
}

static struct bar_range range_of(const struct map_sheet *sheet, uint64_t bar)
{
    const struct map_bars *bars = &sheet->bars;
    if (!bar)
        return (struct bar_range){.high = sheet->kind == MAP_HIST ? 0 : bars->min,
                                  .has_high = true};
    if (sheet->kind == MAP_HIST)
        return (struct bar_range){hist_bar_start(bar, bars->bits),
                                  hist_bar_start(bar + 1, bars->bits), true, true};
    __int128_t low = bars->min + (__int128_t)(bar - 1) * bars->step;
    return (struct bar_range){low, low + bars->step, true, bar != last_bar(sheet)};
}

/* hist's unit is the largest that fits in the width of the bar that starts at `bound`. */
static unsigned unit_of(const struct map_sheet *sheet, __int128_t bound)
{
    unsigned unit = 0;
    if (sheet->kind == MAP_HIST) {
        while (bound >> (sheet->bars.bits + (unit + 1) * UNIT_BITS))
            unit++;
        return unit;
    }
    /* lhist has only K and M, for their multiples. */
    while (bound && unit < 2 && bound % (1 << (unit + 1) * UNIT_BITS) == 0)
        unit++;
    return unit;
}

static void append_bound(struct buffer *out, const struct map_sheet *sheet, __int128_t bound)
{
    unsigned unit = unit_of(sheet, bound);
    text_append_wide(out, bound >> unit * UNIT_BITS);
    if (unit)
        buffer_byte(out, (uint8_t) "KMGTPE"[unit - 1]);
}

static void append_label(struct buffer *out, const struct map_sheet *sheet, struct bar_range range)
{
    buffer_text(out, range.has_low ? "[" : "(...");
    if (range.has_low)
        append_bound(out, sheet, range.low);
    if (sheet->kind == MAP_HIST && range.has_low && range.high == range.low + 1) {
        buffer_byte(out, ']');
        return;
    }
    buffer_text(out, range.has_high ? ", " : ", ...");
    if (range.has_high)
        append_bound(out, sheet, range.high);
    buffer_byte(out, ')');
}

static void append_text_bar(struct buffer *out, const struct map_sheet *sheet,
                            struct bar_range range, uint64_t count, size_t width)
{
    const size_t start = out->size;
    append_label(out, sheet, range);
    text_append_repeated(out, ' ', LABEL_WIDTH - MIN(out->size - start, LABEL_WIDTH));
    size_t digits = 1;
    for (uint64_t rest = count; rest >= 10; rest /= 10)
        digits++;
    text_append_repeated(out, ' ', COUNT_WIDTH - MIN(digits, COUNT_WIDTH));
    text_append_unsigned(out, count);
    buffer_text(out, " |");
    text_append_repeated(out, '@', width);
    text_append_repeated(out, ' ', BAR_WIDTH - width);
    buffer_text(out, "|\n");
}

static void append_json_bar(struct buffer *out, struct bar_range range, uint64_t count)
{
    buffer_byte(out, '{');
    if (range.has_low) {
        buffer_text(out, "\"min\": ");
        text_append_wide(out, range.low);
        buffer_text(out, ", ");
    }
    if (range.has_high) {
        buffer_text(out, "\"max\": ");
        text_append_wide(out, range.high - 1);
        buffer_text(out, ", ");
    }
    buffer_text(out, "\"count\": ");
    text_append_unsigned(out, count);
    buffer_byte(out, '}');
}

/* The bars from the first to the last that is not empty. */
struct filled_bars {
    uint64_t first, count;
    uint64_t *heights; /* the caller frees them */
    uint64_t tallest;
};

static struct filled_bars fill_bars(const struct ranked_row *rows, size_t row_count, uint64_t last)
{
    uint64_t first = last, end = 0;
    for (size_t i = 0; i < row_count; i++) {
        const uint64_t bar = MIN(rows[i].row->bar, last);
        if (rows[i].row->count) {
            first = MIN(first, bar);
            end = MAX(end, bar + 1);
        }
    }
    if (!end)
        return (struct filled_bars){0};
    struct filled_bars bars = {first, end - first, NEW_ARRAY(uint64_t, end - first), 0};
    for (size_t i = 0; i < row_count; i++) {
        if (!rows[i].row->count)
            continue;
        uint64_t *height = &bars.heights[MIN(rows[i].row->bar, last) - first];
        *height += rows[i].row->count;
        bars.tallest = MAX(bars.tallest, *height);
    }
    return bars;
}

void histogram_append(struct script_lines *lines, const struct map_sheet *sheet,
                      const struct ranked_row *rows, size_t row_count)
{
    struct buffer *out = &lines->out;
    const struct filled_bars bars = fill_bars(rows, row_count, last_bar(sheet));
    /* In bpftrace, print's divisor changes only the figures, and only those of hist. */
    const uint64_t divisor = sheet->kind == MAP_HIST && sheet->divisor ? sheet->divisor : 1;
    buffer_text(out, lines->is_json ? "[" : "");
    for (uint64_t i = 0; i < bars.count; i++) {
        const struct bar_range range = range_of(sheet, bars.first + i);
        const uint64_t height = bars.heights[i];
        if (lines->is_json) {
            buffer_text(out, i ? ", " : "");
            append_json_bar(out, range, height / divisor);
        } else {
            /* Single precision rounds as bpftrace does. */
            float width = (float)height / (float)bars.tallest * BAR_WIDTH;
            append_text_bar(out, sheet, range, height / divisor, MIN((size_t)width, BAR_WIDTH));
        }
    }
    buffer_text(out, lines->is_json ? "]" : "");
    free(bars.heights);
}
