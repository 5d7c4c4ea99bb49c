#include "base/json.h"
#include "base/sized.h"
#include "base/sort.h"
#include "base/units.h"
#include "output/compare/digest.h"
#include "output/compare/gate.h"
#include "output/notes.h"
#include "output/table.h"

#include <sonde/compare.h>

#define TERMINAL_ROWS 30

struct change {
    uint64_t rank;
    size_t entry;
};

struct diff {
    struct sonde_report_options options;
    struct printer printer;
    struct digest digest; /* with the new amounts */
    struct amounts old;
    struct notes notes;
    VECTOR(struct change) changes; /* of the kind being printed, largest first */
    struct buffer scratch;
    bool has_changes;
};

static struct sonde_error *check_sort(const char *sort)
{
    for (enum digest_kind kind = 0; kind < DIGEST_KIND_END; kind++)
        for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++)
            if (!sort || (quantity_title(kind, quantity) &&
                          strcmp(quantity_title(kind, quantity), sort) == 0))
                return NULL;
    return error_hint(error_new("cannot compare by '%s'", sort),
                      "Sort by count, total, self, sum, bytes, leaked, peak or wasted.");
}

static enum quantity leading_quantity(const struct diff *diff, enum digest_kind kind)
{
    static const enum quantity usual[DIGEST_KIND_END] = {
        [DIGEST_CALLS] = QUANTITY_SELF,         [DIGEST_SAMPLES] = QUANTITY_PERIOD,
        [DIGEST_WAITS] = QUANTITY_TOTAL,        [DIGEST_HEAP] = QUANTITY_BYTES,
        [DIGEST_DESCRIPTORS] = QUANTITY_LEAKED, [DIGEST_MAPPINGS] = QUANTITY_BYTES,
        [DIGEST_LOCKS] = QUANTITY_TOTAL};
    const char *sort = diff->options.sort ? diff->options.sort : "sum";
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++)
        if (quantity_applies(kind, quantity, &diff->options) &&
            (strcmp(quantity_title(kind, quantity), sort) == 0 ||
             strcmp(quantity_key(kind, quantity), sort) == 0))
            return quantity;
    return usual[kind];
}

static __int128_t change_of(const struct diff *diff, size_t entry, enum quantity quantity)
{
    return amount_of(&diff->digest.amounts, entry, quantity) -
           amount_of(&diff->old, entry, quantity);
}

static bool has_changed(const struct diff *diff, size_t entry)
{
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++)
        if (change_of(diff, entry, quantity))
            return true;
    return false;
}

static void find_changes(struct diff *diff, enum digest_kind kind)
{
    enum quantity leading = leading_quantity(diff, kind);
    diff->changes.count = 0;
    for (size_t id = 0; id < diff->digest.entries.count; id++) {
        if (diff->digest.entries.items[id].kind != kind || digest_refusal(&diff->digest, id) ||
            !(diff->options.all || has_changed(diff, id)))
            continue;
        __int128_t change = change_of(diff, id, leading);
        uint64_t size = (uint64_t)MIN(change < 0 ? -change : change, UINT64_MAX);
        VECTOR_PUSH(&diff->changes, (struct change){~size, id});
    }
    sort_by_key(diff->changes.items, diff->changes.count, sizeof *diff->changes.items);
}

/* Those of `amounts`, less those of `less`. */
static void amounts_as_json(struct diff *diff, const char *key, size_t id,
                            const struct amounts *amounts, const struct amounts *less)
{
    enum digest_kind kind = diff->digest.entries.items[id].kind;
    struct buffer *out = &diff->printer.text;
    json_open_object(out, key);
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++)
        if (quantity_applies(kind, quantity, &diff->options))
            json_wide(out, quantity_key(kind, quantity),
                      amount_of(amounts, id, quantity) - amount_of(less, id, quantity));
    json_close_object(out);
}

static void print_change_as_json(struct diff *diff, size_t id)
{
    static const struct amounts nothing;
    struct buffer *out = &diff->printer.text;
    json_open_line(out, "change");
    digest_identity_as_json(out, &diff->digest, id);
    amounts_as_json(diff, "old", id, &diff->old, &nothing);
    amounts_as_json(diff, "new", id, &diff->digest.amounts, &nothing);
    amounts_as_json(diff, "delta", id, &diff->digest.amounts, &diff->old);
    json_close_line(out);
    printer_end_line(&diff->printer);
}

static enum style style_of(__int128_t change)
{
    return change > 0 ? STYLE_BAD : change < 0 ? STYLE_GOOD : STYLE_FAINT;
}

static void add_amount(struct diff *diff, struct table *table, size_t id, enum quantity quantity,
                       __int128_t amount, bool is_change)
{
    diff->scratch.size = 0;
    buffer_text(&diff->scratch, is_change && amount > 0 ? "+" : "");
    if (is_change && !amount)
        buffer_text(&diff->scratch, "=");
    else
        amount_as_text(&diff->scratch, &diff->digest.entries.items[id], quantity, amount);
    table_styled_cell(table, buffer_string(&diff->scratch),
                      is_change ? style_of(amount) : STYLE_PLAIN);
}

static struct short_text ratio_as_text(__int128_t old, __int128_t new)
{
    struct short_text out = {""};
    double ratio = old ? (double)new / (double)old : 0;
    if (old == new)
        return out;
    if (!old || !new)
        (void)snprintf(out.text, sizeof out.text, "%s", old ? "gone" : "new");
    else if (ratio >= 10)
        (void)snprintf(out.text, sizeof out.text, "×%.0f", MIN(ratio, 1e20));
    else
        (void)snprintf(out.text, sizeof out.text, "%+.1f%%", MAX(100 * (ratio - 1), -1e20));
    return out;
}

static void add_change(struct diff *diff, struct table *table, size_t id, enum quantity leading)
{
    const struct digest_entry *entry = &diff->digest.entries.items[id];
    __int128_t old = amount_of(&diff->old, id, leading), new = old + change_of(diff, id, leading);
    add_amount(diff, table, id, leading, old, false);
    add_amount(diff, table, id, leading, new, false);
    add_amount(diff, table, id, leading, new - old, true);
    table_styled_cell(table, ratio_as_text(old, new).text, style_of(new - old));
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++)
        if (quantity != leading && quantity_applies(entry->kind, quantity, &diff->options))
            add_amount(diff, table, id, quantity, change_of(diff, id, quantity), true);
    table_cell(table, entry->name);
}

static void add_column(struct table *table, struct pool *titles, const char *word,
                       const char *title)
{
    SCOPED_FREE char *text = text_format("%s %s", word, title);
    table_column(table, pool_text(titles, text, strlen(text)), COLUMN_NUMBER, STYLE_PLAIN);
}

static void print_changes(struct diff *diff, enum digest_kind kind, size_t shown)
{
    enum quantity leading = leading_quantity(diff, kind);
    struct table table = {.printer = &diff->printer};
    struct pool titles = {0};
    add_column(&table, &titles, "Old", quantity_title(kind, leading));
    add_column(&table, &titles, "New", quantity_title(kind, leading));
    table_column(&table, "Change", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(&table, "", COLUMN_NUMBER, STYLE_PLAIN);
    for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++)
        if (quantity != leading && quantity_applies(kind, quantity, &diff->options))
            add_column(&table, &titles, "Δ", quantity_title(kind, quantity));
    if (digest_kind_is_by_stack(kind))
        table_column(&table, "Stack", COLUMN_LIST, STYLE_ACCENT);
    else
        table_column(&table, "Event",
                     diff->options.by || diff->options.per ? COLUMN_TEXT : COLUMN_NAME,
                     STYLE_ACCENT);
    for (size_t i = 0; i < shown; i++)
        add_change(diff, &table, diff->changes.items[i].entry, leading);
    table_finish(&table);
    pool_free(&titles);
    if (shown < diff->changes.count)
        printer_line(&diff->printer, STYLE_FAINT, ELLIPSIS " and %s more; --limit 0 shows all",
                     units_count(diff->changes.count - shown).text);
    printer_blank_line(&diff->printer);
}

static void print_kind(struct diff *diff, enum digest_kind kind)
{
    find_changes(diff, kind);
    size_t limit = diff->options.limit;
    if (!limit)
        limit = diff->printer.is_terminal && !diff->options.json ? TERMINAL_ROWS : SIZE_MAX;
    size_t shown = MIN(diff->changes.count, limit);
    diff->has_changes |= shown > 0;
    for (size_t i = 0; i < shown && diff->options.json; i++)
        print_change_as_json(diff, diff->changes.items[i].entry);
    if (shown && !diff->options.json)
        print_changes(diff, kind, shown);
}

/* `command` may be NULL. */
static void print_side(struct diff *diff, const char *label, struct sonde_summary summary,
                       const char *command)
{
    uint64_t elapsed = summary.end_ns - MIN(summary.start_ns, summary.end_ns);
    struct buffer *out = &diff->printer.text;
    if (diff->options.json) {
        json_open_object(out, label);
        json_unsigned(out, "events", summary.events);
        json_unsigned(out, "skipped", summary.skipped);
        json_unsigned(out, "lost", summary.lost);
        json_bool(out, "complete", summary.complete);
        json_unsigned(out, "elapsed_ns", elapsed);
        json_close_object(out);
        return;
    }
    SCOPED_BUFFER line = {0};
    buffer_format(&line, "%s: %s event%s in %s", label, units_count(summary.events).text,
                  plural(summary.events), units_time(elapsed).text);
    if (summary.skipped)
        buffer_format(&line, ", %s skipped", units_count(summary.skipped).text);
    if (summary.lost)
        buffer_format(&line, ", %s lost", units_count(summary.lost).text);
    buffer_format(&line, "%s%s%s", summary.complete ? "" : ", incomplete", command ? ", of " : "",
                  command ? command : "");
    text_append_fitted(out, buffer_string(&line), diff->printer.columns);
    printer_end_line(&diff->printer);
}

static void print_stream(struct diff *diff, const char *label, const struct sonde_stream *stream)
{
    struct sonde_summary summary = {.size = sizeof summary};
    sonde_stream_summary(stream, &summary);
    print_side(diff, label, summary, catalog_find_property(stream->catalog, PROPERTY_COMMAND));
}

static struct sonde_error *check_options(const struct sonde_report_options *options)
{
    if (options->histogram)
        return error_new("histograms cannot be compared; `sonde report` draws each one");
    return check_sort(options->sort);
}

static void print_kinds(struct diff *diff)
{
    for (enum digest_kind kind = 0; kind < DIGEST_KIND_END; kind++)
        print_kind(diff, kind);
    if (!diff->options.json && !diff->has_changes)
        printer_line(&diff->printer, STYLE_PLAIN, "Nothing grew or shrank.");
}

/* In JSON, they end the summary. */
static void print_notes(struct diff *diff)
{
    if (diff->options.json) {
        notes_as_json(&diff->printer.text, &diff->notes);
        json_close_line(&diff->printer.text);
        return;
    }
    VECTOR_EACH (note, &diff->notes.all)
        print_note(&diff->printer, note);
}

static struct sonde_error *compare_streams(struct diff *diff, struct sonde_stream *old_stream,
                                           struct sonde_stream *new_stream)
{
    TRY(check_options(&diff->options));
    TRY(digest_read(&diff->digest, old_stream, &diff->options));
    notes_add_side(&diff->notes, "Old", &diff->digest.notes);
    diff->old = diff->digest.amounts;
    diff->digest.amounts = (struct amounts){0};
    TRY(digest_read(&diff->digest, new_stream, &diff->options));
    notes_add_side(&diff->notes, "New", &diff->digest.notes);
    notes_add_differences(&diff->notes, old_stream->catalog, new_stream->catalog);

    print_kinds(diff);
    if (diff->options.json)
        json_open_line(&diff->printer.text, "summary");
    print_stream(diff, "old", old_stream);
    print_stream(diff, "new", new_stream);
    print_notes(diff);
    return NULL;
}

static struct sonde_error *finish(struct diff *diff)
{
    digest_free(&diff->digest);
    amounts_free(&diff->old);
    notes_free(&diff->notes);
    VECTOR_FREE(&diff->changes);
    buffer_free(&diff->scratch);
    return printer_finish(&diff->printer);
}

struct sonde_error *sonde_diff(struct sonde_stream *old_stream, struct sonde_stream *new_stream,
                               const struct sonde_report_options *options, FILE *file)
{
    struct diff diff = {.printer = printer_on(file), .digest.streams_stay_open = true};
    TRY(SIZED_COPY(&diff.options, options));
    diff.printer.keeps_names_whole = old_stream->keeps_names_whole || new_stream->keeps_names_whole;
    struct sonde_error *error = compare_streams(&diff, old_stream, new_stream);
    return error_first(error, finish(&diff));
}

static void print_figures_side(struct diff *diff, const char *label,
                               const struct figures_side *side)
{
    if (side->has_summary)
        print_side(diff, label, side->summary, side->command);
}

static struct sonde_error *compare_figures(struct diff *diff, struct gate *gate,
                                           const struct sonde_comparison *comparison)
{
    struct figures *figures = &gate->figures;
    TRY(check_options(&diff->options));
    TRY(gate_add_limits(gate, comparison->limits));
    TRY(figures_read(figures, SIDE_OLD, comparison->old_side, &diff->options));
    TRY(figures_read(figures, SIDE_NEW, comparison->new_side, &diff->options));
    notes_add_side(&diff->notes, "Old", &figures->sides[SIDE_OLD].notes);
    notes_add_side(&diff->notes, "New", &figures->sides[SIDE_NEW].notes);
    figures_note_differences(figures, &diff->notes);
    figures_fill_digest(figures, &diff->options, &diff->digest, &diff->old);
    gate_judge(gate, comparison->strict);

    print_kinds(diff);
    if (diff->options.json) {
        print_excesses_as_json(&diff->printer, gate);
        json_open_line(&diff->printer.text, "summary");
        verdict_as_json(&diff->printer.text, gate);
    }
    print_figures_side(diff, "old", &figures->sides[SIDE_OLD]);
    print_figures_side(diff, "new", &figures->sides[SIDE_NEW]);
    print_notes(diff);
    if (!diff->options.json)
        print_verdict(&diff->printer, gate);
    return gate_error(gate);
}

struct sonde_error *sonde_compare(const struct sonde_comparison *comparison,
                                  const struct sonde_report_options *options, FILE *file)
{
    struct sonde_comparison ours;
    TRY(SIZED_COPY(&ours, comparison));
    if (!ours.old_side || !ours.new_side)
        return sized_explain(error_new("a comparison needs both of its sides"), comparison);
    struct sonde_stream *old = ours.old_side->stream, *new = ours.new_side->stream;
    if (old && new && !ours.limits)
        return sonde_diff(old, new, options, file);

    struct diff diff = {.printer = printer_on(file)};
    TRY(SIZED_COPY(&diff.options, options));
    diff.printer.keeps_names_whole =
        (old && old->keeps_names_whole) || (new &&new->keeps_names_whole);
    struct gate gate = {0};
    struct sonde_error *error = compare_figures(&diff, &gate, &ours);
    gate_free(&gate);
    return error_first(error, finish(&diff));
}
