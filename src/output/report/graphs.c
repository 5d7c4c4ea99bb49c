/* The call tree, and each function with its callers or its callees. */
#include "base/json.h"
#include "base/units.h"
#include "output/places.h"
#include "output/report/report.h"
#include "stream/names.h"

enum {
    TERMINAL_FUNCTIONS = 20,
    TERMINAL_NEIGHBOURS = 8,
    /* On a terminal, a larger tree is shown without its slightest branches. */
    SMALL_TREE = 100,
};
#define TERMINAL_MIN_PERCENT 1.0

struct drawing {
    struct report *report;
    const struct call_graph *graph;
    const struct event_type *type; /* of a profile; NULL for real calls */
    uint64_t whole;
    struct table table;
    struct buffer scratch;

    /* The nodes, in groups of siblings and heaviest first; and where each group starts, plus 1. */
    VECTOR(uint32_t) order;
    VECTOR(uint32_t) group_starts;
    bool groups_by_label;
    enum sort_key usual_sort;

    bool continues_below[GRAPH_MOST_DEPTH + 1];
    uint64_t least_shown;
    size_t hidden;
};

static const struct graph_node *node_at(const struct drawing *drawing, size_t position)
{
    return &drawing->graph->nodes.items[drawing->order.items[position]];
}

static uint32_t group_of(const struct drawing *drawing, const struct graph_node *node)
{
    return drawing->groups_by_label ? node->label : node->above;
}

static uint64_t weight_of(const struct drawing *drawing, const struct graph_node *node)
{
    enum sort_key sort = drawing->report->sort ? drawing->report->sort : drawing->usual_sort;
    return sort == SORT_COUNT ? node->count : sort == SORT_SELF ? node->self : node->total;
}

static int compare_nodes(const void *first, const void *second, void *data)
{
    const struct drawing *drawing = data;
    const struct graph_node *a = &drawing->graph->nodes.items[*(const uint32_t *)first];
    const struct graph_node *b = &drawing->graph->nodes.items[*(const uint32_t *)second];
    int order = COMPARE(group_of(drawing, a), group_of(drawing, b));
    order = order ? order : COMPARE(weight_of(drawing, b), weight_of(drawing, a));
    return order ? order : COMPARE(a, b);
}

static void arrange(struct drawing *drawing)
{
    for (uint32_t id = 1; id < drawing->graph->nodes.count; id++) {
        const struct graph_node *node = &drawing->graph->nodes.items[id];
        drawing->whole += node->above ? 0 : node->total;
        if (node->count)
            VECTOR_PUSH(&drawing->order, id);
    }
    if (drawing->order.count)
        qsort_r(drawing->order.items, drawing->order.count, sizeof(uint32_t), compare_nodes,
                drawing);
    for (size_t position = drawing->order.count; position > 0; position--) {
        uint32_t group = group_of(drawing, node_at(drawing, position - 1));
        VECTOR_EXTEND(&drawing->group_starts, (size_t)group + 1);
        drawing->group_starts.items[group] = (uint32_t)position;
    }
}

struct span {
    size_t start, end;
};

static struct span group_span(const struct drawing *drawing, uint32_t group)
{
    size_t start = group < drawing->group_starts.count ? drawing->group_starts.items[group] : 0;
    if (!start--)
        return (struct span){0};
    size_t end = start;
    while (end < drawing->order.count && group_of(drawing, node_at(drawing, end)) == group)
        end++;
    return (struct span){start, end};
}

static void drawing_free(struct drawing *drawing)
{
    VECTOR_FREE(&drawing->order);
    VECTOR_FREE(&drawing->group_starts);
    buffer_free(&drawing->scratch);
}

static const char *name_of(struct drawing *drawing, uint32_t label)
{
    const struct catalog *catalog = drawing->report->catalog;
    if (drawing->type)
        return function_name(&drawing->report->profile->functions, label, &drawing->scratch);
    bool is_span = catalog_type(catalog, catalog_point(catalog, label)->type)->span != NULL;
    const char *symbol = is_span ? NULL : point_symbol_name(catalog, label, &drawing->scratch);
    return symbol ? symbol : point_event_name(catalog, label, &drawing->scratch);
}

static const char *shown_name_of(struct drawing *drawing, uint32_t label)
{
    const struct catalog *catalog = drawing->report->catalog;
    const char *name = name_of(drawing, label);
    if (drawing->type)
        return name;
    return name_with_label(name, catalog_type(catalog, catalog_point(catalog, label)->type),
                           &drawing->scratch);
}

static bool is_selected(struct drawing *drawing, uint32_t label)
{
    return !drawing->report->options.functions ||
           report_selects(drawing->report, name_of(drawing, label));
}

static bool is_inlined(const struct drawing *drawing, uint32_t label)
{
    return drawing->type && drawing->report->profile->functions.all.items[label].inlined;
}

static void label_as_json(struct drawing *drawing, uint32_t label)
{
    struct report *report = drawing->report;
    struct buffer *out = &report->printer.text;
    if (!drawing->type) {
        json_string(out, "event", point_event_name(report->catalog, label, &drawing->scratch));
        point_as_json(out, report->catalog, label);
        return;
    }
    uint32_t object = function_object(&report->profile->functions, label);
    json_string(out, "event", drawing->type->name);
    json_string(out, "symbol", name_of(drawing, label));
    if (object)
        json_string(out, "object", catalog_object(report->catalog, object)->path);
    if (catalog_object(report->catalog, object)->language)
        json_string(out, "language", catalog_object(report->catalog, object)->language);
    if (is_inlined(drawing, label))
        json_bool(out, "inlined", true);
}

static void end_json_line(struct drawing *drawing, const struct graph_node *node)
{
    struct buffer *out = &drawing->report->printer.text;
    bool is_time = !drawing->type || type_weighs_time(drawing->type);
    json_unsigned(out, "count", node->count);
    json_unsigned(out, is_time ? "total_ns" : "total", node->total);
    json_unsigned(out, is_time ? "self_ns" : "self", node->self);
    json_close_line(out);
    printer_end_line(&drawing->report->printer);
}

static void begin_table(struct drawing *drawing, const char *title)
{
    struct table *table = &drawing->table;
    report_begin_section(drawing->report);
    if (drawing->type)
        printer_line(&drawing->report->printer, STYLE_PLAIN, "%s, from the stacks of %s",
                     drawing->type->role == ROLE_SWITCH ? "Time off the CPU" : "Shares",
                     *drawing->type->name ? drawing->type->name : "the probes");
    *table = (struct table){.printer = &drawing->report->printer};
    table_column(table, drawing->type ? "Inclusive" : "Share", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, "Of it", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, "Total", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, "Self", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, drawing->type ? "Count" : "Calls", COLUMN_NUMBER, STYLE_PLAIN);
    table_column(table, title, COLUMN_NAME, STYLE_PLAIN);
}

/* A pair is shown as a part of its `function`; other nodes have none, and are parts of all. */
static void add_row(struct drawing *drawing, const struct graph_node *node,
                    const struct graph_node *function, const char *prefix, uint32_t label,
                    enum style style)
{
    struct table *table = &drawing->table;
    bool is_time = !drawing->type || type_weighs_time(drawing->type);
    struct short_text self =
        drawing->type ? units_share(node->self, drawing->whole) : units_time(node->self);
    SCOPED_FREE char *name = text_format("%s%s%s", prefix, shown_name_of(drawing, label),
                                         is_inlined(drawing, label) ? " [inlined]" : "");
    table_cell(table, function ? NULL : units_share(node->total, drawing->whole).text);
    table_cell(table, function ? units_share(node->total, function->total).text : NULL);
    table_cell(table, is_time ? units_time(node->total).text : NULL);
    table_cell(table, node->self ? self.text : NULL);
    table_cell(table, units_count(node->count).text);
    table_styled_cell(table, name, style);
}

static void add_tree_row(struct drawing *drawing, uint32_t id, size_t level)
{
    const struct graph_node *node = &drawing->graph->nodes.items[id];
    size_t most_levels = MAX(drawing->report->printer.columns / 6, 4);
    size_t first = level > most_levels ? level - most_levels + 3 : 1;
    SCOPED_BUFFER prefix = {0};
    if (first > 1)
        buffer_format(&prefix, "%-3zu ", level);
    for (size_t above = first; above < level; above++)
        buffer_text(&prefix, drawing->continues_below[above] ? "│ " : "  ");
    if (level)
        buffer_text(&prefix, drawing->continues_below[level] ? "├ " : "└ ");
    if (node->continues != id)
        buffer_text(&prefix, "↻ ");
    add_row(drawing, node, NULL, buffer_string(&prefix), node->label,
            node->continues == id ? STYLE_PLAIN : STYLE_FAINT);
}

static void print_tree_node_as_json(struct drawing *drawing, uint32_t id, size_t level)
{
    const struct graph_node *node = &drawing->graph->nodes.items[id];
    struct buffer *out = &drawing->report->printer.text;
    json_open_line(out, "node");
    json_unsigned(out, "id", id);
    if (level)
        json_unsigned(out, "parent", node->above);
    if (node->continues != id)
        json_unsigned(out, "recurses_to", node->continues);
    json_unsigned(out, "depth", level);
    label_as_json(drawing, node->label);
    end_json_line(drawing, node);
}

/* The depth of this recursion is at most GRAPH_MOST_DEPTH. */
static void draw_subtree(struct drawing *drawing, uint32_t id, size_t level)
{
    (drawing->report->options.json ? print_tree_node_as_json : add_tree_row)(drawing, id, level);
    if (level + 1 == drawing->report->options.depth)
        return;
    struct span children = group_span(drawing, id);
    size_t left = 0;
    for (size_t position = children.start; position < children.end; position++)
        left += node_at(drawing, position)->total >= drawing->least_shown;
    drawing->hidden += children.end - children.start - left;
    for (size_t position = children.start; position < children.end; position++) {
        if (node_at(drawing, position)->total < drawing->least_shown)
            continue;
        drawing->continues_below[level + 1] = --left > 0;
        draw_subtree(drawing, drawing->order.items[position], level + 1);
    }
}

static void draw_selected_subtrees(struct drawing *drawing, uint32_t parent, double min_percent)
{
    struct span children = group_span(drawing, parent);
    for (size_t position = children.start; position < children.end; position++) {
        const struct graph_node *node = node_at(drawing, position);
        uint64_t whole = drawing->report->options.functions ? node->total : drawing->whole;
        drawing->least_shown = (uint64_t)((double)whole * min_percent / 100);
        if (!is_selected(drawing, node->label))
            draw_selected_subtrees(drawing, drawing->order.items[position], min_percent);
        else if (node->total >= drawing->least_shown)
            draw_subtree(drawing, drawing->order.items[position], 0);
        else
            drawing->hidden++;
    }
}

static void draw_tree(struct drawing *drawing)
{
    struct report *report = drawing->report;
    double min_percent = MAX(report->options.min_percent, 0);
    if (report->options.min_percent == 0 && report->printer.is_terminal && !report->options.json &&
        drawing->order.count > SMALL_TREE)
        min_percent = TERMINAL_MIN_PERCENT;
    if (!report->options.json)
        begin_table(drawing, "Call tree");
    draw_selected_subtrees(drawing, 0, min_percent);
    if (report->options.json)
        return;
    table_finish(&drawing->table);
    if (drawing->hidden)
        printer_line(&report->printer, STYLE_FAINT,
                     ELLIPSIS " and %s under %g%%; --min-percent 0 shows every branch",
                     units_count(drawing->hidden).text, min_percent);
}

static void print_pair_as_json(struct drawing *drawing, const struct graph_node *pair)
{
    struct buffer *out = &drawing->report->printer.text;
    json_open_line(out, "edge");
    json_open_object(out, "caller");
    label_as_json(drawing, pair->above);
    json_close_object(out);
    json_open_object(out, "callee");
    label_as_json(drawing, pair->label);
    json_close_object(out);
    end_json_line(drawing, pair);
}

static void add_rest_row(struct table *table, size_t count)
{
    for (size_t column = 1; column < table->columns.count; column++)
        table_cell(table, NULL);
    SCOPED_FREE char *text = text_format("  " ELLIPSIS " and %zu more", count);
    table_styled_cell(table, text, STYLE_FAINT);
}

static void draw_neighbours(struct drawing *drawing, const struct graph_node *function)
{
    struct report *report = drawing->report;
    struct span pairs = group_span(drawing, function->label);
    size_t limit = report->options.functions ? SIZE_MAX : report_limit(report, TERMINAL_NEIGHBOURS);
    for (size_t position = pairs.start; position < pairs.end; position++) {
        const struct graph_node *pair = node_at(drawing, position);
        if (!pair->above)
            continue;
        if (report->options.json) {
            print_pair_as_json(drawing, pair);
        } else if (position - pairs.start >= limit) {
            add_rest_row(&drawing->table, pairs.end - position);
            return;
        } else if (drawing->groups_by_label) {
            add_row(drawing, pair, function, "  ← ", pair->above, STYLE_PLAIN);
        } else {
            add_row(drawing, pair, function, "  → ", pair->label, STYLE_PLAIN);
        }
    }
}

static void draw_pairs(struct drawing *drawing, const struct call_graph *flat)
{
    struct report *report = drawing->report;
    bool as_text = !report->options.json;
    struct drawing functions = {.report = report, .graph = flat};
    /* The outermost functions have the largest totals, and the dullest callers. */
    functions.usual_sort = drawing->groups_by_label ? SORT_SELF : SORT_TOTAL;
    arrange(&functions);
    if (as_text)
        begin_table(drawing,
                    drawing->groups_by_label ? "Function ← callers" : "Function → callees");
    size_t limit = report_limit(report, as_text ? TERMINAL_FUNCTIONS : SIZE_MAX), selected = 0;
    for (size_t position = 0; position < functions.order.count; position++) {
        const struct graph_node *function = node_at(&functions, position);
        if (!is_selected(drawing, function->label) || selected++ >= limit)
            continue;
        if (as_text && selected > 1)
            table_note(&drawing->table, "", STYLE_PLAIN);
        if (as_text)
            add_row(drawing, function, NULL, "", function->label, STYLE_ACCENT);
        draw_neighbours(drawing, function);
    }
    if (as_text) {
        table_finish(&drawing->table);
        report_note_more(report, selected - MIN(selected, limit), "function");
    }
    drawing_free(&functions);
}

static bool draw(struct report *report, const struct call_graph *graph,
                 const struct call_graph *flat, const struct event_type *type)
{
    if (graph->nodes.count == 1)
        return false;
    struct drawing drawing = {
        .report = report,
        .graph = graph,
        .type = type,
        .groups_by_label = report->options.view == SONDE_REPORT_CALLERS,
    };
    arrange(&drawing);
    if (flat)
        draw_pairs(&drawing, flat);
    else
        draw_tree(&drawing);
    drawing_free(&drawing);
    if (graph->left_out)
        catalog_warn_of_omission(
            report->stream->catalog,
            "%s calls are missing from the graph, which holds %s paths, %d deep",
            units_count(graph->left_out).text, units_count(GRAPH_MOST_NODES).text,
            GRAPH_MOST_DEPTH);
    return true;
}

bool print_graphs(struct report *report)
{
    bool drawn = draw(report, report->graph, report->functions, NULL);
    for (uint32_t id = 1; id < catalog_type_end(report->catalog); id++) {
        struct call_graph *graph = profile_graph(report->profile, id, report->graph->shape);
        struct call_graph *flat =
            report->functions ? profile_graph(report->profile, id, GRAPH_FLAT) : NULL;
        drawn |= draw(report, graph, flat, catalog_type(report->catalog, id));
        call_graph_free(graph);
        call_graph_free(flat);
    }
    return drawn;
}
