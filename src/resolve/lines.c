/* Probes on source lines. */
#include "base/demangle.h"
#include "resolve/flow.h"
#include "resolve/resolver.h"
#include "resolve/source_text.h"
#include "stream/names.h"

#include <inttypes.h>

struct line_resolver {
    struct resolver *resolver;
    struct map graphs; /* by their function */
    struct source_text text;
    const char *text_file;
    const char *unread_file; /* one whose text was needed and not found */
};

static struct flow_graph *graph_of(struct line_resolver *lines, const struct line_hit *hit)
{
    const struct debug_function *function = hit->instance.function;
    uintptr_t key = function ? (uintptr_t)function : (uintptr_t)hit->code;
    if (!map_get(&lines->graphs, key))
        map_put_pointer(&lines->graphs, key,
                        flow_graph_new(lines->resolver->object, hit->unit, function, hit->code));
    return map_get_pointer(&lines->graphs, key);
}

static bool is_same_copy(const struct line_hit *a, const struct line_hit *b)
{
    return a->instance.frame == b->instance.frame && (a->instance.frame || a->code == b->code);
}

static bool is_first_row(const struct line_hit *hit, const struct line_row *row)
{
    size_t count;
    const struct line_row *rows = unit_rows(hit->unit, &count);
    return row->address == hit->code->address.value &&
           (row == rows || row[-1].address != row->address || row[-1].ends_sequence);
}

static void add_site(struct line_resolver *lines, const struct line_hit *hit,
                     const struct line_row *row, site_vector *sites)
{
    const struct scope *frame = hit->instance.frame;
    struct fetch_site site = resolver_site(lines->resolver, row->address);
    site.line = row->line;
    site.starts_frame =
        frame && !frame->parent && frame->entry == row->address && is_first_row(hit, row);
    /* The start of a part that was split off only repeats the function's first line. */
    const char *symbol = object_function_name(site.object, site.code);
    if (frame && row->line == frame->line &&
        (frame->is_part || (site.starts_frame && symbol && strstr(symbol, ".part."))))
        return;
    /* So does a thunk, unless an optimiser has put the method in it. */
    const struct debug_function *function = hit->instance.function;
    if (symbol && symbol_is_thunk(symbol) && !(function && function->is_optimized))
        return;
    resolver_describe_site(&site, frame);
    VECTOR_PUSH(sites, site);
}

/* Code of the line that does not begin a statement is a last resort, except where none is marked.
 */
static bool is_candidate(const struct line_hit *hit, bool has_statements)
{
    const struct debug_function *function = hit->instance.function;
    return hit->row->is_statement || !has_statements || !function || !function->marks_statements;
}

/*
 * A function that is also inlined has its opening row in the copy that is out of line alone, unless
 * gcc marks the others on the same line.
 */
static bool misses_inlined_copies(const struct line_hit *hit, const struct line_row *row)
{
    const struct debug_function *function = hit->instance.function;
    Dwarf_Die die = function->root->die;
    return row->address == function->root->entry && is_first_row(hit, row) &&
           dwarf_hasattr(&die, DW_AT_abstract_origin) &&
           !(function->marks_statements && row->line == function->root->line);
}

static bool is_doubtful(struct line_resolver *lines, const struct line_hit *hit,
                        const row_vector *all, const row_vector *chosen)
{
    const struct debug_function *function = hit->instance.function;
    return function && function->is_optimized &&
           (flow_line_is_doubtful(graph_of(lines, hit), all, chosen) ||
            misses_inlined_copies(hit, chosen->items[0]));
}

/* Returns whether their count is approximate. */
static bool choose_sites(struct line_resolver *lines, struct line_hit *hits, size_t count,
                         bool has_statements, site_vector *sites)
{
    SCOPED_FREE bool *is_done = NEW_ARRAY(bool, count);
    SCOPED_FREE row_vector all = {0};
    SCOPED_FREE row_vector rows = {0};
    bool is_approximate = false;
    for (size_t first = 0; first < count; first++) {
        if (is_done[first])
            continue;
        all.count = rows.count = 0;
        for (size_t i = first; i < count; i++) {
            if (!is_same_copy(&hits[first], &hits[i]))
                continue;
            is_done[i] = true;
            VECTOR_PUSH(&all, hits[i].row);
            if (is_candidate(&hits[i], has_statements))
                VECTOR_PUSH(&rows, hits[i].row);
        }
        if (rows.count > 1)
            flow_choose_rows(graph_of(lines, &hits[first]), hits[first].instance.frame, &rows);
        is_approximate = is_approximate || is_doubtful(lines, &hits[first], &all, &rows);
        VECTOR_EACH (row, &rows)
            add_site(lines, &hits[first], *row, sites);
    }
    return is_approximate;
}

static bool matches_text(struct line_resolver *lines, const struct line_row *row)
{
    const struct probe *probe = lines->resolver->probe;
    if (lines->text_file != row->file && !source_text_read(&lines->text, row->file, NULL))
        lines->unread_file = row->file;
    lines->text_file = row->file;
    const char *line = source_text_line(&lines->text, row->line);
    struct span span = probe->place.text.span;
    return line && source_line_matches(probe->text + span.start, span.length, line);
}

static void emit_line(struct line_resolver *lines, struct line_hit *hits, size_t count)
{
    struct resolver *resolver = lines->resolver;
    const struct place *place = &resolver->probe->place;
    bool has_statements = false;
    for (size_t i = 0; i < count; i++)
        has_statements |= hits[i].row->is_statement;
    if ((place->kind == PLACE_EVERY_LINE && !has_statements) ||
        (place->kind == PLACE_TEXT && !matches_text(lines, hits->row)))
        return;
    SCOPED_FREE site_vector sites = {0};
    bool is_approximate = choose_sites(lines, hits, count, has_statements, &sites);
    if (!sites.count)
        return;

    const struct fetch_site *first = sites.items;
    const struct scope *frame = first->scope ? first->scope->frame : NULL;
    struct draft draft = {
        {.address = FILE_ADDRESS(first->address), .file = hits->row->file, .line = hits->row->line},
        sites.items,
        .site_count = sites.count};
    /* Even without optimisation, a coroutine's lines are entered again each time that it resumes.
     */
    VECTOR_EACH (site, &sites) {
        const char *symbol = object_function_name(site->object, site->code);
        is_approximate |= symbol && symbol_is_coroutine_part(symbol);
    }
    draft.point.is_approximate = is_approximate;
    draft.point.symbol = frame
                             ? instance_symbol(resolver, (struct instance){first->function, frame})
                             : object_function_name(resolver->object, first->code);
    if (frame && place->function.text && place->kind != PLACE_FUNCTION_LINE) {
        SCOPED_BUFFER name = {0};
        draft.name = pool_format(resolver->pool, "%s:%" PRIu32, demangle(draft.point.symbol, &name),
                                 draft.point.line - frame->line);
    }
    resolver_emit(resolver, &draft);
}

static void describe_line(const struct place *place, const struct line_hit *hit, struct buffer *out)
{
    buffer_text(out, out->size ? " and " : "");
    if (place->function.text)
        buffer_format(out, "%s:%" PRIu32 " (line %" PRIu32 ")", place->function.text,
                      hit->row->line - hit->instance.frame->line, hit->row->line);
    else
        buffer_format(out, "%s:%" PRIu32, path_file_name(hit->row->file), hit->row->line);
}

static struct sonde_error *no_code(struct resolver *resolver, const hit_vector *hits)
{
    const struct place *place = &resolver->probe->place;
    const struct line_hit *before = NULL;
    const struct line_hit *after = NULL;
    VECTOR_EACH (hit, hits) {
        uint32_t base = place->function.text ? hit->instance.frame->line : 0;
        if (!hit->row->is_statement || hit->row->file != hits->items->row->file)
            continue;
        if (hit->row->line - base < place->number)
            before = hit;
        else if (!after)
            after = hit;
    }
    SCOPED_BUFFER nearest = {0};
    if (before)
        describe_line(place, before, &nearest);
    if (after)
        describe_line(place, after, &nearest);
    struct sonde_error *error =
        probe_error(resolver->probe, place->number_span, "this line has no code");
    return error_hint(error, "The nearest that ha%s: %s. `sonde probe -L` lists them all.",
                      before && after ? "ve" : "s", buffer_string(&nearest));
}

/* NULL if the function or the file is not in this object at all. */
static struct sonde_error *explain_nothing(struct line_resolver *lines, bool has_lines)
{
    struct resolver *resolver = lines->resolver;
    const struct probe *probe = resolver->probe;
    if (!probe_is_plain(probe))
        return NULL;
    if (lines->unread_file)
        return error_hint(
            probe_error(probe, probe->place.text.span,
                        "a pattern needs the source, and %s is not here", lines->unread_file),
            "Name the folder that has it in " SOURCE_PATH_VARIABLE ", or give a line's number.");
    if (probe->place.kind == PLACE_TEXT && has_lines)
        return error_hint(
            probe_error(probe, probe->place.text.span, "no line with code matches this"),
            "White space does not count. A glob must match the whole line: try *TEXT*.");
    SCOPED_FREE hit_vector all = {0};
    resolver_find_lines(resolver, true, &all);
    if (all.count)
        return no_code(resolver, &all);
    if (!probe->place.function.text || !resolver_has_symbol(resolver))
        return NULL;
    struct sonde_error *error = probe_error(
        probe, probe->place.span, "the lines of %s are not known without its debug information",
        probe->place.function.text);
    return hint_debug_information(error, resolver->object);
}

struct sonde_error *resolve_lines(struct resolver *resolver)
{
    enum place_kind kind = resolver->probe->place.kind;
    struct line_resolver lines = {.resolver = resolver};
    SCOPED_FREE hit_vector hits = {0};
    resolver_find_lines(resolver, kind == PLACE_EVERY_LINE || kind == PLACE_TEXT, &hits);
    for (size_t start = 0, end = 0; start < hits.count; start = end) {
        const struct line_row *first = hits.items[start].row;
        while (end < hits.count && hits.items[end].row->file == first->file &&
               hits.items[end].row->line == first->line)
            end++;
        emit_line(&lines, hits.items + start, end - start);
    }
    struct sonde_error *error = resolver->found ? NULL : explain_nothing(&lines, hits.count);
    MAP_EACH (entry, &lines.graphs)
        flow_graph_free(map_value_pointer(entry->value));
    map_free(&lines.graphs);
    source_text_free(&lines.text);
    return error;
}
