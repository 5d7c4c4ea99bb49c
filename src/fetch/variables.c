/* What a name means at a site, by the rules of scope. */
#include "fetch/site.h"
#include "object/dwarf/die.h"
#include "object/dwarf/index.h"

static bool has_origin(const variable_vector *variables, const void *origin)
{
    VECTOR_EACH (variable, variables)
        if (die_origin(&variable->die).addr == origin)
            return true;
    return false;
}

bool variable_is_on_heap(Dwarf_Die *variable)
{
    const char *name = dwarf_diename(variable);
    return name && name[0] == '&';
}

/* A result of Go's that has a name is one of the function's locals. */
static int tag_of_variable(Dwarf_Die *die)
{
    if (!die_flag(die, DW_AT_variable_parameter))
        return dwarf_tag(die);
    const char *name = dwarf_diename(die);
    return name && name[0] != '~' && die_language(die) == DW_LANG_Go ? DW_TAG_variable : 0;
}

/* An abstract entry adds only what its instance has left out. */
static void add_children(Dwarf_Die parent, int wanted_tag, bool is_abstract, variable_vector *out)
{
    DIE_EACH_CHILD (child, &parent) {
        int tag = tag_of_variable(&child);
        if (tag == DW_TAG_GNU_formal_parameter_pack)
            add_children(child, wanted_tag, is_abstract, out);
        if (tag != wanted_tag || dwarf_hasattr(&child, DW_AT_declaration) ||
            (is_abstract && has_origin(out, child.addr)))
            continue;
        const char *name = dwarf_diename(&child);
        VECTOR_PUSH(out, (struct variable){variable_is_on_heap(&child) ? name + 1 : name, child,
                                           tag == DW_TAG_formal_parameter});
    }
}

static int compare_origins(const void *first, const void *second)
{
    struct variable a = *(const struct variable *)first;
    struct variable b = *(const struct variable *)second;
    return COMPARE((uintptr_t)die_origin(&a.die).addr, (uintptr_t)die_origin(&b.die).addr);
}

/* In the order of the source, which an instance need not keep. */
static void add_declared(const struct scope *scope, int tag, variable_vector *out)
{
    Dwarf_Die die = scope->die;
    size_t first = out->count;
    add_children(die, tag, false, out);
    if (die_origin(&die).addr == die.addr)
        return;
    add_children(die_origin(&die), tag, true, out);
    if (out->count > first)
        qsort(out->items + first, out->count - first, sizeof *out->items, compare_origins);
}

void frame_list_parameters(const struct scope *frame, variable_vector *out)
{
    add_children(frame->die, DW_TAG_formal_parameter, false, out);
    Dwarf_Die die = frame->die;
    if (die_origin(&die).addr != die.addr)
        VECTOR_SORT(out, compare_origins);
}

static void add_locals(const struct scope *scope, variable_vector *out)
{
    if (scope != scope->frame)
        add_locals(scope->parent, out);
    add_declared(scope, DW_TAG_variable, out);
}

void site_list_variables(const struct fetch_site *site, variable_vector *out)
{
    if (!site->scope)
        return;
    add_declared(site->scope->frame, DW_TAG_formal_parameter, out);
    add_locals(site->scope, out);
}

static bool is_declared_later(const struct fetch_site *site, Dwarf_Die *die)
{
    return site->line && die_number(die, DW_AT_decl_line, 0) > site->line;
}

/* The innermost, unless its block has not reached its declaration and an outer one has. */
bool site_find_local(const struct fetch_site *site, const char *name, Dwarf_Die *out)
{
    SCOPED_FREE variable_vector variables = {0};
    site_list_variables(site, &variables);
    bool found = false;
    VECTOR_EACH (variable, &variables) {
        if (variable->name && strcmp(variable->name, name) == 0 &&
            !(found && (is_declared_later(site, &variable->die) ||
                        (variable_is_on_heap(&variable->die) && site_is_entry(site))))) {
            *out = variable->die;
            found = true;
        }
    }
    return found;
}

static void add_every_block(const struct scope *scope, variable_vector *out)
{
    add_declared(scope, DW_TAG_variable, out);
    for (const struct scope *child = scope->first_child; child; child = child->next)
        if (child->frame != child)
            add_every_block(child, out);
}

/* An instance leaves out the blocks that have no code. */
static void add_abstract_blocks(Dwarf_Die parent, int depth, variable_vector *out)
{
    DIE_EACH_CHILD (child, &parent) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < DIE_MAX_DEPTH) {
            add_children(child, DW_TAG_variable, true, out);
            add_abstract_blocks(child, depth + 1, out);
        }
    }
}

bool site_find_elsewhere(const struct fetch_site *site, const char *name, Dwarf_Die *out)
{
    if (!site->scope)
        return false;
    SCOPED_FREE variable_vector variables = {0};
    Dwarf_Die frame = site->scope->frame->die;
    add_every_block(site->scope->frame, &variables);
    add_abstract_blocks(die_origin(&frame), 0, &variables);
    bool found = false;
    VECTOR_EACH (variable, &variables) {
        if (!variable->name || strcmp(variable->name, name) != 0)
            continue;
        bool is_nearer =
            found && !is_declared_later(site, &variable->die) &&
            (is_declared_later(site, out) ||
             die_number(&variable->die, DW_AT_decl_line, 0) > die_number(out, DW_AT_decl_line, 0));
        if (!found || is_nearer)
            *out = variable->die;
        found = true;
    }
    return found;
}

struct search {
    const struct fetch_site *site;
    struct debug_info *info;
    const char *name;
    const struct pattern *source;
    int tag; /* of a type; 0 for any */
    bool wants_type;
    Dwarf_CU *home;      /* the unit that declares the site's function */
    const char *context; /* that function's qualified name */

    Dwarf_Die best;
    unsigned best_rank; /* 0 until there is one */
    bool is_tied;
};

/* 0 if the name does not mean this entry; else the more, the nearer its namespace is. */
static unsigned rank_by_name(const struct search *search, Dwarf_Die *die)
{
    SCOPED_BUFFER scratch = {0};
    const char *qualified = die_qualified_name(die, &scratch);
    if (strncmp(search->name, "::", 2) == 0)
        return strcmp(qualified, search->name + 2) == 0 ? 2 : 0;
    size_t length = strlen(search->name);
    if (scratch.size < length)
        return 0;
    size_t prefix = scratch.size - length;
    if (strcmp(qualified + prefix, search->name) != 0 || (prefix && qualified[prefix - 1] != ':'))
        return 0;
    return strncmp(qualified, search->context, prefix) == 0 ? 2 + (unsigned)prefix : 1;
}

static bool is_in_source(const struct search *search, Dwarf_Die *die)
{
    const char *file = die_file(search->info, die, DW_AT_decl_file);
    Dwarf_Die origin = die_origin(die);
    const char *unit = dwarf_diename(&debug_unit_of(search->info, &origin)->die);
    return (file && pattern_matches_source(search->source, file)) ||
           (unit && pattern_matches_source(search->source, unit));
}

enum linkage_rank {
    RANK_DECLARED = 1,
    RANK_FOREIGN_WITHOUT_PLACE,
    RANK_FOREIGN_STATIC,
    RANK_EXTERNAL,
    RANK_OWN_WITHOUT_PLACE,
    RANK_OWN,
    RANK_COUNT,
};

static enum linkage_rank rank_by_linkage(const struct search *search, Dwarf_Die *die)
{
    bool is_own = die_origin(die).cu == search->home;
    bool is_external = die_flag(die, DW_AT_external);
    if (search->wants_type || dwarf_hasattr(die, DW_AT_location) ||
        dwarf_hasattr(die, DW_AT_const_value))
        return is_own ? RANK_OWN : is_external ? RANK_EXTERNAL : RANK_FOREIGN_STATIC;
    return is_external ? RANK_DECLARED
           : is_own    ? RANK_OWN_WITHOUT_PLACE
                       : RANK_FOREIGN_WITHOUT_PLACE;
}

static void consider(void *data, Dwarf_Die *die)
{
    struct search *search = data;
    int tag = dwarf_tag(die);
    bool is_value = tag == DW_TAG_variable || tag == DW_TAG_enumerator || tag == DW_TAG_member;
    tag = tag == DW_TAG_class_type ? DW_TAG_structure_type : tag;
    if (is_value == search->wants_type || (search->tag && tag != search->tag) ||
        (search->source && search->source->text && !is_in_source(search, die)))
        return;
    unsigned by_name = rank_by_name(search, die);
    enum linkage_rank by_linkage = rank_by_linkage(search, die);
    unsigned rank = by_name ? by_name * RANK_COUNT + by_linkage : 0;
    if (rank > search->best_rank) {
        search->best = *die;
        search->best_rank = rank;
        search->is_tied = false;
    } else if (rank && rank == search->best_rank && by_linkage == RANK_FOREIGN_STATIC) {
        search->is_tied |= dwarf_hasattr(die, DW_AT_location);
    }
}

static void search_globals(struct search *search)
{
    SCOPED_BUFFER context = {0};
    search->info = object_debug_info(search->site->object);
    if (!search->info)
        return;
    if (search->site->scope) {
        Dwarf_Die function = search->site->scope->frame->die;
        search->home = die_origin(&function).cu;
        die_qualified_name(&function, &context);
    }
    search->context = buffer_string(&context);
    debug_each_global(search->info, name_last_component(search->name), consider, search);
    search->context = NULL;
}

enum global_search site_find_global(const struct fetch_site *site, const char *name,
                                    const struct pattern *source, Dwarf_Die *out)
{
    struct search search = {site, .name = name, .source = source};
    search_globals(&search);
    *out = search.best;
    return !search.best_rank ? GLOBAL_MISSING : search.is_tied ? GLOBAL_AMBIGUOUS : GLOBAL_FOUND;
}

static void search_blocks(struct search *search)
{
    for (const struct scope *scope = search->site->scope; scope && !search->best_rank;
         scope = scope == scope->frame ? NULL : scope->parent) {
        Dwarf_Die block = scope->die;
        block = die_origin(&block);
        DIE_EACH_CHILD (child, &block) {
            int tag = dwarf_tag(&child);
            const char *name = dwarf_diename(&child);
            if ((tag == DW_TAG_typedef || tag == DW_TAG_enumeration_type ||
                 tag_is_aggregate(tag)) &&
                name && strcmp(name, search->name) == 0) {
                search->best = child;
                search->best_rank = 1;
            }
        }
    }
}

const struct type *site_find_type(const struct fetch_site *site, const char *name)
{
    static const struct {
        const char *keyword;
        int tag;
    } keywords[] = {{"struct ", DW_TAG_structure_type},
                    {"class ", DW_TAG_structure_type},
                    {"union ", DW_TAG_union_type},
                    {"enum ", DW_TAG_enumeration_type}};
    if (type_builtin(name))
        return type_builtin(name);
    struct search search = {site, .name = name, .wants_type = true};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (strncmp(name, keywords[i].keyword, strlen(keywords[i].keyword)) == 0) {
            search.name += strlen(keywords[i].keyword);
            search.tag = keywords[i].tag;
        }
    }
    search_blocks(&search);
    if (!search.best_rank)
        search_globals(&search);
    return search.best_rank ? type_from_die(object_debug_info(site->object), &search.best) : NULL;
}
