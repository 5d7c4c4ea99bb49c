/* `sonde run -l`: the probes that a pattern of a script matches, or the scripts that come with
 * sonde. */
#include "base/demangle.h"
#include "explore/explorer.h"
#include "output/script/library.h"
#include "script/syntax/kernel_types.h"
#include "source/bpf/places.h"
#include "source/bpf/tracer.h"
#include "source/kernel/features/features.h"

#include <sonde/script.h>

struct entry {
    const char *name;
    const char *details; /* a line for each argument */
};

struct listing {
    const struct script_point *point;
    bool has_details, asks_kernel;
    VECTOR(struct entry) entries;
};

static const char *describe_arguments(struct pool *pool, const struct fetch_site *site)
{
    SCOPED_FREE variable_vector variables = {0};
    SCOPED_BUFFER text = {0};
    site_list_variables(site, &variables);
    VECTOR_EACH (variable, &variables) {
        if (!variable->is_parameter || !variable->name)
            continue;
        buffer_text(&text, "    ");
        text_append_safe(&text, type_of(site->function->unit->info, &variable->die)->name);
        buffer_byte(&text, ' ');
        text_append_safe(&text, variable->name);
        buffer_byte(&text, '\n');
    }
    return pool_text(pool, buffer_string(&text), text.size);
}

static void add_entry(void *data, const struct resolved_point *point,
                      const struct fetch_site *sites, size_t site_count)
{
    struct explorer *explorer = data;
    struct listing *listing = explorer->data;
    bool is_marker = listing->point->probe->place.kind == PLACE_MARKER;
    SCOPED_BUFFER scratch = {0};
    if (!point->symbol && !is_marker)
        return;
    const char *name = script_point_name(&explorer->pool, listing->point,
                                         point->symbol ? demangle(point->symbol, &scratch) : "",
                                         is_marker ? point->type->name : NULL);
    bool has_details = listing->has_details && site_count && !is_marker;
    VECTOR_PUSH(
        &listing->entries,
        (struct entry){name, has_details ? describe_arguments(&explorer->pool, sites) : ""});
}

static void add_plain_entry(void *data, const struct resolved_point *point)
{
    add_entry(data, point, NULL, 0);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static const char *describe_place(struct pool *pool, const struct kernel_place *place)
{
    SCOPED_BUFFER text = {0};
    for (const struct kernel_field *field = place->fields;
         field < place->fields + place->field_count; field++) {
        buffer_format(&text, "    %s %s", field->type, field->name);
        if (field->is_dynamic)
            buffer_text(&text, "[]");
        else if (field->is_array || field->is_text)
            buffer_format(&text, "[%u]", field->size / field->width);
        buffer_byte(&text, '\n');
    }
    const struct kernel_function *function = &place->function;
    for (uint32_t i = 0; i < function->parameter_count; i++)
        if (function->parameters[i].name)
            buffer_format(&text, "    %s %s\n", function->parameters[i].type->name,
                          function->parameters[i].name);
    if (function->result && function->result->kind != TYPE_VOID)
        buffer_format(&text, "    %s retval\n", function->result->name);
    return pool_text(pool, buffer_string(&text), text.size);
}

static struct sonde_error *list_in_kernel(struct explorer *explorer, struct script_point *point)
{
    struct listing *listing = explorer->data;
    SCOPED_FREE ebpf_place_list places = {0};
    listing->asks_kernel = true;
    TRY(ebpf_find_places(point, true, &explorer->pool, &places));
    VECTOR_EACH (place, &places)
        VECTOR_PUSH(&listing->entries,
                    (struct entry){place->name, listing->has_details
                                                    ? describe_place(&explorer->pool, &place->known)
                                                    : ""});
    return NULL;
}

static struct sonde_error *list_point(struct explorer *explorer, struct script_point *point)
{
    struct listing *listing = explorer->data;
    if (point->point->kind >= ATTACH_KPROBE)
        return list_in_kernel(explorer, point);
    if (!point->probe || !point->probe->object.text ||
        pattern_matches_everything(&point->probe->object))
        return error_hint(
            error_new("-l lists the probes of one program or library, or of the kernel"),
            "Name it, as in 'uprobe:./app:*' or 'kprobe:vfs_*'. `sonde list` shows events.");
    struct probe *probe = pool_copy(&explorer->pool, point->probe, sizeof *probe);
    probe->maker = NULL;
    probe->origin = NULL;
    listing->point = point;
    explorer->options.no_inlines = point->maker.no_inlines;
    return explorer_resolve(explorer, probe, listing->has_details ? NULL : add_plain_entry,
                            listing->has_details ? add_entry : NULL);
}

static struct sonde_error *list_probes(struct explorer *explorer, const char *pattern, bool details)
{
    struct listing listing = {.has_details = details};
    struct script *script = NULL;
    struct script_points points = {0};
    SCOPED_FREE char *text = text_format("%s {}", pattern);
    explorer->data = &listing;
    struct sonde_error *error = script_open(&(struct script_source){text, .size = strlen(text)},
                                            (struct script_options){0}, &script);
    error = error ? error : script_points_read(script, &points);
    VECTOR_EACH (point, &points.all)
        error = error ? error : list_point(explorer, *point);
    if (!error && listing.asks_kernel && !listing.entries.count)
        error = error_new("nothing in the kernel matches %s", pattern);
    VECTOR_SORT(&listing.entries, compare_entries);
    VECTOR_EACH (entry, &listing.entries) {
        if (entry > listing.entries.items && compare_entries(entry - 1, entry) == 0)
            continue;
        printer_line(&explorer->printer, STYLE_PLAIN, "%s", entry->name);
        buffer_text(&explorer->printer.text, entry->details);
    }
    explorer->data = NULL;
    VECTOR_FREE(&listing.entries);
    script_points_free(&points);
    script_free(script);
    return error;
}

static struct sonde_error *list_library(struct printer *printer, const char *pattern, bool details)
{
    int width = 0, count = 0;
    for (const struct library_script *each = script_library; each->name; each++)
        width = MAX(width, (int)strlen(each->name));
    for (const struct library_script *each = script_library; each->name; each++) {
        if (pattern && !glob_matches(pattern, each->name) &&
            script_library_find(pattern) != each->text)
            continue;
        if (details && count)
            printer_blank_line(printer);
        if (details)
            buffer_text(&printer->text, each->text);
        else
            printer_line(printer, STYLE_PLAIN, "%-*s  %s", width, each->name, each->summary);
        count++;
    }
    return count ? NULL
                 : script_library_hint(error_new("no script of sonde's is called %s", pattern),
                                       pattern);
}

static bool is_type_name(const char *pattern)
{
    return strncmp(pattern, "struct ", strlen("struct ")) == 0 ||
           strncmp(pattern, "union ", strlen("union ")) == 0;
}

static void list_members(struct printer *printer, const struct type *type, int indent)
{
    size_t count;
    const struct member *members = type_members(type, &count);
    for (const struct member *each = members; each < members + count; each++) {
        if (each->name && each->bit_size) {
            printer_line(printer, STYLE_PLAIN, "%*s%s %s : %u;", indent, "", each->type->name,
                         each->name, (unsigned)each->bit_size);
        } else if (each->name) {
            printer_line(printer, STYLE_PLAIN, "%*s%s %s;", indent, "", each->type->name,
                         each->name);
        } else if (type_is_aggregate(each->type)) {
            printer_line(printer, STYLE_PLAIN, "%*s%s {", indent, "",
                         each->type->kind == TYPE_UNION ? "union" : "struct");
            list_members(printer, each->type, indent + 4);
            printer_line(printer, STYLE_PLAIN, "%*s};", indent, "");
        }
    }
}

static struct sonde_error *list_type(struct explorer *explorer, const char *name)
{
    if (!kernel_has_types())
        return error_new("this needs BTF, which the kernel does not have");
    struct kernel_types *types = kernel_types_new(&explorer->pool);
    const struct type *type = kernel_type_named(types, name);
    if (type) {
        printer_line(&explorer->printer, STYLE_PLAIN, "%s {", type->name);
        list_members(&explorer->printer, type, 4);
        printer_line(&explorer->printer, STYLE_PLAIN, "};");
    }
    kernel_types_free(types);
    return type ? NULL : error_new("the kernel has no %s", name);
}

static bool may_probe_kernel(void)
{
    struct sonde_error *lack = feature_check(FEATURE_BPF);
    const bool may = !lack;
    sonde_error_free(lack);
    return may;
}

/* As in bpftrace, a pattern that starts with a star finds the kernel's probes. */
static struct sonde_error *list_matches(struct explorer *explorer, const char *pattern,
                                        bool details)
{
    if (pattern && strchr(pattern, ':'))
        return list_probes(explorer, pattern, details);
    if (pattern && is_type_name(pattern))
        return list_type(explorer, pattern);
    if (!pattern || pattern[0] != '*' || !may_probe_kernel())
        return list_library(&explorer->printer, pattern, details);
    return list_probes(explorer,
                       pool_format(&explorer->pool, "kprobe:%s, tracepoint:*:%s", pattern, pattern),
                       details);
}

struct sonde_error *sonde_script_list(const char *pattern, bool details, FILE *file)
{
    struct explorer explorer = {.printer = printer_on(file)};
    return explorer_finish(&explorer, list_matches(&explorer, pattern, details));
}
