/* Folded stacks: a line for each path, with its frames between semicolons and then its weight. */
#include "output/export/measures.h"

/* The format has no escapes, so a semicolon becomes the wide one that looks the same. */
static void append_frame(struct buffer *out, const char *name, struct buffer *scratch)
{
    scratch->size = 0;
    text_append_safe(scratch, name);
    for (const char *at = buffer_string(scratch); *at;) {
        size_t plain = strcspn(at, ";");
        buffer_append(out, at, plain);
        at += plain;
        if (*at) {
            buffer_text(out, "；");
            at++;
        }
    }
}

static void write_paths(struct printer *printer, const struct flame_place *places,
                        const struct measure *measure)
{
    const struct flame *flame = &measure->subject->flame;
    SCOPED_VECTOR(uint32_t) path = {0};
    SCOPED_BUFFER scratch = {0};
    VECTOR_EACH (node, &flame->nodes) {
        if (!measure_of(measure, node->own) || printer->write_errno)
            continue;
        for (const struct flame_node *at = node; at->depth; at = &flame->nodes.items[at->parent])
            VECTOR_PUSH(&path, at->place);
        while (path.count) {
            append_frame(&printer->text, places[path.items[--path.count]].name, &scratch);
            buffer_byte(&printer->text, path.count ? ';' : ' ');
        }
        text_append_unsigned(&printer->text, measure_of(measure, node->own));
        printer_end_line(printer);
    }
}

static void warn_of_others(struct catalog *catalog, const struct profile_measures *measures)
{
    const struct measure *written = &measures->all.items[0];
    enum subject_kind kind = written->subject->heading.kind;
    const struct subject *last = VECTOR_LAST(&measures->all)->subject;
    if (last == written->subject || (kind == SUBJECT_HEAP && last->heading.kind == kind &&
                                     last->heading.resource == written->subject->heading.resource))
        return;
    SCOPED_BUFFER keys = {0};
    measures_list(measures, &keys);
    catalog_warn(catalog, "folded stacks hold one measure, here %s; --measure takes %s",
                 written->name->key, buffer_string(&keys));
}

struct sonde_error *export_folded(const struct export_job *job)
{
    SCOPED_MEASURES measures = {0};
    TRY(measures_read(job, false, &measures));
    write_paths(job->printer, measures.places.items, &measures.all.items[0]);
    warn_of_others(job->stream->catalog, &measures);
    return NULL;
}
