/* pprof's profile.proto, gzipped: a sample for each path, with a column for each measure. */
#include "base/units.h"
#include "output/deflater.h"
#include "output/export/measures.h"
#include "output/export/protobuf.h"

// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_DURATION = 10, PROFILE_COMMENT = 13, PROFILE_DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
// clang-format on

/* A profile's fields may come in any order, so each item is written when it is first needed. */
struct pprof {
    struct printer *printer;
    struct catalog *catalog;
    const struct flame_place *places;
    struct buffer out;
    struct deflater deflater;
    struct map strings, mappings, functions, locations;
};

static uint64_t string_id(struct pprof *pprof, const char *text)
{
    text = catalog_string(pprof->catalog, text ? text : "");
    if (!map_get(&pprof->strings, (uintptr_t)text)) {
        map_put(&pprof->strings, (uintptr_t)text, pprof->strings.count + 1);
        proto_string(&pprof->out, PROFILE_STRING, text);
    }
    return map_get(&pprof->strings, (uintptr_t)text) - 1;
}

/* Numbers keys from 1, and says whether this one is new. */
static bool number(struct map *ids, uint64_t key, uint64_t *id)
{
    if ((*id = map_get(ids, key)))
        return false;
    *id = ids->count + 1;
    map_put(ids, key, *id);
    return true;
}

static uint64_t mapping_id(struct pprof *pprof, const char *object)
{
    uint64_t id = 0, file = string_id(pprof, object);
    if (!object || !number(&pprof->mappings, file, &id))
        return id;
    size_t mapping = proto_open(&pprof->out, PROFILE_MAPPING);
    proto_number(&pprof->out, MAPPING_ID, id);
    proto_number(&pprof->out, MAPPING_FILE, file);
    /* These keep pprof from looking for the binary. */
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        proto_number(&pprof->out, flag, true);
    proto_close(&pprof->out, mapping);
    return id;
}

static uint64_t function_id(struct pprof *pprof, const struct flame_place *place)
{
    uint64_t id, name = string_id(pprof, place->name), file = string_id(pprof, place->file);
    if (!number(&pprof->functions, name << 32 | file, &id))
        return id;
    size_t function = proto_open(&pprof->out, PROFILE_FUNCTION);
    proto_number(&pprof->out, FUNCTION_ID, id);
    proto_number(&pprof->out, FUNCTION_NAME, name);
    proto_number(&pprof->out, FUNCTION_FILE, file);
    proto_close(&pprof->out, function);
    return id;
}

/* A location is a real frame with those inlined in it, innermost first. */
static uint64_t location_id(struct pprof *pprof, const uint32_t *places, size_t count)
{
    uint64_t id;
    if (!number(&pprof->locations, hash_bytes(places, count * sizeof *places), &id))
        return id;
    uint64_t mapping = mapping_id(pprof, pprof->places[places[0]].object);
    SCOPED_VECTOR(uint64_t) functions = {0};
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&functions, function_id(pprof, &pprof->places[places[i]]));

    size_t location = proto_open(&pprof->out, PROFILE_LOCATION);
    proto_number(&pprof->out, LOCATION_ID, id);
    proto_number(&pprof->out, LOCATION_MAPPING, mapping);
    for (size_t i = 0; i < count; i++) {
        size_t line = proto_open(&pprof->out, LOCATION_LINE);
        proto_number(&pprof->out, LINE_FUNCTION, functions.items[i]);
        proto_number(&pprof->out, LINE_NUMBER, pprof->places[places[i]].line);
        proto_close(&pprof->out, line);
    }
    proto_close(&pprof->out, location);
    return id;
}

static void append_locations(struct pprof *pprof, const struct flame *flame,
                             const struct flame_node *node, struct buffer *out)
{
    uint32_t group[FLAME_MOST_DEPTH];
    for (size_t count = 0; node->depth; node = &flame->nodes.items[node->parent]) {
        group[count++] = node->place;
        if (pprof->places[node->place].inlined && node->depth > 1)
            continue;
        buffer_varint(out, location_id(pprof, group, count));
        count = 0;
    }
}

static void compress_pending(struct pprof *pprof)
{
    deflater_add(&pprof->deflater, pprof->out.data, pprof->out.size, &pprof->printer->text);
    pprof->out.size = 0;
    printer_spill(pprof->printer);
}

static void write_samples(struct pprof *pprof, const struct profile_measures *measures,
                          const struct subject *subject)
{
    SCOPED_BUFFER locations = {0};
    VECTOR_EACH (node, &subject->flame.nodes) {
        if (!node->own.count && !node->own.value)
            continue;
        locations.size = 0;
        append_locations(pprof, &subject->flame, node, &locations);
        size_t sample = proto_open(&pprof->out, PROFILE_SAMPLE);
        size_t list = proto_open(&pprof->out, SAMPLE_LOCATIONS);
        buffer_append(&pprof->out, locations.data, locations.size);
        proto_close(&pprof->out, list);
        list = proto_open(&pprof->out, SAMPLE_VALUES);
        VECTOR_EACH (measure, &measures->all)
            buffer_varint(&pprof->out,
                          measure->subject == subject ? measure_of(measure, node->own) : 0);
        proto_close(&pprof->out, list);
        proto_close(&pprof->out, sample);
        compress_pending(pprof);
    }
}

static const char *unit_of(const struct measure *measure)
{
    const char *unit = measure->is_value ? measure->subject->heading.unit : "";
    if (unit_is_time(unit))
        return "nanoseconds";
    return *unit ? unit : "count";
}

static void write_heading(struct pprof *pprof, const struct profile_measures *measures,
                          const struct export_job *job)
{
    const struct sonde_stream *stream = job->stream;
    string_id(pprof, "");
    VECTOR_EACH (measure, &measures->all) {
        uint64_t name = string_id(pprof, measure->name->key);
        uint64_t unit = string_id(pprof, unit_of(measure));
        size_t type = proto_open(&pprof->out, PROFILE_SAMPLE_TYPE);
        proto_number(&pprof->out, TYPE_NAME, name);
        proto_number(&pprof->out, TYPE_UNIT, unit);
        proto_close(&pprof->out, type);
        if (measure == measures->all.items)
            proto_number(&pprof->out, PROFILE_DEFAULT_TYPE, name);
    }
    proto_number(&pprof->out, PROFILE_DURATION,
                 stream->end_ns - MIN(stream->start_ns, stream->end_ns));
    const char *command = catalog_find_property(pprof->catalog, PROPERTY_COMMAND);
    if (command)
        proto_number(&pprof->out, PROFILE_COMMENT, string_id(pprof, command));
    VECTOR_EACH (note, &job->notes->all)
        proto_number(&pprof->out, PROFILE_COMMENT, string_id(pprof, note->text));
    /* pprof takes the first mapping for the program. */
    VECTOR_EACH (place, &measures->places)
        if (place->kind == CODE_PROGRAM)
            mapping_id(pprof, place->object);
}

struct sonde_error *export_pprof(const struct export_job *job)
{
    SCOPED_MEASURES measures = {0};
    TRY(measures_read(job, true, &measures));
    struct pprof pprof = {job->printer, job->stream->catalog, .places = measures.places.items};
    deflater_start(&pprof.deflater, DEFLATE_GZIP);
    write_heading(&pprof, &measures, job);
    VECTOR_EACH (measure, &measures.all)
        if (measure == measures.all.items || measure->subject != measure[-1].subject)
            write_samples(&pprof, &measures, measure->subject);
    compress_pending(&pprof);
    deflater_finish(&pprof.deflater, &job->printer->text);

    buffer_free(&pprof.out);
    map_free(&pprof.strings);
    map_free(&pprof.mappings);
    map_free(&pprof.functions);
    map_free(&pprof.locations);
    return NULL;
}
