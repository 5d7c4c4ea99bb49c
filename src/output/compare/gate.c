#include "output/compare/gate.h"

#include "base/units.h"

#include <ctype.h>
#include <math.h>

#define ROWS_IN_MESSAGE 3
#define COLUMNS_OF_NAME 60

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return text_copy_part(start, (size_t)(end - start));
}

static bool parse_term(const char *term, struct growth_limit *limit)
{
    char *end = NULL;
    if (!isdigit((unsigned char)*term) && *term != '.')
        return false;
    long double number = strtold(term, &end);
    if (end > term && strcmp(end, "%") == 0) {
        limit->percent += number;
        return isfinite(number);
    }
    uint64_t amount = 0;
    enum measure_unit unit = row_measures_table[limit->measure].unit;
    bool is_valid = unit == MEASURE_IN_NS ? units_parse_time(term, 1, &amount)
                    : unit == MEASURE_IN_BYTES
                        ? units_parse_bytes(term, &amount)
                        : !*end && number == truncl(number) && units_parse_bytes(term, &amount);
    limit->amount += amount;
    return is_valid;
}

static struct sonde_error *parse_limit(const char *text, struct growth_limit *limit)
{
    static const char *const examples[] = {
        [MEASURE_IN_NUMBERS] = "100", [MEASURE_IN_NS] = "2ms", [MEASURE_IN_BYTES] = "64K"};
    const char *equals = strchr(text, '=');
    if (!equals)
        return error_new("'%s' is not MEASURE=LIMIT, as in count=5%% or leaked_bytes=0", text);
    SCOPED_FREE char *name = copy_trimmed(text, equals);
    TRY(measure_parse(name, &limit->measure));
    limit->text = equals + 1 + strspn(equals + 1, " ");
    for (const char *end = equals; *end;) {
        const char *start = end + 1;
        end = strchrnul(start, '+');
        SCOPED_FREE char *term = copy_trimmed(start, end);
        const char *example = examples[row_measures_table[limit->measure].unit];
        if (!parse_term(term, limit))
            return error_new("the limit of %s is '%s', and not one such as 5%%, %s or 5%%+%s", name,
                             limit->text, example, example);
    }
    return NULL;
}

struct sonde_error *gate_add_limits(struct gate *gate, const char *const *texts)
{
    for (; texts && *texts; texts++) {
        struct growth_limit limit = {0};
        TRY(parse_limit(*texts, &limit));
        VECTOR_PUSH(&gate->limits, limit);
    }
    return NULL;
}

void gate_free(struct gate *gate)
{
    figures_free(&gate->figures);
    VECTOR_FREE(&gate->limits);
    VECTOR_FREE(&gate->excesses);
    VECTOR_FREE(&gate->doubts);
    VECTOR_FREE(&gate->unmeasured);
}

#define DOUBT(gate, ...) \
    VECTOR_PUSH(&(gate)->doubts, pool_format(&(gate)->figures.pool, __VA_ARGS__))

static void doubt_wholeness(struct gate *gate, const struct figures_side *side)
{
    if (side->summary.lost)
        DOUBT(gate, "%s has lost %s event%s", side->name, units_count(side->summary.lost).text,
              plural(side->summary.lost));
    if (side->has_summary && !side->summary.complete)
        DOUBT(gate, "%s is incomplete", side->name);
    if (side->limit && MAX(side->rows - side->heap_rows, side->heap_rows) >= side->limit)
        DOUBT(gate, "%s has only the rows that --limit %s left", side->name,
              units_count(side->limit).text);
}

/* Under these doubts even a row that seems to have grown may not have. */
static void doubt_figures(struct gate *gate)
{
    const struct figures_side *sides = gate->figures.sides;
    for (enum side side = SIDE_OLD; side < SIDES; side++) {
        const struct figures_side *own = &sides[side], *other = &sides[!side];
        doubt_wholeness(gate, own);
        const char *field = text_list_first_alone(&own->fields, &other->fields);
        if (field && other->rows && gate->new_rows + gate->gone_rows == gate->checked)
            DOUBT(gate, "only %s has its rows by %s; group both with the same --by or --per",
                  own->name, field);
    }
    if (sides[SIDE_OLD].has_heap && sides[SIDE_NEW].has_heap &&
        sides[SIDE_OLD].sample_bytes != sides[SIDE_NEW].sample_bytes)
        DOUBT(gate, "the two heaps were not sampled alike");
}

/* Returns whether both sides have the limit's measure. */
static bool check_measured(struct gate *gate, const struct growth_limit *limit)
{
    const struct figures_side *old = &gate->figures.sides[SIDE_OLD], *new = old + 1;
    const char *key = row_measures_table[limit->measure].key;
    bool in_old = old->measures >> limit->measure & 1, in_new = new->measures >> limit->measure & 1;
    if (!in_old && !in_new)
        VECTOR_PUSH(&gate->unmeasured, key);
    else if (!in_old || !in_new)
        DOUBT(gate, "no row of %s has %s", in_old ? new->name : old->name, key);
    return in_old && in_new;
}

static int largest_growth_first(const void *first, const void *second)
{
    const struct excess *a = first, *b = second;
    if (a->limit != b->limit)
        return COMPARE(a->limit, b->limit);
    int order = COMPARE(b->new - b->old, a->new - a->old);
    return order ? order : COMPARE(a->row, b->row);
}

/* A row that only the new side has grew from 0. */
static void check_limit(struct gate *gate, const struct growth_limit *limit)
{
    const struct figures *figures = &gate->figures;
    const struct figures_row *lacking = NULL;
    for (size_t id = 0; id < figures->rows.count; id++) {
        const struct figures_row *row = &figures->rows.items[id];
        long double old = figures_amount(figures, SIDE_OLD, id, limit->measure);
        long double new = figures_amount(figures, SIDE_NEW, id, limit->measure);
        bool in_old = figures_row_has(row, SIDE_OLD, limit->measure);
        bool in_new = figures_row_has(row, SIDE_NEW, limit->measure);
        /* A row that never fired has no times and no sum, and has lost none. */
        if (in_old != in_new &&
            figures_amount(figures, in_old ? SIDE_NEW : SIDE_OLD, id, MEASURE_COUNT) > 0)
            lacking = row;
        else if (in_new && 100 * (new - old - limit->amount) > limit->percent * fabsl(old))
            VECTOR_PUSH(&gate->excesses, (struct excess){id, limit, old, new});
    }
    if (lacking)
        DOUBT(gate, "%s has %s on one side only", lacking->name,
              row_measures_table[limit->measure].key);
}

static void count_rows(struct gate *gate)
{
    uint32_t limited = 0;
    VECTOR_EACH (limit, &gate->limits)
        limited |= 1U << limit->measure;
    VECTOR_EACH (row, &gate->figures.rows) {
        if (!((row->measures[SIDE_OLD] | row->measures[SIDE_NEW]) & limited))
            continue;
        gate->checked++;
        gate->new_rows += !row->measures[SIDE_OLD];
        gate->gone_rows += !row->measures[SIDE_NEW];
    }
}

static const struct note *find_note(const struct figures_side *side, enum note_kind kind)
{
    VECTOR_EACH (note, &side->notes.all)
        if (note->kind == kind)
            return note;
    return NULL;
}

static void doubt_skipped_rows(struct gate *gate)
{
    const struct figures_side *new = &gate->figures.sides[SIDE_NEW];
    VECTOR_EACH (row, &gate->figures.rows) {
        const char *reason = map_get_pointer(&new->skipped, row->point);
        if (reason && row->measures[SIDE_OLD] &&
            !map_get(&gate->figures.sides[SIDE_OLD].skipped, row->point)) {
            DOUBT(gate, "%s was skipped in %s: %s", row->name, new->name, reason);
            return;
        }
    }
}

/* The ways in which the new side may have seen less than the old one, and so hide growth. */
static void doubt_blind_spots(struct gate *gate)
{
    const struct figures_side *old = &gate->figures.sides[SIDE_OLD], *new = old + 1;
    const char *unasked = text_list_first_alone(&old->asked, &new->asked);
    const struct note *filter = find_note(new, NOTE_FILTERED);
    if (!new->has_summary)
        DOUBT(gate, "%s has no summary, so it may be cut short", new->name);
    if (new->has_crash && !old->has_crash)
        DOUBT(gate, "a process of %s crashed", new->name);
    if (!new->has_events)
        DOUBT(gate, "%s has no events at all", new->name);
    else if (gate->gone_rows && unasked && new->asked.count)
        DOUBT(gate, "%s did not measure %s", new->name, unasked);
    if (new->summary.omissions > old->summary.omissions)
        DOUBT(gate, "the run of %s warned that it left something out", new->name);
    if (new->summary.undecided > old->summary.undecided)
        DOUBT(gate, "%s has %s hits whose condition could not be decided", new->name,
              units_count(new->summary.undecided).text);
    if (filter && old->has_summary && !find_note(old, NOTE_FILTERED))
        DOUBT(gate, "only %s is filtered: %s", new->name, filter->text);
    doubt_skipped_rows(gate);
}

/* A recording's own stream says this more exactly. */
static void doubt_strictly(struct gate *gate, const struct figures_side *side)
{
    const struct sonde_summary *summary = &side->summary;
    if (side->is_json && (!summary->complete || summary->skipped || summary->lost ||
                          summary->undecided || summary->omissions))
        DOUBT(gate, "--strict: the results in %s are not whole", side->name);
}

static void count_failed_rows(struct gate *gate)
{
    SCOPED(map_free) struct map rows = {0};
    VECTOR_EACH (excess, &gate->excesses)
        map_put(&rows, excess->row, true);
    gate->failed_rows = rows.count;
}

void gate_judge(struct gate *gate, bool is_strict)
{
    bool can_fail = false;
    if (gate->limits.count) {
        count_rows(gate);
        doubt_figures(gate);
        can_fail = !gate->doubts.count;
        VECTOR_EACH (limit, &gate->limits)
            if (check_measured(gate, limit))
                check_limit(gate, limit);
        /* One list of limits may serve several jobs, but some of it has to apply. */
        for (size_t i = 0; i < gate->unmeasured.count; i++)
            if (is_strict || gate->unmeasured.count == gate->limits.count)
                DOUBT(gate, "no row of %s or %s has %s", gate->figures.sides[SIDE_OLD].name,
                      gate->figures.sides[SIDE_NEW].name, gate->unmeasured.items[i]);
        VECTOR_SORT(&gate->excesses, largest_growth_first);
        count_failed_rows(gate);
        doubt_blind_spots(gate);
    }
    for (enum side side = SIDE_OLD; is_strict && side < SIDES; side++)
        doubt_strictly(gate, &gate->figures.sides[side]);
    gate->verdict = can_fail && gate->excesses.count ? VERDICT_FAILED
                    : gate->doubts.count             ? VERDICT_UNKNOWN
                                                     : VERDICT_PASSED;
}

static struct sonde_error *describe_failure(const struct gate *gate)
{
    SCOPED_BUFFER rows = {0};
    for (size_t i = 0; i < MIN(gate->excesses.count, ROWS_IN_MESSAGE); i++) {
        const struct excess *excess = &gate->excesses.items[i];
        buffer_format(&rows, "%s%s of ", i ? "; " : "",
                      row_measures_table[excess->limit->measure].key);
        text_append_clipped(&rows, gate->figures.rows.items[excess->row].name, COLUMNS_OF_NAME);
    }
    buffer_text(&rows, gate->excesses.count > ROWS_IN_MESSAGE ? "; " ELLIPSIS : "");
    return error_with_kind(error_new("%s row%s grew by more than allowed: %s",
                                     units_count(gate->failed_rows).text, plural(gate->failed_rows),
                                     buffer_string(&rows)),
                           SONDE_ERROR_ABOVE_LIMIT);
}

struct sonde_error *gate_error(const struct gate *gate)
{
    struct sonde_error *error = gate->verdict == VERDICT_FAILED ? describe_failure(gate) : NULL;
    VECTOR_EACH (doubt, &gate->doubts) {
        if (error)
            error = error_hint(error, "Also, %s", *doubt);
        else
            error = error_new("%s%s", gate->limits.count ? "the limits cannot be checked: " : "",
                              *doubt);
    }
    return error;
}
