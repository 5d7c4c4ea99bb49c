/* The locks' part in a report. */
#include "base/json.h"
#include "base/units.h"
#include "output/places.h"
#include "output/report/report.h"
#include "stream/names.h"

enum {
    TERMINAL_LOCKS = 20,
    TERMINAL_DETAILS = 3, /* locks, and stacks of each kind for each */
};

/* Grouped or as a graph, the events of locks are rows like any others. */
bool report_has_lock_part(const struct report *report)
{
    const struct sonde_report_options *options = &report->options;
    return report->locks && !options->by && !options->per && !options->sums &&
           !options->histogram && !options->separator && options->view == SONDE_REPORT_TABLE;
}

size_t report_take_lock_events(struct report *report, const struct event **events, size_t count)
{
    if (!report->locks && catalog_has_locks(report->catalog)) {
        report->locks = locks_new(report->catalog, report->stream->from_ns);
        report->locks->least_ns = report->options.min_duration_ns;
    }
    if (!report->locks)
        return count;
    bool takes_all = report_has_lock_part(report);
    report->events_of_rows.count = 0;
    for (const struct event *event = *events; event < *events + count; event++) {
        enum lock_event_type type = locks_add(report->locks, event);
        if (takes_all && type && type != LOCK_WAIT_TYPE)
            continue;
        /* Waits stay, since they are no part of the own time of the calls round them. */
        VECTOR_PUSH(&report->events_of_rows, *event);
        if (takes_all && type)
            VECTOR_LAST(&report->events_of_rows)->stack = 0;
    }
    *events = report->events_of_rows.items;
    return report->events_of_rows.count;
}

static bool has_selected_frame(const struct report *report, const lock_shares *shares)
{
    SCOPED_BUFFER scratch = {0};
    const struct catalog *catalog = report->catalog;
    VECTOR_EACH (share, shares)
        for (uint32_t at = share->stack; at; at = catalog_stack(catalog, at)->caller)
            if (report_selects(report, frame_symbol_name(catalog, catalog_stack(catalog, at)->frame,
                                                         false, &scratch)))
                return true;
    return false;
}

static int compare_by_key(const void *first, const void *second, void *data)
{
    const struct lock_row *a = *(const struct lock_row *const *)first;
    const struct lock_row *b = *(const struct lock_row *const *)second;
    enum sort_key key = *(const enum sort_key *)data;
    if (key == SORT_COUNT)
        return (a->count < b->count) - (a->count > b->count);
    if (key == SORT_MAX)
        return (a->max_wait_ns < b->max_wait_ns) - (a->max_wait_ns > b->max_wait_ns);
    return strcmp(a->name, b->name);
}

/* With functions asked for, the locks that those waited for or made others wait for. */
static lock_order selected_locks(struct report *report)
{
    lock_order order = locks_in_order(report->locks);
    size_t kept = 0;
    VECTOR_EACH (row, &order)
        if (!report->options.functions || has_selected_frame(report, &(*row)->waiters) ||
            has_selected_frame(report, &(*row)->holders))
            order.items[kept++] = *row;
    order.count = kept;
    if (kept &&
        (report->sort == SORT_COUNT || report->sort == SORT_MAX || report->sort == SORT_NAME))
        qsort_r(order.items, kept, VECTOR_ITEM_SIZE(&order), compare_by_key, &report->sort);
    return order;
}

static void shares_as_json(struct report *report, const char *key, const lock_shares *unordered)
{
    struct buffer *out = &report->printer.text;
    SCOPED_FREE lock_shares shares = lock_shares_in_order(unordered);
    json_open_array(out, key);
    VECTOR_EACH (share, &shares) {
        json_open_object(out, NULL);
        stack_as_json(out, "stack", report->catalog, share->stack);
        json_unsigned(out, "count", share->count);
        json_unsigned(out, "total_ns", share->total_ns);
        cuts_as_json(out, (struct cut_counts){.unfinished = share->unfinished});
        json_close_object(out);
    }
    json_close_array(out);
}

static void print_lock_as_json(struct report *report, const struct lock_row *row)
{
    struct buffer *out = &report->printer.text;
    json_open_line(out, "lock");
    json_string(out, "event", LOCK_EVENT);
    json_string(out, "lock", row->name);
    json_hex(out, "address", row->address);
    if (lock_variable_length(row))
        json_bytes(out, "name", row->name, lock_variable_length(row));
    json_string(out, "kind", row->kind);
    json_signed(out, "pid", row->pid);
    if (row->is_shared)
        json_bool(out, "shared", true);
    json_unsigned(out, "count", row->count);
    json_unsigned(out, "contended", row->contended);
    json_unsigned(out, "wait_ns", row->wait_ns);
    json_unsigned(out, "max_wait_ns", row->max_wait_ns);
    json_unsigned(out, "hold_ns", row->hold_ns);
    json_unsigned(out, "unknown_holder_ns", row->wait_ns - row->caused_ns);
    if (row->failed)
        json_unsigned(out, "failed", row->failed);
    if (row->still_held)
        json_unsigned(out, "still_held", row->still_held);
    cuts_as_json(out, row->cut);
    if (report->options.interval_ns)
        json_unsigned(out, "interval_end_ns", report->until_ns - report->stream->start_ns);
    shares_as_json(report, "waiters", &row->waiters);
    shares_as_json(report, "holders", &row->holders);
    json_close_line(out);
    printer_spill(&report->printer);
}

static void deadlock_as_json(void *data, const struct last_lock_wait *waits, size_t count)
{
    struct buffer *out = data;
    json_open_line(out, "deadlock");
    json_open_array(out, "tids");
    for (size_t i = 0; i < count; i++)
        json_signed(out, NULL, waits[i].tid);
    json_close_array(out);
    json_close_line(out);
}

static void print_table(struct report *report, const lock_order *order)
{
    static const char *const titles[] = {"Waited", "Waits", "Longest", "Taken", "Held"};
    bool has_processes = false;
    VECTOR_EACH (row, order)
        has_processes |= (*row)->pid != order->items[0]->pid;
    struct table table = {.printer = &report->printer};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_column(&table, titles[i], COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "Process", COLUMN_NUMBER, STYLE_FAINT);
    table_column(&table, "Kind", COLUMN_TEXT, STYLE_FAINT);
    table_column(&table, "Lock", COLUMN_NAME, STYLE_PLAIN);
    table_column(&table, "", COLUMN_TEXT, STYLE_FAINT);
    size_t shown = MIN(order->count, report_limit(report, TERMINAL_LOCKS));
    SCOPED_BUFFER text = {0};
    for (size_t i = 0; i < shown; i++) {
        const struct lock_row *row = order->items[i];
        table_cell(&table, row->contended ? units_time(row->wait_ns).text : NULL);
        table_cell(&table, units_count(row->contended).text);
        table_cell(&table, row->contended ? units_time(row->max_wait_ns).text : NULL);
        table_cell(&table, row->count ? units_count(row->count).text : NULL);
        table_cell(&table, row->hold_ns ? units_time(row->hold_ns).text : NULL);
        SCOPED_FREE char *pid = has_processes ? text_format("%d", row->pid) : NULL;
        table_cell(&table, pid);
        table_cell(&table, row->kind);
        table_cell(&table, row->name);
        table_cell(&table, lock_remarks(row, &text));
    }
    table_finish(&table);
    report_note_more(report, order->count - shown, "lock");
}

static void print_shares(struct report *report, const struct lock_row *row,
                         const lock_shares *unordered, const char *verb)
{
    SCOPED_FREE lock_shares shares = lock_shares_in_order(unordered);
    size_t shown = MIN(shares.count, report_limit(report, TERMINAL_DETAILS));
    for (const struct lock_share *share = shares.items; share < shares.items + shown; share++) {
        printer_line(&report->printer, STYLE_PLAIN, "  %s %s (%s) in %s wait%s%s", verb,
                     units_time(share->total_ns).text,
                     units_share(share->total_ns, row->wait_ns).text,
                     units_count(share->count).text, plural(share->count),
                     share->unfinished ? ", and still does" : "");
        report_append_stack(report, &report->printer.text, share->stack);
    }
    report_note_more(report, shares.count - shown, "stack");
}

static void print_details(struct report *report, const struct lock_row *row)
{
    enum {
        NOTABLE_PART = 200
    };
    uint64_t unknown = row->wait_ns - row->caused_ns;
    report_begin_section(report);
    printer_line(&report->printer, STYLE_HEADING, "%s: %s of waiting", row->name,
                 units_time(row->wait_ns).text);
    if (!lock_variable_length(row) && !row->is_shared && MAX(row->count, row->contended) > 1)
        printer_line(&report->printer, STYLE_FAINT,
                     "  This is every lock at that address, up to one that was destroyed");
    print_shares(report, row, &row->holders, "Holder caused");
    if (unknown > row->wait_ns / NOTABLE_PART && row->holders.count)
        printer_line(&report->printer, STYLE_FAINT, "  The holders of %s (%s) are not known",
                     units_time(unknown).text, units_share(unknown, row->wait_ns).text);
    print_shares(report, row, &row->waiters, "Waiter waited");
}

static void print_as_text(struct report *report, const lock_order *order)
{
    report_begin_section(report);
    if (!order->count)
        return printer_line(&report->printer, STYLE_PLAIN, "No lock was taken or waited for.");
    print_table(report, order);
    size_t most = report->options.interval_ns ? 0 : report_limit(report, TERMINAL_DETAILS);
    for (size_t i = 0; i < MIN(order->count, most); i++)
        if (order->items[i]->contended)
            print_details(report, order->items[i]);
}

void print_locks(struct report *report)
{
    if (!report->locks && catalog_has_locks(report->catalog))
        report->locks = locks_new(report->catalog, report->stream->from_ns);
    if (!report_has_lock_part(report))
        return;
    SCOPED_FREE lock_order order = selected_locks(report);
    if (!report->options.json)
        return print_as_text(report, &order);
    for (size_t i = 0; i < MIN(order.count, report_limit(report, SIZE_MAX)); i++)
        print_lock_as_json(report, order.items[i]);
    locks_visit_deadlocks(report->locks, deadlock_as_json, &report->printer.text);
}
