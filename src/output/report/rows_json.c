#include "base/json.h"
#include "output/report/report.h"
#include "stream/system_calls.h"

static void durations_as_json(struct buffer *out, const struct measures *measures)
{
    json_unsigned(out, "total_ns", measures->total_ns);
    json_unsigned(out, "self_ns", measures->self_ns);
    json_unsigned(out, "min_ns", measures->durations.min);
    json_unsigned(out, "max_ns", measures->durations.max);
    json_unsigned(out, "mean_ns", durations_mean(&measures->durations));
    json_unsigned(out, "p50_ns", durations_percentile(&measures->durations, 50));
    json_unsigned(out, "p99_ns", durations_percentile(&measures->durations, 99));
    cuts_as_json(out, measures->cut);
}

static void counter_as_json(struct buffer *out, const struct row *row)
{
    const struct measures *measures = row_measures(row);
    if (!measures->enabled_ns)
        return;
    json_unsigned(out, "raw_count", row->count);
    json_unsigned(out, "enabled_ns", measures->enabled_ns);
    json_unsigned(out, "running_ns", measures->running_ns);
}

static void sums_as_json(struct buffer *out, const struct grouping *grouping, const struct row *row)
{
    json_open_object(out, "sum");
    for (size_t i = 0; i < grouping->sum_count && row->measures; i++) {
        const struct sum *sum = &row->measures->sums[i];
        const char *name = grouping->names.items[grouping->key_count + i];
        if (sum->has_real)
            json_real(out, name, sum_as_real(sum));
        else if (sum->count)
            json_wide(out, name, sum->whole);
    }
    json_close_object(out);
}

static void histogram_as_json(struct buffer *out, const struct histogram *histogram)
{
    json_open_array(out, "hist");
    VECTOR_EACH (bar, &histogram->bars) {
        json_open_object(out, NULL);
        json_wide(out, "low", histogram_bucket_low(bar->bucket));
        json_wide(out, "high", histogram_bucket_low(bar->bucket + 1));
        json_unsigned(out, "count", bar->count);
        json_close_object(out);
    }
    json_close_array(out);
}

/* By point: how many samples have its function anywhere in their stack. */
static struct map inclusive_counts(struct report *report, const struct row_order *order)
{
    struct map counts = {0};
    struct profile *profile = report->profile;
    if (report->aggregate->grouping.key_count || report->options.interval_ns ||
        catalog_stack_end(report->catalog) == 1)
        return counts;
    for (uint32_t type = 1; type < catalog_type_end(report->catalog); type++) {
        if (catalog_type(report->catalog, type)->role != ROLE_COUNTER ||
            !profile_weigh(profile, type))
            continue;
        VECTOR_EACH (entry, &order->rows) {
            if (catalog_point(report->catalog, entry->row)->type != type)
                continue;
            uint32_t function = function_of_point(&profile->functions, entry->row);
            if (function < profile->weights.count &&
                profile->weights.items[function].inclusive_count)
                map_put(&counts, entry->row, profile->weights.items[function].inclusive_count);
        }
    }
    return counts;
}

static void row_as_json(struct report *report, const struct ordered_row *entry, uint64_t inclusive)
{
    struct buffer *out = &report->printer.text;
    const struct grouping *grouping = &report->aggregate->grouping;
    const struct row *row = &report->aggregate->rows.items[entry->row];
    const struct measures *measures = row_measures(row);
    const char *unit = row_type(report->aggregate, entry->row)->unit;

    json_open_line(out, "row");
    row_identity_as_json(out, report->aggregate, entry->row);
    json_unsigned(out, "count", row_scaled_count(row));
    if (entry->kind == ROW_CALLS)
        durations_as_json(out, measures);
    if (type_is_system_call(row_type(report->aggregate, entry->row)))
        json_unsigned(out, "errors", measures->errors);
    if (entry->kind == ROW_COUNTER)
        counter_as_json(out, row);
    if (entry->kind == ROW_SAMPLES)
        json_unsigned(out, "period", measures->period);
    if (inclusive)
        json_unsigned(out, "inclusive", inclusive);
    if (unit)
        json_string(out, "unit", unit);
    if (grouping->sum_count)
        sums_as_json(out, grouping, row);
    if (grouping->has_histogram)
        histogram_as_json(out, &measures->histogram);
    if (measures->unmeasured)
        json_unsigned(out, "unmeasured", measures->unmeasured);
    if (report->options.interval_ns)
        json_unsigned(out, "interval_end_ns", report->until_ns - report->stream->start_ns);
    json_close_line(out);
}

void print_rows_as_json(struct report *report, const struct row_order *order)
{
    struct map inclusive = inclusive_counts(report, order);
    size_t count = MIN(order->rows.count, report_limit(report, SIZE_MAX));
    for (size_t i = 0; i < count; i++) {
        row_as_json(report, &order->rows.items[i], map_get(&inclusive, order->rows.items[i].row));
        printer_end_line(&report->printer);
    }
    map_free(&inclusive);
}
