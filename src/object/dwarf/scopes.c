/* The tree of blocks and inlined copies in each function. */
#include "base/sort.h"
#include "object/dwarf/internal.h"
#include "object/dwarf/types.h"

struct tree_builder {
    struct debug_info *info;
    struct unit *unit;
    VECTOR(const struct scope *) frames;
    VECTOR(struct code_range) ranges;
};

static void read_ranges(struct tree_builder *builder, struct scope *scope)
{
    Dwarf_Addr base;
    struct code_range range;
    builder->ranges.count = 0;
    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(&scope->die, at, &base, &range.start, &range.end)) > 0;)
        if (range.start > 1 && range.start <= range.end)
            VECTOR_PUSH(&builder->ranges, range);
    sort_by_key(builder->ranges.items, builder->ranges.count, sizeof range);
    scope->range_count = builder->ranges.count;
    scope->ranges =
        pool_copy(&builder->info->pool, builder->ranges.items, scope->range_count * sizeof range);
}

/* How many whole components two paths have in common at their ends. */
static size_t common_ending(const char *a, const char *b)
{
    size_t count = 0;
    for (size_t i = strlen(a), j = strlen(b); i && j && a[--i] == b[--j];)
        count += (!i || a[i - 1] == '/') && (!j || b[j - 1] == '/');
    return count;
}

/*
 * Link-time optimisation declares a function in one unit and places it in another, whose folder
 * need not be the same. Gives the name that the rows of the second have for a file.
 */
static const char *file_in_unit(struct unit *unit, const char *file)
{
    size_t count;
    const char *const *files = unit_files(unit, &count);
    for (size_t i = 0; i < count; i++)
        if (files[i] == file)
            return file;
    const char *best = file;
    size_t longest = 0;
    for (size_t i = 0; file && i < count; i++) {
        size_t length = files[i] ? common_ending(files[i], file) : 0;
        best = length > longest ? files[i] : best;
        longest = MAX(longest, length);
    }
    return best;
}

/* gcc says where a lambda is only of its class. */
static Dwarf_Die declaration_of(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Die self;
    if (dwarf_hasattr_integrate(function, DW_AT_decl_line) ||
        !die_reference(function, DW_AT_object_pointer, &self))
        return *function;
    const struct type *pointer = type_of(info, &self);
    return pointer->target && pointer->target->die.addr ? pointer->target->die : *function;
}

static bool is_lambda(const struct scope *frame)
{
    Dwarf_Die die = frame->die;
    const char *name = dwarf_diename(&die);
    return name && (strncmp(name, "operator()", 10) == 0 || strstr(name, "{closure"));
}

/* By the rows of its own instructions, which are the last at each address. */
static void find_last_line(struct unit *unit, struct scope *frame)
{
    frame->last_line = frame->line;
    for (size_t i = 0; i < frame->range_count; i++) {
        size_t count;
        const struct line_row *rows = unit_rows_in(unit, frame->ranges[i], &count);
        for (size_t j = 0; j < count; j++)
            if (rows[j].file == frame->file &&
                (j + 1 == count || rows[j + 1].address != rows[j].address) &&
                scope_at(frame, rows[j].address, false)->frame == frame)
                frame->last_line = MAX(frame->last_line, rows[j].line);
    }
}

static void describe_frame(struct tree_builder *builder, struct scope *frame)
{
    Dwarf_Die *die = &frame->die;
    Dwarf_Die declaration = declaration_of(builder->info, die);
    frame->entry = die_entry(die);
    frame->file =
        file_in_unit(builder->unit, die_file(builder->info, &declaration, DW_AT_decl_file));
    frame->line = (uint32_t)die_number(&declaration, DW_AT_decl_line, 0);
    frame->column = (uint32_t)die_number(&declaration, DW_AT_decl_column, 0);
    frame->last_line = UINT32_MAX;
    frame->is_part =
        frame->parent && frame->column && die_number(die, DW_AT_call_line, 0) == frame->line &&
        die_number(die, DW_AT_call_column, 0) == frame->column &&
        file_in_unit(builder->unit, die_file(builder->info, die, DW_AT_call_file)) == frame->file;
    VECTOR_PUSH(&builder->frames, frame);
}

static struct scope *build_scope(struct tree_builder *builder, Dwarf_Die *die,
                                 const struct scope *parent, int depth)
{
    struct scope *scope = POOL_NEW(&builder->info->pool, struct scope);
    scope->die = *die;
    scope->parent = parent;
    scope->frame = parent && dwarf_tag(die) != DW_TAG_inlined_subroutine ? parent->frame : scope;
    read_ranges(builder, scope);
    if (scope->frame == scope)
        describe_frame(builder, scope);
    struct scope **link = &scope->first_child;
    DIE_EACH_CHILD (child, die) {
        int tag = dwarf_tag(&child);
        bool is_scope = tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
                        tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
        if (is_scope && depth < DIE_MAX_DEPTH) {
            *link = build_scope(builder, &child, scope, depth + 1);
            link = &(*link)->next;
        }
    }
    if (parent && scope->frame == scope && is_lambda(scope))
        find_last_line(builder->unit, scope);
    return scope;
}

static bool was_told_to_optimize(const char *producer)
{
    const char *level = "0";
    for (const char *at = producer; (at = strstr(at, " -O"));)
        level = at += strlen(" -O");
    return *level != '0';
}

/*
 * A mark has no code, so the next row has the same address. A function's opening row is like that
 * even where gcc has lost the marks, as it does in clones that it makes at link time.
 */
static bool is_mark(const struct line_row *row, struct code_range range, bool is_optimized)
{
    const struct line_row *next = row + 1;
    if (next->address != row->address || row->ends_sequence)
        return false;
    return next->is_statement ? is_optimized && row->is_statement : row->address != range.start;
}

struct census {
    unsigned in_frame, elsewhere;
};

static void count_variables(Dwarf_Die *parent, struct census *census, int depth)
{
    enum {
        ENOUGH = 200
    };
    DIE_EACH_CHILD (child, parent) {
        Dwarf_Attribute attribute;
        Dwarf_Block block;
        if (census->in_frame + census->elsewhere >= ENOUGH || depth > DIE_MAX_DEPTH)
            return;
        if (!dwarf_attr(&child, DW_AT_location, &attribute)) {
            count_variables(&child, census, depth + 1);
            continue;
        }
        bool is_list = dwarf_whatform(&attribute) != DW_FORM_exprloc;
        unsigned first =
            !is_list && dwarf_formblock(&attribute, &block) == 0 && block.length ? *block.data : 0;
        census->in_frame += first == DW_OP_fbreg;
        census->elsewhere += is_list || (first >= DW_OP_reg0 && first <= DW_OP_reg31);
    }
}

/* clang says so, and Go gives its flags. Of rustc and the rest there is only the evidence. */
static bool seems_optimized(struct unit *unit, Dwarf_Die *die, const char *producer)
{
    if (die_flag(die, DW_AT_call_all_calls) || die_flag(die, DW_AT_GNU_all_call_sites))
        return true;
    if (die_language(die) == DW_LANG_Go)
        return !producer || !strstr(producer, " -N");
    if (die_is_c_family(die) || die_language(die) == DW_LANG_Mips_Assembler)
        return false;
    if (!unit->loaded.habit) {
        struct census census = {0};
        count_variables(unit_die(unit), &census, 0);
        unit->keeps_variables_in_frames = census.in_frame > 2 * census.elsewhere;
        unit->loaded.habit = true;
    }
    return !unit->keeps_variables_in_frames;
}

static void describe_compiler(struct debug_function *function, Dwarf_Die *die)
{
    const char *producer = die_text(unit_die(function->unit), DW_AT_producer);
    function->is_from_gcc = producer && strncmp(producer, "GNU ", 4) == 0;
    if (!function->is_from_gcc) {
        function->is_optimized = seems_optimized(function->unit, die, producer);
        return;
    }
    bool was_told = was_told_to_optimize(producer);
    bool may_mark = !strstr(producer, " -gno-statement-frontiers");
    for (size_t i = 0; may_mark && i < function->range_count; i++) {
        size_t count;
        const struct line_row *rows = unit_rows_in(function->unit, function->ranges[i], &count);
        for (size_t j = 1; j < count; j++)
            function->marks_statements |= is_mark(&rows[j - 1], function->ranges[i], was_told);
    }
    function->is_optimized = was_told || function->marks_statements;
}

static const struct debug_function *function_of_die(struct unit *unit, Dwarf_Die *die)
{
    struct debug_info *info = unit->info;
    struct debug_function *function = map_get_pointer(&info->functions, (uintptr_t)die->addr);
    if (function)
        return function;
    struct tree_builder builder = {.info = info, .unit = unit};
    function = POOL_NEW(&info->pool, struct debug_function);
    function->unit = unit;
    function->root = build_scope(&builder, die, NULL, 0);
    function->ranges = function->root->ranges;
    function->range_count = function->root->range_count;
    function->frame_count = builder.frames.count;
    function->frames = pool_copy(&info->pool, builder.frames.items,
                                 builder.frames.count * VECTOR_ITEM_SIZE(&builder.frames));
    describe_compiler(function, die);
    VECTOR_FREE(&builder.frames);
    VECTOR_FREE(&builder.ranges);
    map_put_pointer(&info->functions, (uintptr_t)die->addr, function);
    return function;
}

static void add_function_ranges(struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Addr base;
    struct function_range item = {.die = *die};
    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(die, at, &base, &item.range.start, &item.range.end)) > 0;)
        if (item.range.start > 1 && item.range.start < item.range.end)
            VECTOR_PUSH(&unit->functions, item);
}

/* gcc puts the methods of a local class, lambdas among them, inside the enclosing function. */
static void find_functions(struct unit *unit, Dwarf_Die *parent, int depth)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        if (tag == DW_TAG_subprogram)
            add_function_ranges(unit, &child);
        if (depth < DIE_MAX_DEPTH &&
            (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
             tag == DW_TAG_lexical_block || tag_is_aggregate(tag)))
            find_functions(unit, &child, depth + 1);
    }
}

const struct debug_function *debug_function_at(struct debug_info *info, uint64_t address)
{
    struct unit *unit = info ? debug_unit_at(info, address) : NULL;
    if (!unit)
        return NULL;
    if (!unit->loaded.functions) {
        unit->loaded.functions = true;
        find_functions(unit, unit_die(unit), 0);
        sort_by_key(unit->functions.items, unit->functions.count, sizeof *unit->functions.items);
    }
    struct function_range *ranges = unit->functions.items;
    size_t before = count_keys_up_to(ranges, unit->functions.count, sizeof *ranges, address);
    if (!before || address >= ranges[before - 1].range.end)
        return NULL;
    return function_of_die(unit, &ranges[before - 1].die);
}

bool scope_contains(const struct scope *scope, uint64_t address)
{
    for (size_t i = 0; i < scope->range_count && scope->ranges[i].start <= address; i++)
        if (address < scope->ranges[i].end)
            return true;
    return false;
}

bool scope_is_within(const struct scope *scope, const struct scope *outer)
{
    while (scope && scope != outer)
        scope = scope->parent;
    return scope != NULL;
}

const struct scope *scope_at(const struct scope *outer, uint64_t address, bool same_frame)
{
    for (const struct scope *child = outer->first_child; child; child = child->next) {
        if (same_frame && child->frame == child)
            continue;
        if (scope_contains(child, address))
            return scope_at(child, address, same_frame);
        /* A block without ranges of its own may still hold scopes that have some. */
        const struct scope *inner =
            child->range_count ? child : scope_at(child, address, same_frame);
        if (inner != child)
            return inner;
    }
    return outer;
}

static bool may_own(const struct scope *frame, const struct line_row *row)
{
    return frame->file == row->file && frame->line <= row->line && row->line <= frame->last_line;
}

/* 0 inside it, and the less the nearer. */
static uint64_t distance_to(const struct scope *frame, uint64_t address)
{
    uint64_t least = MAX(frame->entry, address) - MIN(frame->entry, address);
    for (size_t i = 0; i < frame->range_count; i++) {
        struct code_range range = frame->ranges[i];
        least = MIN(least, address < range.start ? range.start - address
                           : address < range.end ? 0
                                                 : address - range.end + 1);
    }
    return least;
}

/* DWARF does not say where a function's text ends, so a line is in the last one begun before it. */
const struct scope *frame_of_row(const struct debug_function *function, const struct line_row *row)
{
    const struct scope *innermost = scope_at(function->root, row->address, false)->frame;
    const struct scope *best = NULL;
    for (const struct scope *frame = innermost; frame;
         frame = frame->parent ? frame->parent->frame : NULL)
        if (may_own(frame, row) && (!best || frame->line > best->line))
            best = frame;
    for (size_t i = 0; i < function->frame_count; i++) {
        const struct scope *frame = function->frames[i];
        if (!may_own(frame, row) || (best && frame->line < best->line))
            continue;
        bool starts_here = frame->entry == row->address && frame->line == row->line;
        if (!best || frame->line > best->line || (starts_here && best->entry != row->address) ||
            distance_to(frame, row->address) < distance_to(best, row->address))
            best = frame;
    }
    return best ? best : innermost;
}
