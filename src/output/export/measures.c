#include "output/export/measures.h"

#include "output/builds.h"

#include <inttypes.h>

#define MOST_NODES 3000000

static void add_batch(void *flames, const struct batch *batch)
{
    flames_add(flames, batch);
}

/* Other tools take the first for the usual one, which for samples is their number. */
static void list_subject(struct profile_measures *measures, const struct subject *subject)
{
    struct measure count = {subject, &subject->heading.count, false};
    struct measure value = {subject, &subject->heading.value, true};
    bool count_first = subject->heading.kind == SUBJECT_SAMPLES;
    struct measure both[] = {count_first ? count : value, count_first ? value : count};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        if (both[i].name->key)
            VECTOR_PUSH(&measures->all, both[i]);
}

static struct sonde_error *keep_only(struct profile_measures *measures, const char *key)
{
    VECTOR_EACH (measure, &measures->all) {
        if (strcmp(measure->name->key, key) == 0) {
            measures->all.items[0] = *measure;
            measures->all.count = 1;
            return NULL;
        }
    }
    SCOPED_BUFFER keys = {0};
    measures_list(measures, &keys);
    return error_hint(error_new("the recording has no measure '%s'", key), "It has: %s.",
                      buffer_string(&keys));
}

/* Other tools know a function by its name and its file, so a namesake without one is given one. */
static void describe_places(struct profile_measures *measures, struct catalog *catalog)
{
    const struct place_table *table = &measures->flames->places;
    SCOPED(map_free) struct map addresses = {0};
    SCOPED_BUFFER scratch = {0};
    for (uint32_t id = 0; id < table->places.count; id++) {
        struct flame_place place = place_describe(table, id, &scratch);
        place.name = catalog_string(catalog, place.name);
        if (!place.file && place.object && place_at(table, id)->origin == ORIGIN_PROBED_FUNCTION) {
            uint64_t key = hash_number((uintptr_t)place.name) + (uintptr_t)place.object;
            if (!map_get(&addresses, key))
                map_put(&addresses, key, place.address + 1);
            SCOPED_FREE char *file =
                map_get(&addresses, key) == place.address + 1
                    ? NULL
                    : text_format("%s[+0x%" PRIx64 "]", place.object, place.address);
            place.file = catalog_string(catalog, file);
        }
        VECTOR_PUSH(&measures->places, place);
    }
}

struct sonde_error *measures_read(const struct export_job *job, bool by_line,
                                  struct profile_measures *out)
{
    struct catalog *catalog = job->stream->catalog;
    out->flames = flames_new(catalog, &(struct flames_options){
                                          .by_line = by_line,
                                          .most_nodes = MOST_NODES,
                                          .wrappers = job->options->wrappers,
                                          .keep_wrappers = job->options->no_fold,
                                      });
    out->flames->input.from_ns = job->stream->from_ns;
    TRY(destination_consume(job->destination, job->stream, add_batch, out->flames));
    flames_finish(out->flames);
    *job->notes = notes_of(job->window, &out->flames->input.heaps);
    locks_add_notes(out->flames->input.locks, job->window, job->notes);
    flames_note_shortening(out->flames, job->notes);
    if (by_line)
        builds_locate_functions(&out->flames->places, catalog);
    describe_places(out, catalog);

    VECTOR_EACH (subject, &out->flames->subjects)
        list_subject(out, *subject);
    if (!out->all.count)
        return error_hint(error_new("the recording has no events to make a profile of"),
                          "`sonde report` shows what was probed.");
    return job->options->measure ? keep_only(out, job->options->measure) : NULL;
}

void measures_free(struct profile_measures *measures)
{
    flames_free(measures->flames);
    VECTOR_FREE(&measures->places);
    VECTOR_FREE(&measures->all);
}

void measures_list(const struct profile_measures *measures, struct buffer *out)
{
    VECTOR_EACH (measure, &measures->all)
        buffer_format(out, "%s%s", measure == measures->all.items ? "" : ", ", measure->name->key);
}
