#include "languages/python/python.h"

#include "arch/instruction.h"
#include "base/map.h"
#include "base/text.h"
#include "stream/names.h"

#define RUNTIME_SYMBOL "_PyRuntime"
#define EVALUATOR_SYMBOL "_PyEval_EvalFrameDefault"

/* From 3.13, the runtime starts with these three words. */
#define DESCRIPTION_COOKIE "xdebugpy"
enum {
    DESCRIBED_FREE_THREADING = 16,
    FINAL_RELEASE_LEVEL = 0xf,
    CANDIDATE_RELEASE_LEVEL = 0xc,
};

/* Its symbol table may take a tenth of a second to read, so the exported ones come first. */
struct finder {
    struct object *object;
    struct cursor symbols, names;
};

static struct cursor section_bytes(const struct object *object, const char *name)
{
    GElf_Shdr header;
    return object_section(object, name, &header)
               ? object_bytes_in(object, FILE_ADDRESS(header.sh_addr), header.sh_size)
               : cursor_over(NULL, 0);
}

static bool has_name(const struct finder *finder, const char *name)
{
    return cursor_left(&finder->names) &&
           memmem(finder->names.at, cursor_left(&finder->names), name, strlen(name) + 1);
}

/* Its start is 0 if the object does not define it. */
static struct python_code_range find_symbol(const struct finder *finder, const char *name)
{
    size_t size = strlen(name) + 1, room = cursor_left(&finder->names);
    Elf64_Sym entry;
    for (struct cursor rest = finder->symbols; cursor_left(&rest) >= sizeof entry;) {
        memcpy(&entry, cursor_take(&rest, sizeof entry), sizeof entry);
        if (entry.st_shndx != SHN_UNDEF && entry.st_name < room && size <= room - entry.st_name &&
            memcmp(finder->names.at + entry.st_name, name, size) == 0)
            return (struct python_code_range){entry.st_value, entry.st_size};
    }
    const struct symbol *symbol = room ? NULL : object_find_symbol(finder->object, name);
    return symbol ? (struct python_code_range){symbol->address.value, symbol->size}
                  : (struct python_code_range){0};
}

static uint64_t word_at(const struct object *object, uint64_t address)
{
    struct cursor bytes = object_bytes_in(object, FILE_ADDRESS(address), sizeof(uint64_t));
    return cursor_u64(&bytes);
}

/* 0 for what is older than 3.9. Before 3.11, a version is known by the functions that it added. */
static unsigned find_minor_version(const struct finder *finder)
{
    uint64_t address = find_symbol(finder, "Py_Version").start;
    if (!address)
        return find_symbol(finder, "Py_NewRef").start       ? 10
               : find_symbol(finder, "PyCMethod_New").start ? 9
                                                            : 0;
    uint64_t version = word_at(finder->object, address);
    unsigned level = version >> 4 & 15;
    /* Layouts still change between alphas and betas. */
    return version >> 24 == 3 && (level == FINAL_RELEASE_LEVEL || level == CANDIDATE_RELEASE_LEVEL)
               ? version >> 16 & 255
               : 0;
}

/* These offsets lie in large structs, which may change from one release of a version to the next.
 */
static const char *read_description(const struct object *object, struct python_interpreter *python)
{
    struct python_layout *layout = &python->layout;
    uint64_t cookie = word_at(object, python->runtime);
    uint64_t interpreters = word_at(object, python->runtime + layout->described_interpreters);
    uint64_t next = word_at(object, python->runtime + layout->described_next);
    uint64_t threads = word_at(object, python->runtime + layout->described_threads);
    if (memcmp(&cookie, DESCRIPTION_COOKIE, sizeof cookie) != 0 ||
        (interpreters | next | threads) > INT16_MAX)
        return "it does not describe itself as its version should";
    if (word_at(object, python->runtime + DESCRIBED_FREE_THREADING))
        return "it is a free-threaded build";
    layout->runtime_main_thread =
        (uint16_t)(interpreters + layout->runtime_main_thread - layout->runtime_interpreters);
    layout->runtime_interpreters = (uint16_t)interpreters;
    layout->interpreter_next = (uint16_t)next;
    layout->interpreter_threads = (uint16_t)threads;
    return NULL;
}

/* A stripped function's cold part is known as the code outside it that it branches to most. */
static struct python_code_range find_cold_part(struct object *object, struct python_code_range hot)
{
    struct cursor code = object_bytes_in(object, FILE_ADDRESS(hot.start), hot.size);
    struct decoder decoder = {0};
    SCOPED(map_free) struct map branches = {0};
    struct python_code_range cold = {0};
    for (uint64_t at = 0, most = 0; at < cursor_left(&code);) {
        struct instruction step =
            instruction_decode(&decoder, code.at + at, cursor_left(&code) - at);
        uint64_t target = instruction_is_direct_jump(step)
                              ? instruction_reference(step, code.at + at, hot.start + at)
                              : hot.start;
        at += MAX(step.length, 1);
        const struct function *part = python_range_holds(hot, target)
                                          ? NULL
                                          : object_function_at(object, FILE_ADDRESS(target));
        if (!part || part->address.value == target)
            continue;
        uint64_t count = map_get(&branches, part->address.value) + 1;
        map_put(&branches, part->address.value, count);
        if (count > most)
            cold = (struct python_code_range){part->address.value, part->size};
        most = MAX(most, count);
    }
    VECTOR_FREE(&decoder.entries);
    return cold;
}

static struct python_code_range code_range(const struct object *object)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(object, &count);
    uint64_t start = UINT64_MAX, end = 0;
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            start = MIN(start, segment->p_vaddr);
            end = MAX(end, segment->p_vaddr + segment->p_memsz);
        }
    }
    return (struct python_code_range){start, end - MIN(start, end)};
}

static struct python_object refuse(const char *reason)
{
    return (struct python_object){.refusal = reason};
}

struct python_object python_find(struct object *object)
{
    struct finder finder = {object, .names = section_bytes(object, ".dynstr")};
    GElf_Shdr unused;
    if (has_name(&finder, "PyEval_EvalCode"))
        finder.symbols = section_bytes(object, ".dynsym");
    else if (!cursor_left(&finder.names) || object_section(object, ".PyRuntime", &unused))
        finder.names = cursor_over(NULL, 0);
    else
        return (struct python_object){0};
    if (object_header(object)->e_ident[EI_CLASS] != ELFCLASS64 ||
        !find_symbol(&finder, "PyEval_EvalCode").start)
        return (struct python_object){0};

    const struct python_layout *layout = python_layout_of(find_minor_version(&finder));
    struct python_interpreter python = {find_symbol(&finder, RUNTIME_SYMBOL).start,
                                        code_range(object),
                                        .evaluator = {find_symbol(&finder, EVALUATOR_SYMBOL)}};
    if (!layout || !python.runtime || !python.evaluator[0].start)
        return refuse("its version is not one of CPython 3.9 to 3.14");
    /* Before 3.13, each object of such a build starts with two more pointers. */
    if (layout->minor < 13 && find_symbol(&finder, "_Py_ForgetReference").start)
        return refuse("it is a build that traces references");
    python.layout = *layout;
    const char *refusal = layout->described_next ? read_description(object, &python) : NULL;
    if (refusal)
        return refuse(refusal);
    if (layout->minor == 9)
        python.evaluator[1] = find_cold_part(object, python.evaluator[0]);
    return (struct python_object){python, .is_embedded = !python_is_named_so(object_path(object))};
}

bool python_is_named_so(const char *path)
{
    const char *name = path_file_name(path);
    return text_starts_with(name, "python") || text_starts_with(name, "libpython");
}

struct python_interpreter python_loaded(const struct python_object *found, uint64_t bias)
{
    struct python_interpreter python = found->interpreter;
    python.runtime += bias;
    python.object.start += bias;
    python.evaluator[0].start += bias;
    python.evaluator[1].start += bias;
    return python;
}

bool python_owns_function(const struct python_object *found, const char *symbol)
{
    return found->interpreter.runtime &&
           (!found->is_embedded || !symbol || strncmp(symbol + (*symbol == '_'), "Py", 2) == 0);
}
