#include "output/compare/figures.h"

#include "base/units.h"
#include "output/compare/json_text.h"
#include "output/compare/saved_names.h"
#include "stream/lock_events.h"

#include <json-c/linkhash.h>
#include <math.h>

/* One side on its way into the figures. */
struct reading {
    struct figures *figures;
    enum side side;
    const struct sonde_report_options *options;
    struct buffer name;
};

static struct figures_side *side_of(const struct reading *reading)
{
    return &reading->figures->sides[reading->side];
}

static const char *keep_text(struct figures *figures, const char *text)
{
    return pool_text(&figures->pool, text, strlen(text));
}

static bool text_list_has(const text_list *list, const char *text)
{
    VECTOR_EACH (item, list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

const char *text_list_first_alone(const text_list *own, const text_list *other)
{
    VECTOR_EACH (item, own)
        if (!text_list_has(other, *item))
            return *item;
    return NULL;
}

long double figures_amount(const struct figures *figures, enum side side, size_t row,
                           size_t measure)
{
    const struct figures_side *own = &figures->sides[side];
    return row < own->columns[measure].count ? own->columns[measure].items[row] : 0;
}

static enum digest_kind kind_of(struct json_object *line)
{
    if (strcmp(saved_text(line, "type"), "off_cpu") == 0)
        return DIGEST_WAITS;
    if (strcmp(saved_text(line, "type"), "lock") == 0)
        return DIGEST_LOCKS;
    const char *event = saved_text(line, "event");
    if (saved_member(line, "stack"))
        return DIGEST_HEAP + resource_of_event(event ? event : "");
    if (saved_member(line, "period"))
        return DIGEST_SAMPLES;
    if (saved_member(line, "total_ns"))
        return DIGEST_CALLS;
    return saved_member(line, "unit") ? DIGEST_COUNTER : DIGEST_HITS;
}

/* Makes the row if it is new. A lock or a stack may have the name of a row of another kind. */
static size_t find_row(struct reading *reading, struct json_object *line, uint64_t point)
{
    struct figures *figures = reading->figures;
    const char *name = buffer_string(&reading->name), *event = saved_text(line, "event");
    enum digest_kind kind = kind_of(line);
    uint64_t hash = hash_bytes(name, reading->name.size);
    if (kind == DIGEST_LOCKS)
        hash = hash_number(hash);
    if (digest_kind_is_by_stack(kind) && event)
        hash += hash_bytes(event, strlen(event));
    size_t found;
    while ((found = map_get(&figures->index, hash)) &&
           strcmp(figures->rows.items[found - 1].name, name) != 0)
        hash++;
    if (!found) {
        VECTOR_PUSH(&figures->rows,
                    (struct figures_row){keep_text(figures, name), .point = point, .kind = kind});
        map_put(&figures->index, hash, found = figures->rows.count);
    }
    /* The new side's file and line replace the old side's. */
    struct figures_row *row = &figures->rows.items[found - 1];
    if (reading->options->json && !row->measures[reading->side]) {
        SCOPED_BUFFER identity = {0};
        saved_identity_as_json(&identity, line);
        row->identity = keep_text(figures, buffer_string(&identity));
    }
    return found - 1;
}

/* The sum of the field that --sum names, or else of the only one. */
static struct json_object *chosen_sum(const struct reading *reading, struct json_object *sums)
{
    if (reading->options->sums)
        return saved_member(sums, reading->options->sums[0]);
    bool has_one =
        json_object_is_type(sums, json_type_object) && json_object_object_length(sums) == 1;
    return has_one ? lh_entry_v(json_object_get_object(sums)->head) : NULL;
}

static struct sonde_error *add_measures(struct reading *reading, size_t id,
                                        struct json_object *line)
{
    struct figures_side *side = side_of(reading);
    struct figures_row *row = &reading->figures->rows.items[id];
    for (size_t measure = 0; measure < ROW_MEASURES; measure++) {
        struct json_object *value = saved_member(line, row_measures_table[measure].key);
        if (measure == MEASURE_SUM)
            value = chosen_sum(reading, value);
        long double number;
        if (!value)
            continue;
        if (!saved_number(value, &number) || fabsl(number) > 0x1p100L ||
            (number < 0 && measure != MEASURE_SUM))
            return error_new("the %s of %s is %s, which is no amount",
                             row_measures_table[measure].key, row->name,
                             json_object_to_json_string(value));
        row->measures[reading->side] |= 1U << measure;
        side->measures |= 1U << measure;
        if (number == 0)
            continue;
        side->has_events = true;
        VECTOR_EXTEND(&side->columns[measure], id + 1);
        long double *amount = &side->columns[measure].items[id];
        *amount = row_measures_table[measure].is_additive ? *amount + number : MAX(*amount, number);
    }
    return row->measures[reading->side] ? NULL : error_new("%s has no count", row->name);
}

static void list_fields(struct reading *reading, struct json_object *key)
{
    text_list *fields = &side_of(reading)->fields;
    if (!json_object_is_type(key, json_type_object))
        return;
    for (struct lh_entry *entry = json_object_get_object(key)->head; entry; entry = entry->next)
        if (!text_list_has(fields, lh_entry_k(entry)))
            VECTOR_PUSH(fields, keep_text(reading->figures, lh_entry_k(entry)));
}

/* Leaves the name in hand, and returns its hash. */
static uint64_t name_point(struct reading *reading, struct json_object *line)
{
    reading->name.size = 0;
    append_saved_name(&reading->name, line);
    return hash_bytes(buffer_string(&reading->name), reading->name.size);
}

static struct sonde_error *take_row(struct reading *reading, struct json_object *line)
{
    if (saved_member(line, "interval_end_ns"))
        return error_hint(error_new("these rows are of intervals, and not of a whole run"),
                          "Save the JSON of stat without -I.");
    uint64_t point = name_point(reading, line);
    if (!reading->name.size)
        return error_new("a row has no \"event\"");
    append_saved_key(&reading->name, line);
    size_t id = find_row(reading, line, point);
    struct figures_row *row = &reading->figures->rows.items[id];
    row->is_time |= unit_is_time(saved_text(line, "unit"));
    row->is_approximate |= json_object_get_boolean(saved_member(line, "approximate"));
    side_of(reading)->rows++;
    side_of(reading)->heap_rows += digest_kind_is_of_heap(row->kind);
    list_fields(reading, saved_member(line, "key"));
    return add_measures(reading, id, line);
}

static uint64_t whole_member(struct json_object *object, const char *key)
{
    return json_object_get_uint64(saved_member(object, key));
}

static void list_texts(struct figures *figures, text_list *out, struct json_object *list)
{
    for (size_t i = 0; i < saved_length(list); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(list, i));
        if (text)
            VECTOR_PUSH(out, keep_text(figures, text));
    }
}

static void take_notes(struct figures_side *side, struct json_object *list)
{
    for (size_t i = 0; i < saved_length(list); i++) {
        struct json_object *note = json_object_array_get_idx(list, i);
        const char *name = saved_text(note, "kind"), *text = saved_text(note, "text");
        enum note_kind kind = NOTE_PARTIAL;
        for (enum note_kind known = NOTE_LOSSY; name && known <= NOTE_GROWTH; known++)
            kind = strcmp(name, note_kind_name(known)) == 0 ? known : kind;
        bool is_serious = kind == NOTE_LOSSY || kind == NOTE_HEAP_ERROR;
        if (text)
            notes_add(&side->notes, (struct note){kind, .is_serious = is_serious}, "%s", text);
    }
}

/* A program that allocates nothing has no rows of the heap, and yet its heap was measured. */
static void take_heap_summary(struct figures_side *side, struct json_object *heap)
{
    for (size_t measure = 0; measure < ROW_MEASURES; measure++)
        if (heap && !side->fields.count &&
            (measure == MEASURE_COUNT || saved_member(heap, row_measures_table[measure].key)))
            side->measures |= 1U << measure;
}

static void take_summary(struct reading *reading, struct json_object *line)
{
    struct figures_side *side = side_of(reading);
    side->has_summary = true;
    side->summary = (struct sonde_summary){
        .skipped = whole_member(line, "skipped"),
        .events = whole_member(line, "events"),
        .lost = whole_member(line, "lost"),
        .end_ns = whole_member(line, "elapsed_ns"),
        .complete = !saved_member(line, "complete") ||
                    json_object_get_boolean(saved_member(line, "complete")),
        .undecided = whole_member(line, "undecided"),
        .omissions = whole_member(line, "omissions"),
    };
    side->limit = whole_member(line, "limit");
    side->has_heap = saved_member(line, HEAP_EVENT);
    side->sample_bytes = whole_member(saved_member(line, HEAP_EVENT), "sample_bytes");
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        take_heap_summary(side, saved_member(line, resource_event(resource)));
    take_notes(side, saved_member(line, "notes"));
    list_texts(reading->figures, &side->asked, saved_member(line, "asked"));
    list_texts(reading->figures, &side->warnings, saved_member(line, "warnings"));
    /* As with the heap, a program may have taken no lock at all. */
    static const char *const of_locks[] = {"count", "contended", "wait_ns", "hold_ns"};
    for (size_t i = 0; i < COUNT_OF(of_locks) && text_list_has(&side->asked, LOCK_EVENT); i++)
        side->measures |= side->fields.count ? 0 : 1U << measure_of_key(of_locks[i]);
}

static bool is_among(const char *type, const char *const *types)
{
    while (*types && strcmp(type, *types) != 0)
        types++;
    return *types != NULL;
}

static struct sonde_error *take_line(void *data, struct json_object *line)
{
    struct reading *reading = data;
    struct figures_side *side = side_of(reading);
    const char *type = saved_text(line, "type");
    if (!type)
        return error_new("an object has no \"type\", so it is not from sonde stat or sonde report");
    if (is_among(type, (const char *[]){"event", "change", "regression", "slow", "function", NULL}))
        return error_hint(error_new("an object of the type \"%s\" is not part of a table", type),
                          "Compare recordings, or the --json of sonde stat or sonde report.");
    side->lines++;
    side->has_crash |= strcmp(type, "crash") == 0;
    if (strcmp(type, "summary") == 0 && side->has_summary)
        return error_hint(error_new("a second run ends here, and only one can be compared"),
                          "`sonde stat -r N` gives the means of several.");
    if (strcmp(type, "summary") == 0)
        take_summary(reading, line);
    if (strcmp(type, "skipped") == 0 && saved_text(line, "reason"))
        map_put_pointer(&side->skipped, name_point(reading, line),
                        keep_text(reading->figures, saved_text(line, "reason")));
    return is_among(type, (const char *[]){"row", "off_cpu", "lock", NULL})
               ? take_row(reading, line)
               : NULL;
}

static struct sonde_error *report_into(struct json_text *text, struct sonde_stream *stream,
                                       const struct sonde_report_options *options)
{
    const struct sonde_report_options as_json = {
        .size = sizeof as_json,
        .by = options->by,
        .per = options->per,
        .sums = options->sums,
        .json = true,
        .wrappers = options->wrappers,
        .no_fold = options->no_fold,
        .min_duration_ns = options->min_duration_ns,
    };
    SCOPED_FILE FILE *sink = json_text_open_sink(text);
    return sonde_report(stream, &as_json, sink);
}

struct sonde_error *figures_read(struct figures *figures, enum side side,
                                 const struct sonde_compared *input,
                                 const struct sonde_report_options *options)
{
    struct figures_side *own = &figures->sides[side];
    own->name = input->name ? input->name : side == SIDE_OLD ? "the old side" : "the new side";
    own->is_json = !input->stream;
    if (!input->stream && !input->json)
        return error_new("%s is neither a stream nor JSON", own->name);
    struct reading reading = {figures, side, .options = options};
    struct json_text text = {own->name, take_line, .data = &reading};
    struct sonde_error *error = NULL;
    if (input->stream) {
        error = report_into(&text, input->stream, options);
        own->command = catalog_find_property(input->stream->catalog, PROPERTY_COMMAND);
    } else {
        json_text_read_file(&text, input->json);
    }
    buffer_free(&reading.name);
    TRY(error_first(error, json_text_finish(&text)));
    if (!own->lines)
        return error_new("%s is empty", own->name);
    if (!own->has_summary)
        notes_add(&own->notes, (struct note){.kind = NOTE_PARTIAL},
                  "%s has no summary, so it does not say whether its figures are whole.",
                  own->name);
    for (size_t i = 0; own->is_json && i < own->warnings.count; i++)
        notes_add(&own->notes, (struct note){.kind = NOTE_PARTIAL}, "Its run warned: %s",
                  own->warnings.items[i]);
    return NULL;
}

void figures_free(struct figures *figures)
{
    for (struct figures_side *side = figures->sides; side < figures->sides + SIDES; side++) {
        for (size_t measure = 0; measure < ROW_MEASURES; measure++)
            VECTOR_FREE(&side->columns[measure]);
        notes_free(&side->notes);
        VECTOR_FREE(&side->asked);
        VECTOR_FREE(&side->warnings);
        VECTOR_FREE(&side->fields);
        map_free(&side->skipped);
    }
    VECTOR_FREE(&figures->rows);
    map_free(&figures->index);
    pool_free(&figures->pool);
}

void figures_note_differences(const struct figures *figures, struct notes *notes)
{
    const struct note unlike = {NOTE_UNLIKE, .is_serious = true};
    for (enum side side = SIDE_OLD; side < SIDES; side++) {
        const struct figures_side *own = &figures->sides[side], *other = &figures->sides[!side];
        const char *label = side == SIDE_OLD ? "old" : "new";
        const char *asked = text_list_first_alone(&own->asked, &other->asked);
        const char *field = text_list_first_alone(&own->fields, &other->fields);
        if (asked && other->asked.count)
            notes_add(notes, unlike, "The two measure different things: only the %s one has %s.",
                      label, asked);
        if (field && other->rows)
            notes_add(notes, unlike, "Only the %s one has rows by %s.", label, field);
    }
}

/* Whether each side that has the row has this key in it. People take the times out of a baseline.
 */
static bool has_everywhere(const struct figures_row *row, const char *key)
{
    for (enum side side = SIDE_OLD; side < SIDES; side++)
        if (row->measures[side] && !figures_row_has(row, side, measure_of_key(key)))
            return false;
    return true;
}

void figures_fill_digest(const struct figures *figures, const struct sonde_report_options *options,
                         struct digest *digest, struct amounts *old)
{
    for (size_t id = 0; id < figures->rows.count; id++) {
        const struct figures_row *row = &figures->rows.items[id];
        enum digest_kind kind =
            row->kind == DIGEST_CALLS && !has_everywhere(row, "self_ns") ? DIGEST_HITS : row->kind;
        VECTOR_PUSH(&digest->entries,
                    (struct digest_entry){row->name, kind, row->is_time, row->is_approximate});
        VECTOR_PUSH(&digest->origins, (struct digest_origin){.json = row->identity});
        for (enum quantity quantity = 0; quantity < QUANTITY_END; quantity++) {
            const char *key = quantity_key(kind, quantity);
            if (!quantity_applies(kind, quantity, options) || !has_everywhere(row, key))
                continue;
            amounts_add(old, id, quantity,
                        (__int128_t)figures_amount(figures, SIDE_OLD, id, measure_of_key(key)));
            amounts_add(&digest->amounts, id, quantity,
                        (__int128_t)figures_amount(figures, SIDE_NEW, id, measure_of_key(key)));
        }
    }
}
