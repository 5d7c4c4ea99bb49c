#include "object/internal.h"

#include <elfutils/libdwelf.h>

const char *build_id_text(const void *bytes, ssize_t size, struct pool *pool)
{
    if (size <= 0)
        return NULL;
    char *text = pool_allocate(pool, 2 * (size_t)size + 1);
    for (ssize_t i = 0; i < size; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    return text;
}

const char *elf_build_id(Elf *elf, struct pool *pool)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return build_id_text(bytes, size, pool);
}

bool object_is_file(const struct object *object, const struct stat *status)
{
    /* `cp -p` can leave the size and the time of the last write as they were. */
    const struct stat *own = &object->file.status;
    return !object->file.is_fresh && is_same_file_version(own, status) &&
           own->st_ctim.tv_sec == status->st_ctim.tv_sec &&
           own->st_ctim.tv_nsec == status->st_ctim.tv_nsec;
}

static bool has_same_bytes(const struct object *a, const struct object *b)
{
    const struct elf_file *first = &a->file, *second = &b->file;
    if (first->size != second->size || !a->build_id != !b->build_id ||
        (a->build_id && strcmp(a->build_id, b->build_id) != 0))
        return false;
    if (first->partial || second->partial)
        return is_same_file_version(&first->status, &second->status);
    /* libelf may have changed the section headers of either, in expanding a section. */
    size_t size =
        a->header.e_shoff &&
                a->header.e_shoff + (size_t)a->header.e_shnum * a->header.e_shentsize == first->size
            ? a->header.e_shoff
            : first->size;
    return memcmp(first->image, second->image, MIN(size, first->size)) == 0;
}

bool object_recognise(struct object *object, const struct object *other)
{
    if (!has_same_bytes(object, other) || object->file.status.st_uid != other->file.status.st_uid)
        return false;
    object->file.is_fresh = other->file.is_fresh;
    object->file.status = other->file.status;
    return true;
}

const char *object_damage(struct object *object)
{
    bool is_own = elf_file_lacks_parts(&object->file);
    if (!object->damage && (is_own || elf_file_lacks_parts(&object->debug_file) ||
                            elf_file_lacks_parts(&object->shared_file)))
        object->damage = pool_format(&object->pool,
                                     "%s%s was changed or cut short before all of it had been "
                                     "read, so some of its names, lines or probes are missing",
                                     is_own ? "" : "the debug file of ", object->path);
    return object->damage;
}

const char *object_path(const struct object *object)
{
    return object->path;
}

const char *object_build_id(const struct object *object)
{
    return object->build_id;
}

Elf *object_elf(const struct object *object)
{
    return object->file.elf;
}

const GElf_Ehdr *object_header(const struct object *object)
{
    return &object->header;
}

const GElf_Phdr *object_segments(const struct object *object, size_t *count)
{
    *count = object->segments.count;
    return object->segments.items;
}

bool object_names_interpreter(const struct object *object)
{
    VECTOR_EACH (segment, &object->segments)
        if (segment->p_type == PT_INTERP)
            return true;
    return false;
}

/* Older linkers do not flag a PIE. glibc's libc.so names an interpreter too, but has a soname. */
bool object_is_executable(const struct object *object)
{
    return object->header.e_type == ET_EXEC ||
           (object_dynamic_value(object, DT_FLAGS_1) & DF_1_PIE) ||
           (object_names_interpreter(object) && !object_dynamic_value(object, DT_SONAME));
}

struct cursor object_bytes_in(const struct object *object, struct file_address address,
                              uint64_t size)
{
    const struct elf_file *file = &object->file;
    VECTOR_EACH (segment, &object->segments) {
        uint64_t within = address.value - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || within >= segment->p_filesz ||
            segment->p_offset > file->size)
            continue;
        uint64_t present = MIN(segment->p_filesz, file->size - segment->p_offset);
        if (within >= present)
            continue;
        uint64_t offset = segment->p_offset + within, tail = present - within;
        _Atomic uint64_t *copied = &object->copied_tails[segment - object->segments.items];
        if (LIKELY(tail <= *copied))
            return cursor_over(file->image + offset, MIN(size, tail));
        struct cursor bytes = elf_file_bytes(file, offset, MIN(size, tail));
        if (cursor_left(&bytes) == tail)
            *copied = tail;
        return bytes;
    }
    return cursor_over(NULL, 0);
}

struct cursor object_bytes_at(const struct object *object, struct file_address address)
{
    return object_bytes_in(object, address, UINT64_MAX);
}

bool object_section(const struct object *object, const char *name, GElf_Shdr *out)
{
    return elf_find_section(object->file.elf, name, out);
}

bool object_is_go(const struct object *object)
{
    GElf_Shdr header;
    return object_section(object, ".go.buildinfo", &header);
}

bool object_is_code(const struct object *object, struct file_address address)
{
    VECTOR_EACH (segment, &object->segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            address.value - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

bool object_address_of_offset(const struct object *object, uint64_t offset,
                              struct file_address *out)
{
    VECTOR_EACH (segment, &object->segments) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *out = FILE_ADDRESS(segment->p_vaddr + offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

uint64_t object_dynamic_value(const struct object *object, int64_t tag)
{
    size_t word = gelf_fsize(object->file.elf, ELF_T_ADDR, 1, EV_CURRENT);
    VECTOR_EACH (segment, &object->segments) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        struct cursor entries = object_bytes_at(object, FILE_ADDRESS(segment->p_vaddr));
        for (uint64_t found; (found = cursor_number(&entries, word)) != DT_NULL;) {
            uint64_t value = cursor_number(&entries, word);
            if (found == (uint64_t)tag)
                return value;
        }
    }
    return 0;
}
