#include "unwind/namer.h"
#include "base/trust.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define VDSO "[vdso]"
#define DELETED " (deleted)"

struct namer *namer_new(struct catalog *catalog)
{
    struct namer *namer = NEW(struct namer);
    namer->catalog = catalog;
    namer->pushed = NEW_ARRAY(struct pushed, PUSH_CACHE_SIZE);
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    MAP_EACH (entry, &namer->files)
        code_file_free(map_value_pointer(entry->value));
    map_free(&namer->files);
    VECTOR_FREE(&namer->items);
    free(namer->pushed);
    free(namer);
}

uint32_t namer_truncated(struct namer *namer)
{
    if (!namer->truncated) {
        uint32_t frame =
            catalog_intern_frame(namer->catalog, &(struct frame){.flags = FRAME_TRUNCATED});
        namer->truncated = catalog_intern_stack(namer->catalog, frame, 0);
    }
    return namer->truncated;
}

/* Every 64-bit process has the same vDSO as this one. */
static struct object *open_vdso(void)
{
    const Elf64_Ehdr *header = map_value_pointer(getauxval(AT_SYSINFO_EHDR));
    struct object *object = NULL;
    if (header) {
        size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
        sonde_error_free(object_open_image(header, size, VDSO, &object));
    }
    return object;
}

static struct object *open_object(int fd, const char *path, const char *build_id)
{
    struct object *object = NULL;
    sonde_error_free(object_open_fd(fd, path, &object));
    if (!object || !build_id ||
        (object_build_id(object) && strcmp(object_build_id(object), build_id) == 0))
        return object;
    object_close(object);
    return NULL;
}

static int open_if_mapped(const char *path, const struct code_mapping *mapping)
{
    SCOPED_FD int fd = open_regular_file(path, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (mapping->inode && status.st_ino != mapping->inode))
        return -1;
    return take_fd(&fd);
}

static int open_mapped_file(pid_t pid, const struct code_mapping *mapping, const char *path)
{
    SCOPED_FREE char *in_root = text_format("/proc/%d/root%s", pid, path);
    SCOPED_FREE char *program = text_format("/proc/%d/exe", pid);
    SCOPED_FREE char *mapped =
        text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start.value,
                    mapping->start.value + mapping->size);
    const char *candidates[] = {in_root, path, mapped, program};
    /* The last two outlive a deletion, but only the inode can tell that they are the file. */
    size_t count = mapping->inode ? COUNT_OF(candidates) : 2;
    int fd = -1;
    for (size_t i = 0; i < count && fd < 0; i++)
        fd = open_if_mapped(candidates[i], mapping);
    return fd;
}

static uint64_t identity_of(const struct code_mapping *mapping, const char *path, int fd)
{
    struct stat status = {0};
    if (fd >= 0)
        fstat(fd, &status);
    SCOPED_FREE char *text =
        text_format("%s %s %ju %ju %jd.%ld", path, mapping->build_id ? mapping->build_id : "",
                    (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                    (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return hash_bytes(text, strlen(text));
}

static char *path_without_note(const char *path)
{
    size_t length = strlen(path);
    size_t note = strlen(DELETED);
    bool deleted = length > note && strcmp(path + length - note, DELETED) == 0;
    return text_copy_part(path, deleted ? length - note : length);
}

static bool is_anonymous(const char *path)
{
    return path[0] != '/' || path[1] == '/' || strcmp(path, "/dev/zero") == 0 ||
           strcmp(path, "/anon_hugepage") == 0;
}

struct code_file *namer_code_file(struct namer *namer, pid_t pid,
                                  const struct code_mapping *mapping, int fd)
{
    SCOPED_FREE char *path = path_without_note(mapping->path ? mapping->path : "");
    bool is_vdso = strcmp(path, VDSO) == 0;
    if (!is_vdso && fd < 0 && is_anonymous(path))
        return NULL;
    SCOPED_FD int found = fd < 0 && !is_vdso ? open_mapped_file(pid, mapping, path) : -1;
    fd = MAX(fd, found);

    uint64_t identity = identity_of(mapping, path, fd);
    struct code_file *file = map_get_pointer(&namer->files, identity);
    if (file)
        return file;
    struct object *object = is_vdso ? open_vdso() : open_object(fd, path, mapping->build_id);
    /* Some JIT compilers keep their code in a file that lives in memory. */
    if (!object && strncmp(path, "/memfd:", strlen("/memfd:")) == 0)
        return NULL;
    file = code_file_new(namer->catalog, path, object);
    map_put_pointer(&namer->files, identity, file);
    return file;
}
