#include "unwind/source_index.h"

#include "base/map.h"
#include "base/pool.h"
#include "base/sort.h"

#include <dwarf.h>

#define MAX_NESTING 256

struct span {
    uint64_t start;
    uint64_t end;
    uint64_t item; /* the index of a unit, or of a function or an inlined call */
};

struct spans {
    VECTOR(struct span) sorted;
};

struct unit {
    Dwarf_Die lines; /* with split DWARF, the skeleton */
    struct spans functions;
    bool indexed;
};

struct source_index {
    VECTOR(struct unit) units;
    struct spans unit_spans;
    VECTOR(Dwarf_Die) functions; /* and inlined calls */
    struct map
        calls; /* by the DIE of a function or call: the spans of those inlined directly in it */
    VECTOR(struct source_place) found;
    struct pool paths;
};

static void add_spans(struct spans *spans, Dwarf_Die *die, size_t item)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* Linkers move the ranges of discarded code to address 0. */
        if (start && start < end)
            VECTOR_PUSH(&spans->sorted, (struct span){start, end, item});
    }
}

static void sort_spans(struct spans *spans)
{
    sort_by_key(spans->sorted.items, spans->sorted.count, sizeof(struct span));
}

/* Where sorted spans overlap, as a compiler's may, the one that begins first keeps its addresses.
 */
static void separate_spans(struct spans *spans)
{
    size_t kept = 0;
    uint64_t reached = 0;
    VECTOR_EACH (span, &spans->sorted) {
        if (span->end <= reached)
            continue;
        span->start = MAX(span->start, reached);
        reached = span->end;
        spans->sorted.items[kept++] = *span;
    }
    spans->sorted.count = kept;
}

static const struct span *find_span(const struct spans *spans, uint64_t address)
{
    const struct span *items = spans->sorted.items;
    size_t before = count_keys_up_to(items, spans->sorted.count, sizeof *items, address);
    return before && address < items[before - 1].end ? &items[before - 1] : NULL;
}

struct source_index *source_index_new(struct object *object)
{
    struct source_index *index = NEW(struct source_index);
    Dwarf *dwarf = object_dwarf(object);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        if (!die.addr)
            continue;
        add_spans(&index->unit_spans, &die, index->units.count);
        VECTOR_PUSH(&index->units, (struct unit){.lines = die});
    }
    sort_spans(&index->unit_spans);
    return index;
}

void source_index_free(struct source_index *index)
{
    if (!index)
        return;
    VECTOR_EACH (unit, &index->units)
        VECTOR_FREE(&unit->functions.sorted);
    VECTOR_FREE(&index->units);
    VECTOR_FREE(&index->unit_spans.sorted);
    MAP_EACH (entry, &index->calls) {
        struct spans *calls = map_value_pointer(entry->value);
        VECTOR_FREE(&calls->sorted);
        free(calls);
    }
    map_free(&index->calls);
    VECTOR_FREE(&index->functions);
    VECTOR_FREE(&index->found);
    pool_free(&index->paths);
    free(index);
}

/* Lambdas and the methods of local classes are described inside their function. */
static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static void index_functions(struct source_index *index, struct unit *unit, Dwarf_Die *parent,
                            unsigned depth)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram) {
            size_t before = unit->functions.sorted.count;
            add_spans(&unit->functions, &die, index->functions.count);
            if (unit->functions.sorted.count > before)
                VECTOR_PUSH(&index->functions, die);
        }
        if (may_hold_functions(tag))
            index_functions(index, unit, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static Dwarf_Die *find_function(struct source_index *index, struct unit *unit, uint64_t address)
{
    if (!unit->indexed) {
        unit->indexed = true;
        uint8_t type;
        Dwarf_Die split;
        bool is_split =
            dwarf_cu_info(unit->lines.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
            type == DW_UT_skeleton && split.addr;
        index_functions(index, unit, is_split ? &split : &unit->lines, 0);
        sort_spans(&unit->functions);
    }
    const struct span *span = find_span(&unit->functions, address);
    return span ? &index->functions.items[span->item] : NULL;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(Dwarf_Die *die)
{
    const char *linkage = text_attribute(die, DW_AT_linkage_name);
    if (!linkage)
        linkage = text_attribute(die, DW_AT_MIPS_linkage_name);
    /* In C a linkage name is an internal alias, such as __GI_memcpy. */
    bool mangled = linkage && (!strncmp(linkage, "_Z", 2) || !strncmp(linkage, "_R", 2));
    return mangled ? linkage : text_attribute(die, DW_AT_name);
}

static const char *whole_path(struct source_index *index, struct unit *unit, const char *file)
{
    const char *directory = text_attribute(&unit->lines, DW_AT_comp_dir);
    if (!file || file[0] == '/' || !directory || directory[0] != '/')
        return file;
    SCOPED_FREE char *path = text_format("%s/%s", directory, file);
    return pool_text(&index->paths, path, strlen(path));
}

/* An inlined call tells where its caller stands. */
static void place_call(struct source_index *index, struct unit *unit, Dwarf_Die *call,
                       struct source_place *caller)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        caller->line = (uint32_t)number;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(&unit->lines, &files, NULL) == 0)
        caller->file = whole_path(index, unit, dwarf_filesrc(files, number, NULL, NULL));
}

/* Lists the inlined calls directly within a scope, looking through its blocks. */
static void index_calls(struct source_index *index, struct spans *calls, Dwarf_Die *scope,
                        unsigned depth)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(scope, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block)
            index_calls(index, calls, &die, depth + 1);
        if (tag == DW_TAG_inlined_subroutine) {
            add_spans(calls, &die, index->functions.count);
            VECTOR_PUSH(&index->functions, die);
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* Replaces a scope by the inlined call directly within it that holds an address, if there is one.
 */
static bool enter_call(struct source_index *index, Dwarf_Die *scope, uint64_t address)
{
    struct spans *calls = map_get_pointer(&index->calls, (uintptr_t)scope->addr);
    if (!calls) {
        calls = NEW(struct spans);
        index_calls(index, calls, scope, 0);
        sort_spans(calls);
        separate_spans(calls);
        map_put_pointer(&index->calls, (uintptr_t)scope->addr, calls);
    }
    const struct span *span = find_span(calls, address);
    if (span)
        *scope = index->functions.items[span->item];
    return span;
}

static void find_in_unit(struct source_index *index, struct unit *unit, uint64_t address)
{
    Dwarf_Die *function = find_function(index, unit, address);
    if (function) {
        Dwarf_Die scope = *function;
        index->found.items[0].function = function_name(&scope);
        while (index->found.count < MAX_NESTING && enter_call(index, &scope, address)) {
            place_call(index, unit, &scope, VECTOR_LAST(&index->found));
            VECTOR_PUSH(&index->found, (struct source_place){.function = function_name(&scope)});
        }
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit->lines, address);
    int number;
    if (line && dwarf_lineno(line, &number) == 0) {
        struct source_place *innermost = VECTOR_LAST(&index->found);
        innermost->file = whole_path(index, unit, dwarf_linesrc(line, NULL, NULL));
        innermost->line = (uint32_t)number;
    }
}

const struct source_place *source_index_find(struct source_index *index,
                                             struct file_address address, size_t *count)
{
    pool_free(&index->paths);
    index->found.count = 0;
    VECTOR_PUSH(&index->found, (struct source_place){0});
    const struct span *span = find_span(&index->unit_spans, address.value);
    if (span)
        find_in_unit(index, &index->units.items[span->item], address.value);
    *count = index->found.count;
    return index->found.items;
}
