#include "base/clock.h"
#include "base/json.h"
#include "base/sized.h"
#include "base/sort.h"
#include "base/units.h"
#include "output/compare/digest.h"
#include "output/notes.h"
#include "output/places.h"
#include "output/report/rows.h"
#include "output/table.h"

#include <ctype.h>
#include <math.h>
#include <sonde/compare.h>

#define TERMINAL_ROWS 40

/* Runs that came before a row's first appearance count as 0, which adds nothing to either. */
struct moments {
    long double sum;
    long double squares;
};

struct sonde_series {
    struct sonde_report_options options;
    bool keeps_names_whole;
    struct digest digest;
    VECTOR(struct moments) columns[QUANTITY_END]; /* as the digest's amounts are kept */
    struct moments elapsed;
    uint64_t runs;
    struct sonde_summary summary; /* of the last run, but with the losses and loose ends of all */
    struct buffer skipped;        /* the last run's, as JSON */
};

static void moments_add(struct moments *moments, long double number)
{
    moments->sum += number;
    moments->squares += number * number;
}

static const struct moments *moments_of(const struct sonde_series *series, size_t id,
                                        enum quantity quantity)
{
    static const struct moments none;
    return id < series->columns[quantity].count ? &series->columns[quantity].items[id] : &none;
}

static __int128_t mean_of(const struct sonde_series *series, const struct moments *moments)
{
    return (__int128_t)roundl(moments->sum / MAX(series->runs, 1));
}

static double deviation_of(const struct sonde_series *series, const struct moments *moments)
{
    if (series->runs < 2)
        return 0;
    long double spread = moments->squares - moments->sum * moments->sum / series->runs;
    return (double)sqrtl(MAX(spread, 0) / (series->runs - 1));
}

/* The standard error of the mean, as a percentage of it. */
static double error_percent(const struct sonde_series *series, const struct moments *moments)
{
    double sum = fabs((double)moments->sum);
    return sum > 0 ? 100 * deviation_of(series, moments) * sqrt((double)series->runs) / sum : 0;
}

struct sonde_error *sonde_series_new(const struct sonde_report_options *options,
                                     struct sonde_series **out)
{
    struct sonde_report_options ours;
    TRY(SIZED_COPY(&ours, options));
    if (ours.view != SONDE_REPORT_TABLE || ours.histogram || ours.interval_ns || ours.sort)
        return error_new("repeated runs give a table of means, largest first: no call graph, "
                         "histogram, intervals or other order");
    *out = NEW(struct sonde_series);
    (*out)->options = ours;
    return NULL;
}

void sonde_series_free(struct sonde_series *series)
{
    if (!series)
        return;
    digest_free(&series->digest);
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++)
        VECTOR_FREE(&series->columns[quantity]);
    buffer_free(&series->skipped);
    free(series);
}

struct sonde_error *sonde_series_add(struct sonde_series *series, struct sonde_stream *stream)
{
    TRY(digest_read(&series->digest, stream, &series->options));
    for (size_t id = 0; id < series->digest.entries.count; id++) {
        for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++) {
            __int128_t amount = amount_of(&series->digest.amounts, id, quantity);
            if (!amount)
                continue;
            VECTOR_EXTEND(&series->columns[quantity], id + 1);
            moments_add(&series->columns[quantity].items[id], (long double)amount);
        }
    }
    const struct sonde_summary earlier = series->summary;
    series->summary.size = sizeof series->summary;
    sonde_stream_summary(stream, &series->summary);
    series->summary.lost += earlier.lost;
    series->summary.crashes += earlier.crashes;
    VECTOR_EACH (note, &series->digest.notes.all)
        if (note->kind == NOTE_CRASH && note->is_serious)
            catalog_warn(stream->catalog, "in run %s, %s", units_count(series->runs + 1).text,
                         note->text);
    series->summary.unmatched_ends += earlier.unmatched_ends;
    series->summary.unfinished_spans += earlier.unfinished_spans;
    moments_add(&series->elapsed, stream->end_ns - stream->start_ns);
    series->runs++;
    series->keeps_names_whole = stream->keeps_names_whole;
    series->skipped.size = 0;
    for (uint32_t id = 1; id < catalog_skipped_end(stream->catalog); id++)
        skip_as_json(&series->skipped, stream->catalog, id);
    return NULL;
}

static void print_row_as_json(const struct sonde_series *series, size_t id, struct printer *printer)
{
    const struct digest_entry *entry = &series->digest.entries.items[id];
    const struct moments *count = moments_of(series, id, QUANTITY_COUNT);
    struct buffer *out = &printer->text;
    if (digest_refusal(&series->digest, id) || (count->sum == 0 && !series->options.all))
        return;
    json_open_line(out, "row");
    digest_identity_as_json(out, &series->digest, id);
    for (enum quantity quantity = 0; quantity < QUANTITY_SUM; quantity++)
        if (quantity_applies(entry->kind, quantity, &series->options))
            json_wide(out, quantity_key(entry->kind, quantity),
                      mean_of(series, moments_of(series, id, quantity)));
    if (quantity_applies(entry->kind, QUANTITY_SUM, &series->options)) {
        json_open_object(out, "sum");
        json_wide(out, series->options.sums[0],
                  mean_of(series, moments_of(series, id, QUANTITY_SUM)));
        json_close_object(out);
    }
    json_real(out, "stddev", deviation_of(series, count));
    json_close_line(out);
}

static void print_row_separated(const struct sonde_series *series, size_t id,
                                struct printer *printer)
{
    const struct digest_entry *entry = &series->digest.entries.items[id];
    const struct moments *count = moments_of(series, id, QUANTITY_COUNT);
    const char *separator = series->options.separator;
    bool is_time = entry->kind == DIGEST_COUNTER && entry->is_time;
    struct buffer *out = &printer->text;
    if (digest_refusal(&series->digest, id))
        buffer_text(out, "<not supported>");
    else if (is_time)
        buffer_format(out, "%.2f", (double)mean_of(series, count) / NS_PER_MS);
    else
        text_append_wide(out, mean_of(series, count));
    buffer_format(out, "%s%s%s", separator, is_time ? "msec" : "", separator);
    text_append_field(out, entry->name, separator);
    buffer_format(out, "%s%.2f%%", separator, error_percent(series, count));
}

static void add_row(const struct sonde_series *series, size_t id, struct table *table)
{
    const struct digest_entry *entry = &series->digest.entries.items[id];
    const char *refusal = digest_refusal(&series->digest, id);
    SCOPED_BUFFER text = {0};
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++) {
        if (!quantity_applies(entry->kind, quantity, &series->options))
            continue;
        const struct moments *moments = moments_of(series, id, quantity);
        text.size = 0;
        amount_as_text(&text, entry, quantity, mean_of(series, moments));
        table_cell(table, refusal ? "not counted" : buffer_string(&text));
        SCOPED_FREE char *error = text_format("±%.1f%%", error_percent(series, moments));
        table_cell(table, refusal ? NULL : error);
    }
    table_cell(table, entry->name);
    table_cell(table, refusal);
}

struct ranked_entry {
    uint64_t rank;
    size_t id;
};

static void print_kind(const struct sonde_series *series, enum digest_kind kind,
                       const struct ranked_entry *order, struct printer *printer)
{
    struct table table = {.printer = printer};
    struct short_text titles[QUANTITY_END];
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++) {
        if (!quantity_applies(kind, quantity, &series->options))
            continue;
        const char *title = quantity_title(kind, quantity);
        (void)snprintf(titles[quantity].text, sizeof titles->text, "%c%s", toupper(*title),
                       title + 1);
        table_column(&table, titles[quantity].text, COLUMN_NUMBER, STYLE_PLAIN);
        table_column(&table, "", COLUMN_NUMBER, STYLE_FAINT);
    }
    if (digest_kind_is_by_stack(kind))
        table_column(&table, "Stack", COLUMN_LIST, STYLE_ACCENT);
    else
        table_column(&table, "Event",
                     series->options.by || series->options.per ? COLUMN_TEXT : COLUMN_NAME,
                     STYLE_ACCENT);
    table_column(&table, "", COLUMN_TEXT, STYLE_FAINT);
    size_t usual = printer->is_terminal ? TERMINAL_ROWS : SIZE_MAX, count = 0;
    size_t limit = series->options.limit ? series->options.limit : usual;
    for (size_t i = 0; i < series->digest.entries.count; i++) {
        size_t id = kind == DIGEST_COUNTER ? i : order[i].id;
        if (series->digest.entries.items[id].kind == kind && count++ < limit)
            add_row(series, id, &table);
    }
    table_finish(&table);
    if (count > limit)
        printer_line(printer, STYLE_FAINT, ELLIPSIS " and %s more; --limit 0 shows all",
                     units_count(count - limit).text);
    if (count)
        printer_blank_line(printer);
}

static bool has_loose_ends(const struct sonde_series *series)
{
    return series->summary.unmatched_ends || series->summary.unfinished_spans;
}

static void print_as_text(const struct sonde_series *series, const struct ranked_entry *order,
                          struct printer *printer)
{
    for (enum digest_kind kind = 0; kind < DIGEST_KIND_END; kind++)
        print_kind(series, kind, order, printer);
    printer_line(printer, STYLE_PLAIN, "%s ±%.1f%% elapsed; means of %s run%s, with their errors",
                 units_time((uint64_t)mean_of(series, &series->elapsed)).text,
                 error_percent(series, &series->elapsed), units_count(series->runs).text,
                 plural(series->runs));
    if (series->summary.skipped || series->summary.lost)
        printer_line(printer, STYLE_PLAIN, "%s of %s points skipped; %s events lost",
                     units_count(series->summary.skipped).text,
                     units_count(series->summary.points).text,
                     units_count(series->summary.lost).text);
    if (has_loose_ends(series))
        printer_line(printer, STYLE_PLAIN,
                     "Spans, in all runs: %s unmatched end%s; %s start%s never ended.",
                     units_count(series->summary.unmatched_ends).text,
                     plural(series->summary.unmatched_ends),
                     units_count(series->summary.unfinished_spans).text,
                     plural(series->summary.unfinished_spans));
    /* What the notes say of how it was measured is the same for every run. */
    VECTOR_EACH (note, &series->digest.notes.all)
        if (note->kind == NOTE_ESTIMATED || note->kind == NOTE_FILTERED)
            print_note(printer, note);
}

static void print_ending_as_json(const struct sonde_series *series, struct buffer *out)
{
    buffer_append(out, series->skipped.data, series->skipped.size);
    json_open_line(out, "summary");
    summary_as_json(out, &series->summary);
    if (has_loose_ends(series)) {
        json_unsigned(out, "unmatched_ends", series->summary.unmatched_ends);
        json_unsigned(out, "unfinished_spans", series->summary.unfinished_spans);
    }
    limit_as_json(out, &series->options);
    json_unsigned(out, "runs", series->runs);
    json_wide(out, "elapsed_ns", mean_of(series, &series->elapsed));
    json_close_line(out);
}

struct sonde_error *sonde_series_print(struct sonde_series *series, FILE *file)
{
    struct printer printer = printer_on(file);
    printer.keeps_names_whole = series->keeps_names_whole;
    size_t count = series->digest.entries.count;
    SCOPED_FREE struct ranked_entry *order = NEW_ARRAY(struct ranked_entry, count);
    for (size_t id = 0; id < count; id++)
        order[id] = (struct ranked_entry){
            ~(uint64_t)mean_of(series, moments_of(series, id, QUANTITY_COUNT)), id};
    sort_by_key(order, count, sizeof *order);

    if (!series->options.json && !series->options.separator) {
        print_as_text(series, order, &printer);
        return printer_finish(&printer);
    }
    for (size_t i = 0; i < count && (i < series->options.limit || !series->options.limit); i++) {
        (series->options.json ? print_row_as_json : print_row_separated)(series, order[i].id,
                                                                         &printer);
        printer_end_line(&printer);
    }
    if (series->options.json)
        print_ending_as_json(series, &printer.text);
    return printer_finish(&printer);
}
