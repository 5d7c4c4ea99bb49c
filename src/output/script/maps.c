/* Prints a whole map: one entry for each key, those with the least values first. */
#include "output/script/lines.h"

#include "base/json.h"
#include "base/text.h"
#include "output/script/histogram.h"
#include "output/script/order.h"
#include "output/script/values_json.h"
#include "script/shown_text.h"

/* All the bars of one key of a histogram. */
struct key_bars {
    struct map_row total;
    const struct ranked_row *bars;
    size_t count;
};

static bool has_bars(const struct map_sheet *sheet)
{
    return sheet->kind == MAP_HIST || sheet->kind == MAP_LHIST;
}

static bool has_averages(const struct map_sheet *sheet)
{
    return sheet->kind == MAP_AVG || sheet->kind == MAP_STATS;
}

static struct shown average_of(const struct map_row *row)
{
    if (!row->count)
        return (struct shown){.kind = row->value.kind};
    return shown_divided(&row->value, row->count);
}

static void append_value(struct script_lines *lines, const struct shown *value, uint64_t divisor)
{
    if (lines->is_json)
        script_json_value(&lines->out, value, divisor);
    else
        shown_append_styled(&lines->out, value,
                            (struct shown_style){lines->is_for_terminal, .divisor = divisor});
}

static void append_stats(struct script_lines *lines, const struct map_row *row)
{
    const struct shown average = average_of(row);
    buffer_text(&lines->out, lines->is_json ? "{\"count\": " : "count ");
    text_append_unsigned(&lines->out, row->count);
    buffer_text(&lines->out, lines->is_json ? ", \"average\": " : ", average ");
    append_value(lines, &average, 0);
    buffer_text(&lines->out, lines->is_json ? ", \"total\": " : ", total ");
    append_value(lines, &row->value, 0);
    buffer_text(&lines->out, lines->is_json ? "}" : "");
}

/* What follows an entry's key. For a histogram, `row` is the total of a struct key_bars. */
static void append_contents(struct script_lines *lines, const struct map_sheet *sheet,
                            const struct map_row *row)
{
    if (has_bars(sheet)) {
        const struct key_bars *key = CONTAINER_OF(row, const struct key_bars, total);
        buffer_text(&lines->out, lines->is_json ? "" : "\n");
        histogram_append(lines, sheet, key->bars, key->count);
    } else if (sheet->kind == MAP_STATS) {
        append_stats(lines, row);
    } else {
        const struct shown value = sheet->kind == MAP_AVG ? average_of(row) : row->value;
        append_value(lines, &value, sheet->divisor);
    }
}

static void append_key(struct buffer *out, const struct shown *key, size_t count,
                       const char *separator, bool is_for_terminal)
{
    for (size_t i = 0; i < count; i++) {
        buffer_text(out, i ? separator : "");
        shown_append_styled(out, &key[i], (struct shown_style){is_for_terminal, .is_key = true});
    }
}

static void append_text_entries(struct script_lines *lines, const struct map_sheet *sheet,
                                const struct ranked_row *entries, size_t count)
{
    struct buffer *out = &lines->out;
    for (size_t i = 0; i < count; i++) {
        const struct map_row *row = entries[i].row;
        prefetch_rows(entries + i, count - i, sheet->key_count);
        buffer_text(out, sheet->name);
        if (sheet->key_count) {
            buffer_byte(out, '[');
            append_key(out, row->key, sheet->key_count, ", ", lines->is_for_terminal);
            buffer_byte(out, ']');
        }
        buffer_text(out, ": ");
        append_contents(lines, sheet, row);
        bool stack_ended_line = row->value.kind == SHOWN_STACK && row->value.count;
        if (i + 1 < count && !stack_ended_line)
            buffer_byte(out, '\n');
    }
    buffer_text(out, has_averages(sheet) ? "\n\n" : "\n");
}

static void append_json_entries(struct script_lines *lines, const struct map_sheet *sheet,
                                const struct ranked_row *entries, size_t count)
{
    if (!count)
        return;
    struct buffer *out = &lines->out;
    script_json_open_line(out, has_bars(sheet) ? "hist" : has_averages(sheet) ? "stats" : "map");
    buffer_byte(out, '{');
    script_json_string(out, sheet->name, strlen(sheet->name));
    buffer_text(out, sheet->key_count ? ": {" : ": ");
    SCOPED_BUFFER key = {0};
    for (size_t i = 0; i < count; i++) {
        prefetch_rows(entries + i, count - i, sheet->key_count);
        buffer_text(out, i ? ", " : "");
        if (sheet->key_count) {
            key.size = 0;
            append_key(&key, entries[i].row->key, sheet->key_count, ",", false);
            script_json_string(out, buffer_string(&key), key.size);
            buffer_text(out, ": ");
        }
        append_contents(lines, sheet, entries[i].row);
    }
    buffer_text(out, sheet->key_count ? "}}" : "}");
    json_close_line(out);
}

static void append_entries(struct script_lines *lines, const struct map_sheet *sheet,
                           struct ranked_row *entries, size_t count)
{
    order_rows(entries, count, sheet->key_count);
    /* bpftrace prints all of a map of stats, whatever print's arguments are. */
    size_t shown = sheet->top && sheet->kind != MAP_STATS ? MIN(sheet->top, count) : count;
    if (lines->is_json)
        append_json_entries(lines, sheet, entries + (count - shown), shown);
    else
        append_text_entries(lines, sheet, entries + (count - shown), shown);
}

/* `bars` all have the same rank. A key's rank is the number of values in its histogram. */
static void append_histograms(struct script_lines *lines, const struct map_sheet *sheet,
                              struct ranked_row *bars)
{
    order_rows(bars, sheet->row_count, sheet->key_count);
    SCOPED_VECTOR(struct key_bars) keys = {0};
    for (size_t i = 0; i < sheet->row_count; i++) {
        const struct map_row *row = bars[i].row;
        prefetch_rows(bars + i, sheet->row_count - i, sheet->key_count);
        if (!i || compare_keys(bars[i - 1].row->key, row->key, sheet->key_count))
            VECTOR_PUSH(&keys, (struct key_bars){.total.key = row->key, .bars = &bars[i]});
        VECTOR_LAST(&keys)->total.count += row->count;
        VECTOR_LAST(&keys)->count++;
    }
    SCOPED_FREE struct ranked_row *entries = NEW_ARRAY(struct ranked_row, keys.count);
    for (size_t i = 0; i < keys.count; i++)
        entries[i] = (struct ranked_row){keys.items[i].total.count, &keys.items[i].total};
    append_entries(lines, sheet, entries, keys.count);
}

static uint64_t rank_of_row(const struct map_sheet *sheet, const struct map_row *row)
{
    if (has_bars(sheet))
        return 0;
    const struct shown value = has_averages(sheet) ? average_of(row) : row->value;
    return rank_of_value(&value);
}

void lines_map(struct script_lines *lines, struct map_sheet *sheet)
{
    SCOPED_FREE struct ranked_row *rows = NEW_ARRAY(struct ranked_row, sheet->row_count);
    for (size_t i = 0; i < sheet->row_count; i++)
        rows[i] = (struct ranked_row){rank_of_row(sheet, &sheet->rows[i]), &sheet->rows[i]};
    if (has_bars(sheet))
        append_histograms(lines, sheet, rows);
    else
        append_entries(lines, sheet, rows, sheet->row_count);
}
