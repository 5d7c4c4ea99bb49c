/* Finds Go's table of functions, and the runtime's record of the module, which points to it. */
#include "object/go_module.h"

#include "object/internal.h"
#include "object/relocations.h"

#define WORD sizeof(uint64_t)

/* Words of the runtime's `moduledata`. */
enum {
    TABLE,
    NAMES,
    LOWEST_PC = 20,
    TEXT = 22,
    DATA = 26,
    ZEROED_DATA = 28,
    TYPES = 35, /* this and the next two are COVERAGE_WORDS later from Go 1.20 on */
    CONSTANTS = 37,
    EXTRAS = 38,
    COVERAGE_WORDS = 2,
    RECORD_WORDS = EXTRAS + COVERAGE_WORDS + 1,
};

struct search {
    struct object *object;
    uint64_t table, names; /* the addresses that the record starts with */
    uint64_t record;
    uint64_t words[RECORD_WORDS];
};

static void note_record(void *data, const struct relocation *relocation)
{
    struct search *search = data;
    if (relocation->has_target && relocation->target.value == search->names)
        search->record = relocation->place.value - NAMES * WORD;
}

static void relocate_word(void *data, const struct relocation *relocation)
{
    struct search *search = data;
    uint64_t index = (relocation->place.value - search->record) / WORD;
    if (relocation->has_target && index < RECORD_WORDS)
        search->words[index] = relocation->target.value;
}

/* Some linkers leave a pointer's value in its relocation alone. */
static bool read_record(struct search *search)
{
    struct object *object = search->object;
    const uint64_t start[] = {[TABLE] = search->table, [NAMES] = search->names};
    GElf_Shdr header;
    search->record = 0;
    if (!object_section(object, ".go.module", &header) &&
        !object_section(object, ".noptrdata", &header))
        return false;
    struct cursor data = object_bytes_in(object, FILE_ADDRESS(header.sh_addr), header.sh_size);
    const uint8_t *found =
        data.at ? memmem(data.at, cursor_left(&data), start, sizeof start) : NULL;
    if (found)
        search->record = header.sh_addr + (uint64_t)(found - data.at);
    else
        object_each_relocation(object, note_record, search);
    struct cursor record =
        object_bytes_in(object, FILE_ADDRESS(search->record), sizeof search->words);
    for (size_t i = 0; i < RECORD_WORDS; i++)
        search->words[i] = cursor_u64(&record);
    if (!found)
        object_each_relocation(object, relocate_word, search);
    return search->record && !record.failed && search->words[TABLE] == search->table;
}

static struct go_range range_at(const uint64_t *words)
{
    return (struct go_range){words[0], MAX(words[0], words[1])};
}

/* Later releases may move the record's last words, so they must show that they are what we think.
 */
static void read_types_and_extras(struct object *object, const uint64_t *words,
                                  struct go_module *module)
{
    words += module->table.has_start_lines ? COVERAGE_WORDS : 0;
    struct go_range types = range_at(words + TYPES);
    struct cursor bytes =
        object_bytes_in(object, FILE_ADDRESS(types.start), types.end - types.start);
    struct cursor extras = object_bytes_at(object, FILE_ADDRESS(words[EXTRAS]));
    if (cursor_left(&bytes) && cursor_left(&bytes) == types.end - types.start &&
        cursor_left(&extras)) {
        module->types = types;
        module->constants =
            (struct go_range){MIN(types.start, words[CONSTANTS]), MAX(types.end, words[EXTRAS])};
        module->table.extras = extras;
        return;
    }
    object->refusal = pool_format(&object->pool,
                                  "%s is from a release of Go whose tables sonde knows only in "
                                  "part, so its lines and types are left out",
                                  object->path);
}

static bool read_module(struct object *object, uint64_t address, struct go_module *module)
{
    struct cursor bytes = object_bytes_at(object, FILE_ADDRESS(address));
    if (!go_table_read(bytes, &module->table))
        return false;
    struct search search = {object, address,
                            .names = address + (uint64_t)(module->table.names.at - bytes.at)};
    if (!read_record(&search))
        return false;
    module->table.text = search.words[TEXT];
    module->data = range_at(search.words + DATA);
    module->zeroed_data = range_at(search.words + ZEROED_DATA);
    struct go_function first;
    if (!go_function_read(&module->table, 0, &first) || first.start != search.words[LOWEST_PC] ||
        !object_is_code(object, FILE_ADDRESS(first.start)))
        return false;
    read_types_and_extras(object, search.words, module);
    return true;
}

static bool find_module(struct object *object, struct go_module *module)
{
    /* In a position-independent program, C's linker merges the table into the last of these. */
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    /* Each costs a search for its record. */
    unsigned candidates_left = 8;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        GElf_Shdr header;
        if (!object_section(object, sections[i], &header))
            continue;
        struct cursor bytes = object_bytes_in(object, FILE_ADDRESS(header.sh_addr), header.sh_size);
        for (uint64_t at = header.sh_addr; cursor_left(&bytes) && candidates_left; at += WORD) {
            if (go_table_read(bytes, &module->table) && candidates_left-- &&
                read_module(object, at, module))
                return true;
            cursor_take(&bytes, WORD);
        }
    }
    return false;
}

const struct go_module *object_go_module(struct object *object)
{
    if (object->loaded.go_module)
        return object->go_module;
    object->loaded.go_module = true;
    if (!object_is_go(object))
        return NULL;
    struct go_module module = {0};
    if (find_module(object, &module))
        object->go_module = pool_copy(&object->pool, &module, sizeof module);
    else
        object->refusal =
            pool_format(&object->pool,
                        "Go's table of functions in %s is damaged, or in a format "
                        "that sonde does not know (it reads those of Go 1.18 and later)",
                        object->path);
    return object->go_module;
}
