/* What a gate has found, as text and as JSON. */
#include "base/json.h"
#include "base/units.h"
#include "output/compare/gate.h"
#include "output/table.h"

#include <math.h>

#define GONE_ROWS_NAMED 3
#define COLUMNS_OF_NAME 60

/* Sizes are exact, since a limit may be passed by a few bytes in many megabytes. */
static void add_amount(struct table *table, const struct gate *gate, const struct excess *excess,
                       const char *sign, long double amount)
{
    const struct figures_row *row = &gate->figures.rows.items[excess->row];
    size_t measure = excess->limit->measure;
    enum measure_unit unit = row_measures_table[measure].unit;
    bool is_time =
        unit == MEASURE_IN_NS ||
        (row->is_time && measure == (row->kind == DIGEST_SAMPLES ? MEASURE_PERIOD : MEASURE_COUNT));
    uint64_t size = (uint64_t)MIN(fabsl(amount), UINT64_MAX);
    SCOPED_BUFFER text = {0};
    buffer_format(&text, "%s%s", amount < 0 ? "-" : sign, row->is_approximate ? "~" : "");
    if (amount != truncl(amount))
        buffer_format(&text, "%Lg", fabsl(amount));
    else
        buffer_text(&text, (is_time ? units_time : units_count)(size).text);
    buffer_text(&text, unit == MEASURE_IN_BYTES && row->kind != DIGEST_DESCRIPTORS ? " B" : "");
    table_cell(table, buffer_string(&text));
}

static void print_excesses(struct printer *printer, const struct gate *gate)
{
    struct table table = {.printer = printer};
    table_column(&table, "Above the limit", COLUMN_TEXT, STYLE_BAD);
    table_column(&table, "Old", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "New", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Growth", COLUMN_NUMBER, STYLE_BAD);
    table_column(&table, "", COLUMN_NUMBER, STYLE_BAD);
    table_column(&table, "Row", COLUMN_LIST, STYLE_ACCENT);
    VECTOR_EACH (excess, &gate->excesses) {
        SCOPED_FREE char *limit = text_format(
            "%s=%s", row_measures_table[excess->limit->measure].key, excess->limit->text);
        long double growth = excess->new - excess->old;
        SCOPED_FREE char *share = excess->old == 0
                                      ? text_copy("new")
                                      : text_format("%+.1Lf%%", 100 * growth / fabsl(excess->old));
        table_cell(&table, limit);
        add_amount(&table, gate, excess, "", excess->old);
        add_amount(&table, gate, excess, "", excess->new);
        add_amount(&table, gate, excess, "+", growth);
        table_cell(&table, share);
        table_cell(&table, gate->figures.rows.items[excess->row].name);
    }
    table_finish(&table);
}

static void print_gone_rows(struct printer *printer, const struct gate *gate)
{
    SCOPED_BUFFER names = {0};
    size_t count = 0;
    VECTOR_EACH (row, &gate->figures.rows) {
        if (row->measures[SIDE_NEW] || count++ >= GONE_ROWS_NAMED)
            continue;
        buffer_text(&names, names.size ? "; " : "");
        text_append_clipped(&names, row->name, COLUMNS_OF_NAME);
    }
    if (count)
        printer_line(printer, STYLE_PLAIN, "%s row%s gone: %s%s", units_count(count).text,
                     count == 1 ? " is" : "s are", buffer_string(&names),
                     count > GONE_ROWS_NAMED ? "; " ELLIPSIS : "");
}

void print_verdict(struct printer *printer, const struct gate *gate)
{
    if (!gate->limits.count)
        return;
    print_gone_rows(printer, gate);
    VECTOR_EACH (key, &gate->unmeasured)
        printer_line(printer, STYLE_BAD, "Neither side has %s, so its limit was not checked.",
                     *key);
    if (gate->verdict == VERDICT_PASSED)
        printer_line(printer, STYLE_GOOD, "Within the limits: %s row%s checked.",
                     units_count(gate->checked).text, plural(gate->checked));
    if (!gate->excesses.count)
        return;
    printer_blank_line(printer);
    print_excesses(printer, gate);
}

static void amount_as_json(struct buffer *out, const char *key, long double amount)
{
    if (amount == truncl(amount))
        json_wide(out, key, (__int128_t)amount);
    else
        json_real(out, key, (double)amount);
}

void print_excesses_as_json(struct printer *printer, const struct gate *gate)
{
    struct buffer *out = &printer->text;
    VECTOR_EACH (excess, &gate->excesses) {
        const struct figures_row *row = &gate->figures.rows.items[excess->row];
        json_open_line(out, "regression");
        json_key(out, NULL);
        buffer_text(out, row->identity);
        if (row->is_approximate)
            json_bool(out, "approximate", true);
        json_string(out, "measure", row_measures_table[excess->limit->measure].key);
        json_string(out, "limit", excess->limit->text);
        amount_as_json(out, "old", excess->old);
        amount_as_json(out, "new", excess->new);
        json_close_line(out);
        printer_end_line(printer);
    }
}

void verdict_as_json(struct buffer *out, const struct gate *gate)
{
    static const char *const verdicts[] = {
        [VERDICT_PASSED] = "passed", [VERDICT_FAILED] = "failed", [VERDICT_UNKNOWN] = "unknown"};
    if (!gate->limits.count)
        return;
    json_open_object(out, "gate");
    json_string(out, "verdict", verdicts[gate->verdict]);
    json_unsigned(out, "checked", gate->checked);
    json_unsigned(out, "failed", gate->failed_rows);
    json_unsigned(out, "new", gate->new_rows);
    json_unsigned(out, "gone", gate->gone_rows);
    json_open_array(out, "unmeasured");
    VECTOR_EACH (key, &gate->unmeasured)
        json_string(out, NULL, *key);
    json_close_array(out);
    json_open_array(out, "doubts");
    VECTOR_EACH (doubt, &gate->doubts)
        json_string(out, NULL, *doubt);
    json_close_array(out);
    json_close_object(out);
}
