/* probe -V. */
#include "base/demangle.h"
#include "explore/explorer.h"
#include "fetch/compile/point.h"
#include "fetch/describe.h"
#include "object/dwarf/die.h"
#include "object/markers.h"
#include "output/table.h"

#include <inttypes.h>

struct row {
    struct variable variable;
    const char *type;
    const struct shape *shape; /* at the first site where it is available, or NULL */
    size_t available_count;
};

typedef VECTOR(struct row) row_vector;

struct listing {
    size_t described_count;
    struct object *undescribed; /* an object in which some point had no DWARF */
};

static struct row *row_for(row_vector *rows, const struct fetch_site *site,
                           struct variable variable)
{
    VECTOR_EACH (row, rows)
        if (strcmp(row->variable.name, variable.name) == 0)
            return row;
    VECTOR_PUSH(
        rows,
        (struct row){variable, .type = type_of(site->function->unit->info, &variable.die)->name});
    return VECTOR_LAST(rows);
}

static void add_site(row_vector *rows, const struct fetch_site *site, bool parameters_only)
{
    SCOPED_FREE variable_vector variables = {0};
    site_list_variables(site, &variables);
    VECTOR_EACH (variable, &variables) {
        Dwarf_Die meant;
        if (!variable->name ||
            (!variable->is_parameter &&
             (parameters_only || die_flag(&variable->die, DW_AT_artificial))) ||
            !site_find_local(site, variable->name, &meant) || meant.addr != variable->die.addr)
            continue;
        struct row *row = row_for(rows, site, *variable);
        const struct shape *shape = compile_variable_at(site, &variable->die);
        row->available_count += shape != NULL;
        row->shape = row->shape ? row->shape : shape;
    }
}

static void add_marker_arguments(row_vector *rows, const struct fetch_site *site)
{
    for (size_t i = 0; i < marker_argument_count(site->marker_arguments); i++) {
        const struct type *type;
        const struct shape *shape = compile_marker_argument_at(site, i + 1, &type);
        if (i == rows->count) {
            struct variable argument = {pool_format(site->pool, "$arg%zu", i + 1),
                                        .is_parameter = true};
            VECTOR_PUSH(rows, (struct row){argument, .type = type->name});
        }
        struct row *row = &rows->items[i];
        row->available_count += shape != NULL;
        row->shape = row->shape ? row->shape : shape;
    }
}

static void print_json(struct explorer *explorer, const struct resolved_point *point,
                       const struct row *row, size_t site_count)
{
    struct buffer *out = &explorer->printer.text;
    json_open_line(out, "variable");
    json_string(out, "name", row->variable.name);
    json_string(out, "data_type", row->type);
    json_bool(out, "parameter", row->variable.is_parameter);
    json_bool(out, "available", row->available_count);
    json_unsigned(out, "available_sites", row->available_count);
    json_unsigned(out, "sites", site_count);
    explorer_json_place(explorer, point);
    json_close_line(out);
    printer_end_line(&explorer->printer);
}

static void print_heading(struct explorer *explorer, const struct resolved_point *point,
                          size_t site_count)
{
    SCOPED_BUFFER text = {0};
    SCOPED_BUFFER scratch = {0};
    buffer_format(&text, "%s at ", point->symbol ? demangle(point->symbol, &scratch) : "code");
    if (point->file)
        buffer_format(&text, "%s:%" PRIu32 ", ", point->file, point->line);
    explorer_name_site(explorer, point->address, &text);
    if (site_count > 1)
        buffer_format(&text, " and %zu more site%s", site_count - 1, site_count > 2 ? "s" : "");
    printer_line(&explorer->printer, STYLE_HEADING, "%s", buffer_string(&text));
}

static void print_table(struct explorer *explorer, const row_vector *rows, size_t site_count)
{
    struct table table = {.printer = &explorer->printer, .no_titles = true};
    table_column(&table, "type", COLUMN_TEXT, STYLE_PLAIN);
    table_column(&table, "name", COLUMN_TEXT, STYLE_ACCENT);
    table_column(&table, "where", COLUMN_TEXT, STYLE_FAINT);
    VECTOR_EACH (row, rows) {
        SCOPED_BUFFER where = {0};
        if (row->shape && row->available_count < site_count)
            buffer_format(&where, "at %zu of %zu sites: ", row->available_count, site_count);
        if (row->shape)
            shape_describe(row->shape, &where);
        table_cell(&table, row->type);
        table_cell(&table, row->variable.name);
        table_styled_cell(&table,
                          row->shape ? buffer_string(&where) : "unavailable (optimized out)",
                          row->shape ? STYLE_FAINT : STYLE_BAD);
    }
    table_finish(&table);
    if (!rows->count)
        printer_line(&explorer->printer, STYLE_FAINT, "No parameters and no locals.");
}

static void print_point(void *data, const struct resolved_point *point,
                        const struct fetch_site *sites, size_t site_count)
{
    struct explorer *explorer = data;
    struct listing *listing = explorer->data;
    if (!site_has_variables(sites) && !sites->marker_arguments) {
        listing->undescribed = sites->object;
        return;
    }
    SCOPED_FREE row_vector rows = {0};
    for (size_t i = 0; i < site_count && sites->marker_arguments; i++)
        add_marker_arguments(&rows, &sites[i]);
    for (size_t i = 0; i < site_count; i++)
        add_site(&rows, &sites[i], point->trigger != TRIGGER_HIT);
    if (explorer->options.json) {
        VECTOR_EACH (row, &rows)
            print_json(explorer, point, row, site_count);
    } else {
        if (listing->described_count)
            printer_blank_line(&explorer->printer);
        print_heading(explorer, point, site_count);
        print_table(explorer, &rows, site_count);
    }
    listing->described_count++;
}

static struct sonde_error *list_variables(struct explorer *explorer, const struct probe *probe)
{
    struct listing *listing = explorer->data;
    size_t before = listing->described_count;
    TRY(explorer_resolve(explorer, probe, NULL, print_point));
    if (listing->described_count > before || !listing->undescribed)
        return NULL;
    return hint_debug_information(
        probe_error(probe, probe->place.span,
                    "the variables here are not known without debug information"),
        listing->undescribed);
}

struct sonde_error *explore_variables(struct explorer *explorer)
{
    struct listing listing = {0};
    struct sonde_error *error =
        explorer_read_definitions(explorer, "-V needs a point, such as FUNC:N or SRC:LINE");
    explorer->data = &listing;
    for (size_t i = 0; i < explorer->probes.probes.count && !error; i++)
        error = list_variables(explorer, explorer->probes.probes.items[i]);
    explorer->data = NULL;
    return error;
}
