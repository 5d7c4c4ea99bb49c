#include "base/page.h"
#include "object/dwarf/debug_info.h"
#include "object/internal.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void choose_libelf_version(void)
{
    elf_version(EV_CURRENT);
}

static void start_libelf(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_libelf_version);
}

/* A mapped file that is cut short would be our death. Root's are trusted, and our own large ones.
 */
static bool is_worth_copying(const struct stat *status)
{
    off_t largest = status->st_uid == geteuid() ? 16 << 20 : 256 << 20;
    return status->st_uid != 0 && status->st_size <= largest;
}

bool elf_file_open(struct elf_file *file, int fd)
{
    start_libelf();
    *file = (struct elf_file){.fd = fd};
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        file->is_mapped = !is_worth_copying(&status);
        file->elf = elf_begin(fd, file->is_mapped ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
        file->owner = status.st_uid;
    }
    if (elf_kind(file->elf) != ELF_K_ELF || !elf_rawfile(file->elf, NULL)) {
        elf_file_close(file);
        return false;
    }
    /* A system-wide run opens more objects than a process may have descriptors. */
    if (!elf_has_dwarf(file->elf) && elf_cntl(file->elf, ELF_C_FDREAD) == 0)
        close(take_fd(&file->fd));
    return true;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    cleanup_fd(&file->fd);
    *file = (struct elf_file){.fd = -1};
}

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

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *out)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, out))
            continue;
        const char *found = elf_strptr(elf, names, out->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

bool elf_has_dwarf(Elf *elf)
{
    GElf_Shdr header;
    return elf_find_section(elf, ".debug_info", &header) ||
           elf_find_section(elf, ".zdebug_info", &header);
}

static struct object *object_new(const char *path)
{
    struct object *object = NEW(struct object);
    object->path = pool_text(&object->pool, path, strlen(path));
    object->file.fd = object->debug_file.fd = object->shared_file.fd = -1;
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
    object->image = (const uint8_t *)elf_rawfile(elf, &object->image_size);
    object->build_id = elf_build_id(elf, &object->pool);
    return object->image;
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
    elf_file_open(&object->file, own);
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
    start_libelf();
    struct object *object = object_new(name);
    char *copy = pool_allocate(&object->pool, size + 1);
    if (size)
        memcpy(copy, image, size);
    object->file.elf = elf_memory(copy, size);
    return finish_opening(object, out);
}

void object_close(struct object *object)
{
    if (!object)
        return;
    debug_info_free(object->debug_info);
    dwarf_cfi_end(object->frame_tables);
    dwarf_end(object->dwarf);
    dwarf_end(object->shared_dwarf);
    elf_file_close(&object->shared_file);
    elf_file_close(&object->debug_file);
    elf_file_close(&object->file);
    eh_frame_free(&object->eh_frame);
    eh_frame_free(&object->debug_frame);
    VECTOR_FREE(&object->segments);
    VECTOR_FREE(&object->symbols);
    VECTOR_FREE(&object->functions);
    free(object->name_slots);
    pool_free(&object->pool);
    free(object);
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

bool object_is_executable(const struct object *object)
{
    return object->header.e_type == ET_EXEC ||
           (object_dynamic_value(object, DT_FLAGS_1) & DF_1_PIE);
}

void object_release(const struct object *object, const void *start, size_t size)
{
    /* If it cannot map a file, libelf makes a copy, which at this size is not page-aligned. */
    enum {
        LARGE_FILE = 32 << 20
    };
    size_t offset = (uintptr_t)start - (uintptr_t)object->image;
    if (object->image_size >= LARGE_FILE && (uintptr_t)object->image % PAGE == 0 &&
        object->file.is_mapped && offset < object->image_size &&
        size <= object->image_size - offset)
        madvise((char *)object->image + align_down(offset, PAGE), size, MADV_DONTNEED);
}

struct cursor object_bytes_at(const struct object *object, struct file_address address)
{
    VECTOR_EACH (segment, &object->segments) {
        uint64_t within = address.value - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || within >= segment->p_filesz ||
            segment->p_offset > object->image_size)
            continue;
        uint64_t present = MIN(segment->p_filesz, object->image_size - segment->p_offset);
        if (within < present)
            return cursor_over(object->image + segment->p_offset + within, present - within);
    }
    return cursor_over(NULL, 0);
}

bool object_section(const struct object *object, const char *name, GElf_Shdr *out)
{
    return elf_find_section(object->file.elf, name, out);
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
