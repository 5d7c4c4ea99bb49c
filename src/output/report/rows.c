#include "output/report/rows.h"

#include "base/json.h"
#include "base/sort.h"
#include "base/text.h"
#include "output/fields.h"
#include "output/places.h"
#include "stream/names.h"
#include "stream/system_calls.h"

struct aggregate *aggregate_for_report(const struct catalog *catalog,
                                       const struct sonde_report_options *options)
{
    struct aggregate *aggregate =
        aggregate_new(catalog, &(struct grouping_fields){options->by, options->per, options->sums,
                                                         options->histogram});
    aggregate->least_ns = options->min_duration_ns;
    return aggregate;
}

struct sonde_error *sort_key_parse(const char *name, enum sort_key *out)
{
    static const struct {
        const char *name;
        enum sort_key key;
    } keys[] = {
        {"count", SORT_COUNT},    {"calls", SORT_COUNT},     {"total", SORT_TOTAL},
        {"children", SORT_TOTAL}, {"inclusive", SORT_TOTAL}, {"self", SORT_SELF},
        {"mean", SORT_MEAN},      {"min", SORT_MIN},         {"max", SORT_MAX},
        {"p50", SORT_P50},        {"p99", SORT_P99},         {"sum", SORT_SUM},
        {"key", SORT_KEY},        {"name", SORT_NAME},
    };
    *out = SORT_DEFAULT;
    for (size_t i = 0; name && i < COUNT_OF(keys); i++)
        if (strcmp(name, keys[i].name) == 0)
            *out = keys[i].key;
    if (!name || *out)
        return NULL;
    return error_hint(error_new("cannot sort by '%s'", name),
                      "Sort by count, total, self, mean, min, max, p50, p99, sum, key or name.");
}

const struct event_type *row_type(const struct aggregate *aggregate, uint32_t row)
{
    const struct catalog *catalog = aggregate->catalog;
    return catalog_type(catalog, catalog_point(catalog, aggregate_key(aggregate, row).point)->type);
}

enum row_kind row_kind(const struct aggregate *aggregate, uint32_t row)
{
    enum type_role role = row_type(aggregate, row)->role;
    if (role != ROLE_COUNTER)
        return role == ROLE_CALL ? ROW_CALLS : ROW_HITS;
    bool sampled = row_measures(&aggregate->rows.items[row])->period ||
                   catalog_point(aggregate->catalog, aggregate_key(aggregate, row).point)->implicit;
    return sampled ? ROW_SAMPLES : ROW_COUNTER;
}

static void add_row(struct row_order *order, const struct aggregate *aggregate, uint32_t row)
{
    VECTOR_PUSH(&order->rows, (struct ordered_row){.row = row, .kind = row_kind(aggregate, row)});
}

/*
 * A wrapper such as the shell may have a function of the name that was asked for. That is of no
 * interest once the name has fired in another object; nor is an older version of a symbol.
 */
static bool fired_elsewhere(const struct row_order *order, size_t fired,
                            const struct aggregate *aggregate, const struct point *point)
{
    const struct catalog *catalog = aggregate->catalog;
    const struct event_type *own = catalog_type(catalog, point->type);
    for (size_t i = 0; i < fired; i++) {
        const struct point *other =
            catalog_point(catalog, aggregate_key(aggregate, order->rows.items[i].row).point);
        const struct event_type *type = catalog_type(catalog, other->type);
        if (type->name == own->name && type->place == own->place &&
            (other->object != point->object ||
             (other->file == point->file && other->line == point->line)))
            return true;
    }
    return false;
}

static bool has_named_types(const struct catalog *catalog)
{
    for (uint32_t id = 1; id < catalog_type_end(catalog); id++)
        if (catalog_type(catalog, id)->is_named)
            return true;
    return false;
}

/* For points that were armed and are in no other row. */
static void add_empty_rows(struct row_order *order, struct aggregate *aggregate,
                           enum empty_rows which)
{
    const struct catalog *catalog = aggregate->catalog;
    if (aggregate->grouping.joins_points || (which == EMPTY_NAMED && !has_named_types(catalog)))
        return;
    uint32_t skipped_end = catalog_skipped_end(catalog);
    uint32_t point_end = catalog_point_end(catalog);
    SCOPED_FREE bool *covered = NEW_ARRAY(bool, point_end);
    for (uint32_t id = 1; id < skipped_end; id++)
        covered[catalog_skipped(catalog, id)->point] = true;
    VECTOR_EACH (entry, &order->rows)
        covered[aggregate_key(aggregate, entry->row).point] = true;
    size_t fired = order->rows.count;
    for (uint32_t id = 1; id < point_end; id++) {
        const struct point *point = catalog_point(catalog, id);
        const struct event_type *type = catalog_type(catalog, point->type);
        /* A side of a span has had no events because they became the span's. */
        if (covered[id] || point->implicit || (type->span && type->role != ROLE_CALL))
            continue;
        if (which == EMPTY_ALL ||
            (type->is_named && !fired_elsewhere(order, fired, aggregate, point)))
            add_row(order, aggregate, aggregate_row_without_key(aggregate, id));
    }
}

struct row_order rows_gather(struct aggregate *aggregate, enum empty_rows empty)
{
    struct row_order order = {0};
    for (uint32_t id = 0; id < aggregate->rows.count; id++) {
        const struct row *row = &aggregate->rows.items[id];
        /* Within an interval, calls may end that began before it. */
        if (row->count || row_measures(row)->durations.count)
            add_row(&order, aggregate, id);
    }
    if (empty != EMPTY_NONE)
        add_empty_rows(&order, aggregate, empty);
    return order;
}

/* Keeps the order of reals among whole numbers. */
static uint64_t ordered_bits(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

static uint64_t magnitude(const struct aggregate *aggregate, const struct ordered_row *entry,
                          enum sort_key key)
{
    const struct row *row = &aggregate->rows.items[entry->row];
    const struct measures *measures = row_measures(row);
    const struct durations *durations = &measures->durations;
    switch (key) {
    case SORT_TOTAL:
        return entry->kind == ROW_SAMPLES ? measures->period : measures->total_ns;
    case SORT_SELF:
        return entry->kind == ROW_SAMPLES ? measures->period : measures->self_ns;
    case SORT_MEAN:
        return durations_mean(durations);
    case SORT_MIN:
        return durations->min;
    case SORT_MAX:
        return durations->max;
    case SORT_P50:
        return durations_percentile(durations, 50);
    case SORT_P99:
        return durations_percentile(durations, 99);
    case SORT_SUM:
        return ordered_bits(
            row->measures && aggregate->grouping.sum_count ? sum_as_real(&measures->sums[0]) : 0);
    default:
        return row_scaled_count(row);
    }
}

/* Rows of equal rank go by count, then in the order of their points. */
static void sort_by_magnitude(const struct aggregate *aggregate, struct ordered_row *rows,
                              size_t count, enum sort_key key)
{
    for (size_t i = 0; i < count; i++)
        rows[i].rank = key == SORT_DEFAULT ? rows[i].row : ~magnitude(aggregate, &rows[i], key);
    sort_by_key(rows, count, sizeof *rows);
    for (size_t start = 0, end = 0; start < count && key != SORT_DEFAULT; start = end) {
        while (end < count && rows[end].rank == rows[start].rank)
            end++;
        if (end - start > 1)
            sort_by_magnitude(aggregate, rows + start, end - start,
                              key == SORT_COUNT ? SORT_DEFAULT : SORT_COUNT);
    }
}

static int compare_texts(const void *first, const void *second, void *texts)
{
    const struct ordered_row *a = first, *b = second;
    int order = strverscmp((const char *)texts + a->rank, (const char *)texts + b->rank);
    return order ? order : COMPARE(a->row, b->row);
}

static void sort_by_text(struct aggregate *aggregate, struct row_order *order, enum sort_key key)
{
    SCOPED_BUFFER texts = {0};
    SCOPED_BUFFER scratch = {0};
    VECTOR_EACH (entry, &order->rows) {
        entry->rank = texts.size;
        if (key == SORT_NAME)
            buffer_text(&texts, row_event_name(aggregate, entry->row, &scratch));
        for (size_t field = 0; field < aggregate->grouping.key_count; field++) {
            buffer_byte(&texts, '\t');
            row_key_as_text(&texts, aggregate, entry->row, field);
        }
        buffer_byte(&texts, 0);
    }
    qsort_r(order->rows.items, order->rows.count, sizeof *order->rows.items, compare_texts,
            texts.data);
}

void rows_sort(struct aggregate *aggregate, struct row_order *order, enum sort_key key)
{
    if (order->rows.count < 2)
        return;
    if (key == SORT_KEY || key == SORT_NAME)
        sort_by_text(aggregate, order, key);
    else
        sort_by_magnitude(aggregate, order->rows.items, order->rows.count, key ? key : SORT_COUNT);
}

/* For a row that joins a probe's points. */
static const char *place_name(const struct event_type *type, struct buffer *scratch)
{
    scratch->size = 0;
    if (type->place)
        buffer_text(scratch, type->place);
    else
        buffer_format(scratch, "*%s", type->name);
    return name_with_label(buffer_string(scratch), type, scratch);
}

/* Whether another probe's joined row would be called the same. */
static bool has_namesake(const struct catalog *catalog, const struct event_type *type)
{
    for (uint32_t id = 1; id < catalog_type_end(catalog); id++) {
        const struct event_type *other = catalog_type(catalog, id);
        if (other->naming != NAMING_FIXED && other->name == type->name &&
            (other->place != type->place || other->label != type->label))
            return true;
    }
    return false;
}

const char *row_event_name(const struct aggregate *aggregate, uint32_t row, struct buffer *scratch)
{
    const struct event_type *type = row_type(aggregate, row);
    if (!aggregate->grouping.joins_points || type->naming == NAMING_FIXED)
        return point_event_name(aggregate->catalog, aggregate_key(aggregate, row).point, scratch);
    if (has_namesake(aggregate->catalog, type))
        return place_name(type, scratch);
    scratch->size = 0;
    buffer_format(scratch, "*%s", type->name);
    return buffer_string(scratch);
}

const char *row_shown_name(const struct aggregate *aggregate, uint32_t row, struct buffer *scratch)
{
    if (aggregate->grouping.joins_points && row_type(aggregate, row)->naming != NAMING_FIXED)
        return place_name(row_type(aggregate, row), scratch);
    if (aggregate->grouping.joins_points && type_is_system_call(row_type(aggregate, row)))
        return SYSTEM_CALLS_EVENT;
    return point_shown_name(aggregate->catalog, aggregate_key(aggregate, row).point, scratch);
}

struct key_field {
    enum field_source source; /* FIELD_MISSING if the row has no value for it */
    struct cursor value;
};

static struct key_field key_field(struct aggregate *aggregate, uint32_t row, size_t field)
{
    struct row_key key = aggregate_key(aggregate, row);
    struct cursor values = cursor_over(key.values, key.size);
    for (size_t i = 0; i < field; i++)
        value_skip(&values);
    if (*values.at == VALUE_ABSENT)
        return (struct key_field){FIELD_MISSING, values};
    uint32_t type = catalog_point(aggregate->catalog, key.point)->type;
    return (struct key_field){grouping_uses(&aggregate->grouping, type)[field].source, values};
}

static uint32_t id_in(struct key_field field)
{
    return (uint32_t)value_read(&field.value).number;
}

static void append_file_name(struct buffer *out, struct value path)
{
    SCOPED_FREE char *text = text_copy_part(path.text, path.length);
    text_append_safe(out, path_file_name(text));
}

void row_key_as_text(struct buffer *out, struct aggregate *aggregate, uint32_t row, size_t field)
{
    struct key_field key = key_field(aggregate, row, field);
    if (key.source == FIELD_COMM)
        text_append_safe(out, catalog_context(aggregate->catalog, id_in(key))->comm);
    else if (key.source == FIELD_STACK)
        stack_as_line(out, aggregate->catalog, id_in(key));
    else if (key.source == FIELD_OBJECT)
        append_file_name(out, value_read(&key.value));
    else
        value_as_text(out, &key.value);
}

uint32_t row_key_stack(struct aggregate *aggregate, uint32_t row)
{
    for (size_t field = 0; field < aggregate->grouping.key_count; field++) {
        struct key_field key = key_field(aggregate, row, field);
        if (key.source == FIELD_STACK)
            return id_in(key);
    }
    return 0;
}

static void key_as_json(struct buffer *out, struct aggregate *aggregate, uint32_t row)
{
    json_open_object(out, "key");
    for (size_t field = 0; field < aggregate->grouping.key_count; field++) {
        const char *name = aggregate->grouping.names.items[field];
        struct key_field key = key_field(aggregate, row, field);
        if (key.source == FIELD_COMM)
            json_string(out, name, catalog_context(aggregate->catalog, id_in(key))->comm);
        else if (key.source == FIELD_STACK)
            stack_as_json(out, name, aggregate->catalog, id_in(key));
        else if (key.source != FIELD_MISSING)
            value_as_json(out, name, &key.value);
    }
    json_close_object(out);
}

void row_identity_as_json(struct buffer *out, struct aggregate *aggregate, uint32_t row)
{
    SCOPED_BUFFER scratch = {0};
    json_string(out, "event", row_event_name(aggregate, row, &scratch));
    if (!aggregate->grouping.joins_points)
        point_as_json(out, aggregate->catalog, aggregate_key(aggregate, row).point);
    else
        marks_as_json(out, row_type(aggregate, row), aggregate_is_approximate(aggregate, row));
    if (aggregate->grouping.key_count)
        key_as_json(out, aggregate, row);
}

void limit_as_json(struct buffer *out, const struct sonde_report_options *options)
{
    if (options->limit && options->limit != UINT64_MAX)
        json_unsigned(out, "limit", options->limit);
}
