#include "source/probes/binary.h"

#include "base/page.h"
#include "base/trust.h"
#include "process/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static const struct process_mapping *first_mapping(const struct process_maps *maps,
                                                   const struct process_mapping *mapping)
{
    for (const struct process_mapping *at = mapping;; at--) {
        if (at->inode == mapping->inode && at->device == mapping->device && !at->offset)
            return at;
        if (at == maps->mappings.items)
            return NULL;
    }
}

/* Inode numbers differ through an overlay, so a file is then known by its headers and build id. */
static bool is_mapped_file(int fd, const struct memory *memory, const struct process_mapping *first)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    if (status.st_ino == first->inode)
        return true;
    uint8_t in_file[PAGE / 4];
    uint8_t in_memory[sizeof in_file];
    return !first->deleted && pread(fd, in_file, sizeof in_file, 0) == sizeof in_file &&
           memory_read(memory, first->range.start, in_memory, sizeof in_memory) &&
           memcmp(in_file, in_memory, sizeof in_file) == 0;
}

static int open_mapped_file(pid_t tid, const struct memory *memory,
                            const struct process_mapping *first)
{
    SCOPED_FREE char *by_path = text_format("/proc/%d/root%s", tid, first->path);
    SCOPED_FREE char *by_range = text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
                                             first->range.start.value, first->range.end.value);
    const char *ways[] = {by_path, first->path, by_range, PROC_PATH(tid, "exe")};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        SCOPED_FD int fd = open_regular_file(ways[i], 0);
        if (is_mapped_file(fd, memory, first))
            return take_fd(&fd);
    }
    return -1;
}

static struct sonde_error *open_object(pid_t tid, const struct memory *memory,
                                       const struct process_mapping *first, struct object **out)
{
    if (!first->inode) {
        size_t size = first->range.end.value - first->range.start.value;
        SCOPED_FREE void *image = memory_zeroed(size, 1);
        if (!memory_read(memory, first->range.start, image, size))
            return error_from_errno("cannot read %s", first->path);
        return object_open_image(image, size, first->path, out);
    }
    SCOPED_FD int fd = open_mapped_file(tid, memory, first);
    if (fd < 0)
        return error_new("cannot read %s%s", first->path,
                         first->deleted ? ", which has been deleted or replaced" : "");
    return object_open_fd(fd, first->path, out);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* A file that is rewritten, or made anew, can keep its inode number. */
static struct binary *find_known(const struct binaries *binaries, struct object *object,
                                 const struct process_mapping *first)
{
    size_t size;
    const char *bytes = elf_rawfile(object_elf(object), &size);
    VECTOR_EACH (item, &binaries->known) {
        struct binary *binary = *item;
        size_t known_size;
        if (binary->inode != first->inode || binary->device != first->device ||
            strcmp(binary_path(binary), first->path) != 0 ||
            !same_text(object_build_id(binary->object), object_build_id(object)))
            continue;
        const char *known = elf_rawfile(object_elf(binary->object), &known_size);
        if (object_build_id(object) || (size == known_size && memcmp(bytes, known, size) == 0))
            return binary;
    }
    return NULL;
}

struct sonde_error *binaries_find(struct binaries *binaries, pid_t tid, const struct memory *memory,
                                  const struct process_maps *maps,
                                  const struct process_mapping *mapping, struct binary **out)
{
    *out = NULL;
    const struct process_mapping *first = first_mapping(maps, mapping);
    Elf64_Ehdr header;
    if (!first || !memory_read(memory, first->range.start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    struct object *object;
    TRY(open_object(tid, memory, first, &object));
    *out = find_known(binaries, object, first);
    if (*out) {
        object_close(object);
        return NULL;
    }
    *out = NEW(struct binary);
    **out = (struct binary){
        .object = object,
        .catalog_object =
            catalog_intern_object(binaries->catalog, first->path, object_build_id(object)),
        .device = first->device,
        .inode = first->inode,
        .decoder = &binaries->decoder,
        .by_definition = NEW_ARRAY(struct want_list, binaries->definition_count),
        .definition_count = binaries->definition_count,
    };
    VECTOR_EXTEND(&(*out)->details, 1);
    if (binaries->unwinds) {
        struct object *twin = NULL;
        sonde_error_free(open_object(tid, memory, first, &twin));
        (*out)->names = code_file_new(binaries->catalog, first->path, twin);
    }
    VECTOR_PUSH(&binaries->known, *out);
    return NULL;
}

void binaries_free(struct binaries *binaries)
{
    VECTOR_EACH (item, &binaries->known) {
        struct binary *binary = *item;
        for (size_t i = 0; i < binary->definition_count; i++)
            VECTOR_FREE(&binary->by_definition[i].wants);
        free(binary->by_definition);
        VECTOR_FREE(&binary->details);
        free(binary->unwind_table);
        if (binary->names)
            code_file_free(binary->names);
        code_map_free(binary->code);
        object_close(binary->object);
        free(binary);
    }
    VECTOR_FREE(&binaries->known);
    VECTOR_FREE(&binaries->decoder.entries);
}

static bool segment_is_in_place(const GElf_Phdr *segment, uint64_t bias,
                                const struct process_maps *maps, uint64_t inode)
{
    struct live_address start = {segment->p_vaddr + bias};
    const struct process_mapping *found = process_maps_find(maps, start);
    /* A program may move its code to huge pages, which have no file. */
    return found && (!found->inode || (found->inode == inode &&
                                       found->offset + (start.value - found->range.start.value) ==
                                           segment->p_offset));
}

static bool is_loaded_at(const struct binary *binary, uint64_t bias,
                         const struct process_maps *maps, uint64_t inode)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(binary->object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_filesz &&
            !segment_is_in_place(segment, bias, maps, inode))
            return false;
    return true;
}

/* Several segments may share a page of the file, so the mapping's offset alone does not tell. */
bool binary_find_bias(const struct binary *binary, const struct process_maps *maps,
                      const struct process_mapping *mapping, uint64_t *bias)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(binary->object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        *bias =
            mapping->range.start.value - mapping->offset - (segment->p_vaddr - segment->p_offset);
        if (segment->p_type == PT_LOAD && is_loaded_at(binary, *bias, maps, mapping->inode) &&
            range_holds(binary_range(binary, *bias), mapping->range.start))
            return true;
    }
    return false;
}

struct memory_range binary_range(const struct binary *binary, uint64_t bias)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(binary->object, &count);
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        start = MIN(start, align_down(segment->p_vaddr, PAGE));
        end = MAX(end, segment->p_vaddr + segment->p_memsz);
    }
    return (struct memory_range){{start + bias}, {end + bias}};
}

uint64_t binary_code_size(const struct binary *binary)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(binary->object, &count);
    uint64_t size = 0;
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            size += segment->p_filesz;
    return size;
}

struct code_map *binary_code(struct binary *binary)
{
    if (!binary->code_is_mapped)
        binary->code = code_map_new(binary->object, binary->decoder);
    binary->code_is_mapped = true;
    return binary->code;
}

uint32_t binary_function_of(struct binary *binary, const struct symbol *symbol)
{
    size_t count;
    const struct function *functions = object_functions(binary->object, &count);
    const struct function *found =
        symbol ? object_function_at(binary->object, symbol->address) : NULL;
    return found && found->address.value == symbol->address.value ? (uint32_t)(found - functions)
                                                                  : NO_FUNCTION;
}
