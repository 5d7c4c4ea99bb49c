/* Units and their line tables. */
#include "base/sort.h"
#include "object/dwarf/internal.h"
#include "object/internal.h"

#include <sys/stat.h>

struct unit *debug_unit_of(struct debug_info *info, Dwarf_Die *die)
{
    struct unit *unit = map_get_pointer(&info->unit_of_cu, (uintptr_t)die->cu);
    if (unit)
        return unit;
    unit = POOL_NEW(&info->pool, struct unit);
    unit->info = info;
    dwarf_diecu(die, &unit->head, NULL, NULL);
    unit->die = unit->head;
    map_put_pointer(&info->unit_of_cu, (uintptr_t)die->cu, unit);
    VECTOR_PUSH(&info->all_units, unit);
    return unit;
}

static void add_unit(struct debug_info *info, Dwarf_Die *head)
{
    struct unit *unit = debug_unit_of(info, head);
    unit->is_skeleton =
        dwarf_hasattr(head, DW_AT_dwo_name) || dwarf_hasattr(head, DW_AT_GNU_dwo_name);
    Dwarf_Addr base;
    struct unit_range item = {.unit = unit};
    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(head, at, &base, &item.range.start, &item.range.end)) > 0;) {
        /* The linker leaves what it discarded at or near address 0. */
        if (item.range.start > 1 && item.range.start < item.range.end) {
            VECTOR_PUSH(&info->ranges, item);
            unit->has_code = true;
        }
    }
    if (unit->has_code)
        VECTOR_PUSH(&info->units, unit);
}

static void debug_info_free(struct debug_info *info)
{
    VECTOR_EACH (unit, &info->all_units) {
        VECTOR_FREE(&(*unit)->files);
        VECTOR_FREE(&(*unit)->rows);
        VECTOR_FREE(&(*unit)->functions);
    }
    package_free(info->package);
    VECTOR_FREE(&info->units);
    VECTOR_FREE(&info->all_units);
    VECTOR_FREE(&info->ranges);
    VECTOR_FREE(&info->instances);
    VECTOR_FREE(&info->globals);
    map_free(&info->unit_of_cu);
    map_free(&info->paths);
    map_free(&info->functions);
    map_free(&info->types);
    map_free(&info->layouts);
    pool_free(&info->pool);
    free(info);
}

struct debug_info *object_debug_info(struct object *object)
{
    if (object->debug_info || !object_dwarf(object))
        return object->debug_info;
    struct debug_info *info = object->debug_info = NEW(struct debug_info);
    object->free_debug_info = debug_info_free;
    info->object = object;
    info->dwarf = object_dwarf(object);
    Dwarf_Die head;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &head, NULL) == 0;)
        if (head.cu)
            add_unit(info, &head);
    sort_by_key(info->ranges.items, info->ranges.count, sizeof *info->ranges.items);
    return info;
}

struct unit *const *debug_units(struct debug_info *info, size_t *count)
{
    *count = info->units.count;
    return info->units.items;
}

struct unit *debug_unit_at(struct debug_info *info, uint64_t address)
{
    const struct unit_range *ranges = info->ranges.items;
    size_t before = count_keys_up_to(ranges, info->ranges.count, sizeof *ranges, address);
    return before && address < ranges[before - 1].range.end ? ranges[before - 1].unit : NULL;
}

const char *debug_missing_split_file(const struct debug_info *info)
{
    return info->missing_split_file;
}

static char *path_from(const char *folder, const char *name)
{
    return name[0] == '/' || !folder ? text_copy(name) : text_format("%s/%s", folder, name);
}

static bool may_open(struct object *object, const char *path)
{
    struct stat status;
    return stat(path, &status) != 0 ||
           (S_ISREG(status.st_mode) && object_trusts(object, path, status.st_uid));
}

/*
 * libdw opens a .dwo file by itself: beside the DWARF, or where the unit was compiled. From version
 * 0.191 it tries a .dwp file first.
 */
static bool may_open_split_file(struct unit *unit, const char *name)
{
    struct object *object = unit->info->object;
    const char *compiled_in = die_text(&unit->head, DW_AT_comp_dir);
    const char *debug_path = object_debug_path(object);
    SCOPED_FREE char *beside = object_dwarf_folder(object);
    SCOPED_FREE char *built = path_from(beside, compiled_in ? compiled_in : ".");
    SCOPED_FREE char *first = path_from(beside, name);
    SCOPED_FREE char *second = path_from(built, name);
    SCOPED_FREE char *package =
        text_format("%s.dwp", debug_path ? debug_path : object_path(object));
    return may_open(object, first) && may_open(object, second) && may_open(object, package);
}

Dwarf_Die *unit_die(struct unit *unit)
{
    if (!unit->is_skeleton || unit->loaded.die)
        return &unit->die;
    unit->loaded.die = true;
    Dwarf_Die split = {0};
    const char *name = die_text(&unit->head, DW_AT_dwo_name);
    name = name ? name : die_text(&unit->head, DW_AT_GNU_dwo_name);
    if (name && may_open_split_file(unit, name))
        dwarf_cu_info(unit->head.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    if (split.cu || package_find_unit(unit->info, &unit->head, &split)) {
        unit->die = split;
        unit->is_skeleton = false;
        map_put_pointer(&unit->info->unit_of_cu, (uintptr_t)split.cu, unit);
    } else {
        unit->info->missing_split_file = name;
    }
    return &unit->die;
}

/* Drops "." and resolves "..", so that one file has one name in every unit. */
static void append_normalized(struct buffer *out, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        const char *text = buffer_string(out);
        const char *slash = strrchr(text, '/');
        const char *last = slash ? slash + 1 : text;
        if (length == 2 && strncmp(path, "..", 2) == 0 && *last && strcmp(last, "..") != 0) {
            out->size = slash ? MAX((size_t)(slash - text), 1) : 0;
        } else if (length > 1 || (length && *path != '.')) {
            buffer_text(out, *last ? "/" : "");
            buffer_append(out, path, length);
        }
    }
}

static const char *intern_path(struct debug_info *info, const char *directory, const char *name)
{
    /* libdw has already put a relative directory of the unit before the names that are in it. */
    bool is_whole =
        name[0] == '/' || !directory ||
        (strncmp(name, directory, strlen(directory)) == 0 && name[strlen(directory)] == '/');
    SCOPED_BUFFER path = {0};
    buffer_text(&path, (is_whole ? name : directory)[0] == '/' ? "/" : "");
    append_normalized(&path, is_whole ? "" : directory);
    append_normalized(&path, name);
    const char *text = buffer_string(&path);
    for (uint64_t key = hash_bytes(text, path.size);; key++) {
        const char *known = map_get_pointer(&info->paths, key);
        if (!known) {
            known = pool_text(&info->pool, text, path.size);
            map_put_pointer(&info->paths, key, known);
        }
        if (strcmp(known, text) == 0)
            return known;
    }
}

const char *const *unit_files(struct unit *unit, size_t *count)
{
    Dwarf_Files *files;
    if (!unit->loaded.files && dwarf_getsrcfiles(&unit->head, &files, count) == 0) {
        const char *directory = die_text(&unit->head, DW_AT_comp_dir);
        for (size_t i = 0; i < *count; i++) {
            const char *name = dwarf_filesrc(files, i, NULL, NULL);
            bool is_real = name && strcmp(name, "???") != 0;
            VECTOR_PUSH(&unit->files, is_real ? intern_path(unit->info, directory, name) : NULL);
        }
    }
    unit->loaded.files = true;
    *count = unit->files.count;
    return unit->files.items;
}

static struct line_row read_row(Dwarf_Line *line, const char *const *files, size_t file_count)
{
    Dwarf_Addr address = 0;
    Dwarf_Files *table;
    size_t file = file_count;
    int number = 0;
    int column = 0;
    bool is_statement = false;
    bool ends_sequence = false;
    bool ends_prologue = false;
    dwarf_lineaddr(line, &address);
    dwarf_line_file(line, &table, &file);
    dwarf_lineno(line, &number);
    dwarf_linecol(line, &column);
    dwarf_linebeginstatement(line, &is_statement);
    dwarf_lineendsequence(line, &ends_sequence);
    dwarf_lineprologueend(line, &ends_prologue);
    bool has_place = file < file_count && files[file] && !ends_sequence;
    return (struct line_row){address,
                             has_place ? files[file] : NULL,
                             has_place ? (uint32_t)number : 0,
                             (uint16_t)column,
                             is_statement,
                             ends_sequence,
                             ends_prologue};
}

/* gcc 16 opens a block with the place of its first statement, and then marks that again. */
static void drop_repeated_marks(struct line_row *rows, size_t count)
{
    for (size_t first = 0, next; first < count; first = next) {
        struct line_row *row = &rows[first];
        for (next = first + 1; next < count && rows[next].address == row->address; next++)
            continue;
        while (row + 1 < rows + next && !row->is_statement)
            row++;
        const struct line_row *again = row + 2;
        if (again < rows + next && row[1].line != row->line && again->is_statement &&
            again->line == row->line && again->column == row->column && again->file == row->file)
            row->is_statement = false;
    }
}

const struct line_row *unit_rows(struct unit *unit, size_t *count)
{
    Dwarf_Lines *lines;
    if (!unit->loaded.rows && dwarf_getsrclines(&unit->head, &lines, count) == 0) {
        size_t file_count;
        const char *const *files = unit_files(unit, &file_count);
        VECTOR_RESERVE(&unit->rows, *count);
        for (size_t i = 0; i < *count; i++)
            VECTOR_PUSH(&unit->rows, read_row(dwarf_onesrcline(lines, i), files, file_count));
        drop_repeated_marks(unit->rows.items, unit->rows.count);
    }
    unit->loaded.rows = true;
    *count = unit->rows.count;
    return unit->rows.items;
}

const struct line_row *unit_rows_in(struct unit *unit, struct code_range range, size_t *count)
{
    size_t total;
    const struct line_row *rows = unit_rows(unit, &total);
    size_t first = count_keys_up_to(rows, total, sizeof *rows, range.start - 1);
    *count = count_keys_up_to(rows, total, sizeof *rows, range.end - 1) - first;
    return *count ? rows + first : NULL;
}

const struct line_row *unit_row_at(struct unit *unit, uint64_t address)
{
    size_t total;
    const struct line_row *rows = unit_rows(unit, &total);
    size_t before = count_keys_up_to(rows, total, sizeof *rows, address);
    return before && rows[before - 1].line ? &rows[before - 1] : NULL;
}

const char *die_file(struct debug_info *info, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die owner;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    size_t count;
    const char *const *files = unit_files(debug_unit_of(info, &owner), &count);
    return index < count ? files[index] : NULL;
}
