/* probe -D. As text it is a probe file: each definition, and in comments what it resolves to. */
#include "base/demangle.h"
#include "explore/explorer.h"
#include "fetch/describe.h"
#include "stream/names.h"

#include <inttypes.h>

struct listing {
    const struct probe *probe;
    struct buffer definition; /* empty until its first point */
};

static void describe_program(const struct fetch_program *program, struct buffer *out)
{
    for (uint32_t i = 0; program && i < program->field_count; i++) {
        if (!program->fields[i])
            continue;
        buffer_format(out, " %s=", program->fields[i]->name);
        shape_describe(program->fields[i], out);
    }
    const struct ir *conditions[] = {program ? program->condition : NULL,
                                     program ? program->late_condition : NULL};
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        if (conditions[i]) {
            buffer_text(out, " if ");
            ir_describe(conditions[i], out);
        }
    }
}

static void describe_site(const struct resolved_site *site, struct buffer *out)
{
    if (site->is_silent)
        buffer_text(out, " keeps entry values, and makes no event");
    else
        describe_program(site->program, out);
}

static void write_event_name(struct explorer *explorer, const struct resolved_point *point,
                             struct buffer *out)
{
    SCOPED_BUFFER scratch = {0};
    if (point->type->naming == NAMING_BY_LINE)
        buffer_format(out, "%s:%" PRIu32, path_file_name(point->file), point->line);
    else if (point->type->naming == NAMING_BY_SYMBOL && point->symbol)
        buffer_text(out, demangle(point->symbol, &scratch));
    else if (point->type->naming == NAMING_BY_SYMBOL)
        explorer_name_site(explorer, point->address, out);
    buffer_text(out, point->type->name);
}

static void print_text(struct explorer *explorer, const struct resolved_point *point,
                       const char *event)
{
    struct printer *printer = &explorer->printer;
    SCOPED_BUFFER text = {0};
    if (point->file)
        buffer_format(&text, " at %s:%" PRIu32, point->file, point->line);
    if (point->is_approximate)
        buffer_text(&text, ", with an approximate count");
    if (point->is_ifunc)
        buffer_text(&text, ", in the function that this IFUNC resolver chooses");
    if (point->semaphore.value)
        buffer_format(&text, ", with the semaphore at 0x%" PRIx64, point->semaphore.value);
    if (point->skip_reason)
        buffer_format(&text, " is skipped: %s", point->skip_reason);
    printer_line(printer, STYLE_PLAIN, "# %s%s", event, buffer_string(&text));
    for (size_t i = 0; i < point->site_count && !point->skip_reason; i++) {
        text.size = 0;
        explorer_name_site(explorer, point->sites[i].address, &text);
        describe_site(&point->sites[i], &text);
        printer_line(printer, STYLE_FAINT, "#   0x%" PRIx64 " %s", point->sites[i].address.value,
                     buffer_string(&text));
    }
    text.size = 0;
    describe_program(point->exit_program, &text);
    if (text.size)
        printer_line(printer, STYLE_FAINT, "#   at each exit%s", buffer_string(&text));
}

static void json_description(struct buffer *out, const char *key, struct buffer *text)
{
    if (text->size)
        json_string(out, key, buffer_string(text) + 1);
    text->size = 0;
}

static void print_json(struct explorer *explorer, const struct resolved_point *point,
                       const char *event)
{
    struct listing *listing = explorer->data;
    struct buffer *out = &explorer->printer.text;
    SCOPED_BUFFER text = {0};
    json_open_line(out, point->skip_reason ? "skipped" : "point");
    json_string(out, "event", event);
    json_string(out, "definition", buffer_string(&listing->definition));
    explorer_json_place(explorer, point);
    if (point->skip_reason)
        json_string(out, "reason", point->skip_reason);
    json_open_array(out, "fields");
    for (uint32_t i = 0; i < point->type->field_count; i++)
        json_string(out, NULL, point->type->field_names[i]);
    json_close_array(out);
    json_open_array(out, "sites");
    for (size_t i = 0; i < point->site_count; i++) {
        if (point->sites[i].is_silent)
            continue;
        json_open_object(out, NULL);
        json_hex(out, "address", point->sites[i].address.value);
        describe_site(&point->sites[i], &text);
        json_description(out, "reads", &text);
        json_close_object(out);
    }
    json_close_array(out);
    describe_program(point->exit_program, &text);
    json_description(out, "exit_reads", &text);
    json_close_line(out);
    printer_end_line(&explorer->printer);
}

static void print_point(void *data, const struct resolved_point *point)
{
    struct explorer *explorer = data;
    struct listing *listing = explorer->data;
    const struct probe *probe = listing->probe;
    if (!listing->definition.size) {
        if (probe->event)
            buffer_format(&listing->definition, "%s%s%s=", probe->group ? probe->group : "",
                          probe->group ? ":" : "", probe->event);
        explorer_write_probe(explorer, probe, &listing->definition);
        if (!explorer->options.json)
            explorer_print_definition(explorer, buffer_string(&listing->definition));
    }
    SCOPED_BUFFER event = {0};
    write_event_name(explorer, point, &event);
    (explorer->options.json ? print_json : print_text)(explorer, point, buffer_string(&event));
}

struct sonde_error *explore_definitions(struct explorer *explorer)
{
    struct listing listing = {0};
    struct sonde_error *error =
        explorer_read_definitions(explorer, "-D needs a definition, or - to read them from stdin");
    explorer->data = &listing;
    for (size_t i = 0; i < explorer->probes.probes.count && !error; i++) {
        listing.probe = explorer->probes.probes.items[i];
        listing.definition.size = 0;
        error = explorer_resolve(explorer, listing.probe, print_point, NULL);
        if (!error && explorer_is_for_kernel(explorer, listing.probe))
            kernel_probe_show(explorer, listing.probe);
    }
    buffer_free(&listing.definition);
    explorer->data = NULL;
    return error;
}
