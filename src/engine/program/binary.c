#include "engine/program/binary.h"

#include "arch/registers.h"
#include "object/relocations.h"
#include "process/mapped_file.h"

static bool is_wide_elf(int fd)
{
    uint8_t start[EI_NIDENT];
    return pread(fd, start, sizeof start, 0) == sizeof start &&
           memcmp(start, ELFMAG, SELFMAG) == 0 && start[EI_CLASS] == ELFCLASS64;
}

/* Leaves `fd` at -1, without an error, if the mapping is of no 64-bit ELF file. */
static struct sonde_error *open_file(pid_t tid, const struct memory *memory,
                                     const struct process_maps *maps,
                                     const struct process_mapping *mapping, int *fd)
{
    struct loaded_header header;
    *fd = mapped_file_open(tid, mapping);
    if (*fd >= 0 && !is_wide_elf(*fd))
        close(take_fd(fd));
    if (*fd >= 0 || !loaded_header_read(memory, maps, mapping, &header))
        return NULL;
    *fd = mapped_file_search(tid, mapping, &header);
    if (*fd < 0)
        return error_new("cannot read %s%s", mapping->path,
                         mapping->deleted ? ", which has been deleted or replaced" : "");
    return NULL;
}

/* `fd` is -1 for the vDSO. */
static struct sonde_error *open_object(int fd, const struct process_mapping *mapping,
                                       struct object **out)
{
    return fd >= 0 ? object_open_fd(fd, mapping->path, out) : object_open_vdso(out);
}

static bool has_name_and_inode(const struct binary *binary, const struct process_mapping *mapping)
{
    return binary->inode == mapping->inode && binary->device == mapping->device &&
           strcmp(binary_path(binary), mapping->path) == 0;
}

/* Saves copying a file again for each process that loads it. */
static struct binary *find_unchanged(const struct binaries *binaries, int fd,
                                     const struct process_mapping *mapping)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;
    VECTOR_EACH (binary, &binaries->known)
        if (has_name_and_inode(*binary, mapping) && object_is_file((*binary)->object, &status))
            return *binary;
    return NULL;
}

/* A file that is rewritten, or made anew, can keep its inode number. */
static struct binary *find_equal(const struct binaries *binaries, const struct object *object,
                                 const struct process_mapping *mapping)
{
    VECTOR_EACH (binary, &binaries->known)
        if (has_name_and_inode(*binary, mapping) && object_recognise((*binary)->object, object))
            return *binary;
    return NULL;
}

struct sonde_error *binaries_find(struct binaries *binaries, pid_t tid, const struct memory *memory,
                                  const struct process_maps *maps,
                                  const struct process_mapping *mapping, struct binary **out)
{
    *out = NULL;
    SCOPED_FD int fd = -1;
    if (mapping->inode)
        TRY(open_file(tid, memory, maps, mapping, &fd));
    *out = find_unchanged(binaries, fd, mapping);
    if (*out || (mapping->inode && fd < 0))
        return NULL;
    struct object *object;
    TRY(open_object(fd, mapping, &object));
    *out = find_equal(binaries, object, mapping);
    if (*out || object_header(object)->e_ident[EI_CLASS] != ELFCLASS64) {
        object_close(object);
        return NULL;
    }
    *out = NEW(struct binary);
    **out = (struct binary){
        .object = object,
        .catalog_object =
            catalog_intern_object(binaries->catalog, mapping->path, object_build_id(object)),
        .device = mapping->device,
        .inode = mapping->inode,
        .decoder = &binaries->decoder,
        .by_definition = NEW_ARRAY(struct want_list, binaries->definition_count),
        .definition_count = binaries->definition_count,
    };
    VECTOR_EXTEND(&(*out)->details, 1);
    if (binaries->unwinds) {
        struct object *twin = NULL;
        sonde_error_free(open_object(fd, mapping, &twin));
        (*out)->names = code_file_new(binaries->catalog, mapping->path, twin);
        if (binaries->catalog->view != SONDE_FRAMES_NATIVE)
            (*out)->python = python_find((*out)->object);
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

bool binary_sets_thread_register(struct binary *binary)
{
    if (binary->knows_of_setting)
        return binary->sets_thread_register;
    binary->knows_of_setting = true;
    bool sets = object_imports(binary->object, THREAD_REGISTER_SETTER);
    size_t count;
    const GElf_Phdr *segments = object_segments(binary->object, &count);
    for (size_t i = 0; i < count && !sets; i++)
        sets = segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X) &&
               code_may_set_thread_register(
                   object_bytes_at(binary->object, FILE_ADDRESS(segments[i].p_vaddr)));
    return binary->sets_thread_register = sets;
}
