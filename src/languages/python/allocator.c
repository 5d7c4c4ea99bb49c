/* The functions are not exported, so they are found through the tables as the file has them. */
#include "languages/python/allocator.h"

#include "arch/instruction.h"
#include "base/map.h"
#include "object/relocations.h"

#define WORD sizeof(uint64_t)
#define TABLE_SIZE ((1 + PYTHON_ALLOCATION_COUNT) * WORD)
/* From 3.12, the tables are this near the start of _PyRuntime. */
#define RUNTIME_BYTES_SEARCHED 4096

struct search {
    struct object *object;
    struct map relocated; /* what each word becomes, by its address */
    struct python_allocator found;
};

static void note_relocation(void *data, const struct relocation *relocation)
{
    struct search *search = data;
    if (relocation->kind == RELOCATION_RELATIVE && relocation->target.value)
        map_put(&search->relocated, relocation->place.value, relocation->target.value);
}

static uint64_t word_at(const struct search *search, uint64_t address)
{
    struct cursor bytes = object_bytes_in(search->object, FILE_ADDRESS(address), WORD);
    uint64_t relocated = map_get(&search->relocated, address);
    return relocated ? relocated : cursor_u64(&bytes);
}

/* The first domain's table says what the functions are, and the second's must have the same. */
static bool try_table(struct search *search, unsigned domain, uint64_t context)
{
    struct file_address *functions = search->found.functions;
    for (unsigned i = 0; i < PYTHON_ALLOCATION_COUNT; i++) {
        struct file_address function = {word_at(search, context + (1 + i) * WORD)};
        if (!object_is_code(search->object, function) ||
            (domain && function.value != functions[i].value))
            return false;
        functions[i] = function;
    }
    search->found.tables[domain].value = context + WORD;
    return !word_at(search, context);
}

static bool find_table_of(struct search *search, unsigned domain, const char *caller)
{
    const struct symbol *symbol = object_find_symbol(search->object, caller);
    struct cursor code = symbol ? object_bytes_in(search->object, symbol->address, symbol->size)
                                : cursor_over(NULL, 0);
    struct decoder decoder = {0};
    bool is_found = false;
    for (uint64_t at = 0; at < cursor_left(&code) && !is_found;) {
        struct instruction step =
            instruction_decode(&decoder, code.at + at, cursor_left(&code) - at);
        is_found = step.reference >= REFERENCE_ADDRESS &&
                   try_table(search, domain,
                             instruction_reference(step, code.at + at, symbol->address.value + at));
        at += MAX(step.length, 1);
    }
    VECTOR_FREE(&decoder.entries);
    return is_found;
}

bool python_find_allocator(struct object *object, const struct python_object *python,
                           struct python_allocator *out)
{
    struct search search = {.object = object};
    object_each_relocation(object, note_relocation, &search);
    bool is_found = python->interpreter.layout.minor < 12 &&
                    find_table_of(&search, 0, "PyObject_Malloc") &&
                    find_table_of(&search, 1, "PyMem_Malloc");
    uint64_t start = python->interpreter.runtime;
    for (uint64_t at = start;
         python->interpreter.layout.minor >= 12 && !is_found && at < start + RUNTIME_BYTES_SEARCHED;
         at += WORD)
        is_found = try_table(&search, 0, at + TABLE_SIZE) && try_table(&search, 1, at);
    map_free(&search.relocated);
    *out = search.found;
    return is_found;
}
