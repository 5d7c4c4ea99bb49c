#include "output/export/measures.h"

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

struct sonde_error *measures_read(const struct export_job *job, bool by_line,
                                  struct profile_measures *out)
{
    struct catalog *catalog = job->stream->catalog;
    out->flames = flames_new(catalog, &(struct flames_options){
                                          .most_nodes = MOST_NODES,
                                          .wrappers = job->options->wrappers,
                                          .keep_wrappers = job->options->no_fold,
                                      });
    out->flames->places.by_line = by_line;
    TRY(destination_consume(job->destination, job->stream, add_batch, out->flames));
    flames_finish(out->flames);
    flames_warn(out->flames, catalog);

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
    VECTOR_FREE(&measures->all);
}

void measures_list(const struct profile_measures *measures, struct buffer *out)
{
    VECTOR_EACH (measure, &measures->all)
        buffer_format(out, "%s%s", measure == measures->all.items ? "" : ", ", measure->name->key);
}
