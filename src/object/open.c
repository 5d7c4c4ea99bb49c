/* Opening an object, and closing it with all that has been read from it since. */
#include "base/map.h"
#include "object/internal.h"

#include <fcntl.h>
#include <sys/auxv.h>

static struct object *object_new(const char *path)
{
    struct object *object = NEW(struct object);
    object->path = pool_text(&object->pool, path, strlen(path));
    object->file = object->debug_file = object->shared_file = object->embedded_file = NO_ELF_FILE;
    object->translated_file = NO_ELF_FILE;
    return object;
}

static bool read_headers(struct object *object)
{
    Elf *elf = object->file.elf;
    size_t count;
    if (!gelf_getehdr(elf, &object->header) || elf_getphdrnum(elf, &count) != 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, (int)i, &segment))
            return false;
        VECTOR_PUSH(&object->segments, segment);
    }
    object->copied_tails = NEW_ARRAY(_Atomic uint64_t, count);
    object->build_id = elf_build_id(elf, &object->pool);
    return elf_file_is_unchanged(&object->file);
}

/* Takes the object. */
static struct sonde_error *finish_opening(struct object *object, struct object **out)
{
    struct sonde_error *error = NULL;
    if (elf_kind(object->file.elf) != ELF_K_ELF)
        error = error_new("%s is not an ELF file", object->path);
    else if (!read_headers(object))
        error = error_new("%s is a damaged ELF file: %s", object->path, elf_errmsg(-1));
    else if (object->header.e_ident[EI_DATA] != ELFDATA2LSB)
        error = error_new("%s is for a big-endian machine", object->path);

    if (error)
        object_close(object);
    else
        *out = object;
    return error;
}

struct sonde_error *object_open_fd(int fd, const char *path, struct object **out)
{
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return error_from_errno("cannot open %s", path);
    struct object *object = object_new(path);
    elf_file_open(&object->file, own, path);
    return finish_opening(object, out);
}

struct sonde_error *object_open(const char *path, struct object **out)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);
    return object_open_fd(fd, path, out);
}

struct sonde_error *object_open_image(const void *image, size_t size, const char *name,
                                      struct object **out)
{
    struct object *object = object_new(name);
    elf_file_adopt(&object->file, memory_copy(image, size), size);
    return finish_opening(object, out);
}

struct sonde_error *object_open_vdso(struct object **out)
{
    const Elf64_Ehdr *header = map_value_pointer(getauxval(AT_SYSINFO_EHDR));
    if (!header)
        return error_new("sonde has no vDSO to compare that of the process with");
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return object_open_image(header, size, VDSO_PATH, out);
}

void object_close(struct object *object)
{
    if (!object)
        return;
    if (object->debug_info)
        object->free_debug_info(object->debug_info);
    dwarf_end(object->dwarf);
    dwarf_end(object->shared_dwarf);
    elf_file_close(&object->shared_file);
    elf_file_close(&object->embedded_file);
    elf_file_close(&object->translated_file);
    elf_file_close(&object->debug_file);
    elf_file_close(&object->file);
    eh_frame_free(&object->eh_frame);
    eh_frame_free(&object->debug_frame);
    VECTOR_FREE(&object->segments);
    VECTOR_FREE(&object->symbols);
    VECTOR_FREE(&object->functions);
    free((void *)object->copied_tails);
    free(object->name_slots);
    pool_free(&object->pool);
    free(object);
}
