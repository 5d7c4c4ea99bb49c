/* Finds detached debug files where gdb does: by build id, then by debug link. */
#include "object/internal.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libgen.h>
#include <zlib.h>

#define DEFAULT_DEBUG_DIRECTORY "/usr/lib/debug"

static bool is_same_build(struct object *object, Elf *candidate)
{
    const char *build_id = elf_build_id(candidate, &object->pool);
    if (object->build_id || build_id)
        return object->build_id && build_id && strcmp(object->build_id, build_id) == 0;

    GElf_Word checksum;
    size_t size;
    const char *image = elf_rawfile(candidate, &size);
    return image && dwelf_elf_gnu_debuglink(object->file.elf, &checksum) &&
           crc32_z(0, (const Bytef *)image, size) == checksum;
}

/* A debug link may have the object's own name. */
static bool is_the_object(const struct object *object, Elf *candidate)
{
    size_t size;
    const char *image = elf_rawfile(candidate, &size);
    return image && size == object->image_size && memcmp(image, object->image, size) == 0;
}

PRINTF_LIKE(2) static bool try_path(struct object *object, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *path = text_vformat(format, arguments);
    va_end(arguments);

    struct elf_file file;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || !elf_file_open(&file, fd))
        return false;
    if (!is_the_object(object, file.elf)) {
        const char *kept = pool_text(&object->pool, path, strlen(path));
        if (is_same_build(object, file.elf)) {
            object->debug_file = file;
            object->debug_path = kept;
            return true;
        }
        object->refused_debug_path = kept;
    }
    elf_file_close(&file);
    return false;
}

static void find_debug_file(struct object *object)
{
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(object->file.elf, &checksum);
    SCOPED_FREE char *real = realpath(object->path, NULL);
    if (!real)
        real = text_copy(object->path);
    const char *home = dirname(real);

    const char *extra = getenv("SONDE_DEBUG_PATH");
    SCOPED_FREE char *roots = text_format("%s:" DEFAULT_DEBUG_DIRECTORY, extra ? extra : "");
    char *rest;
    for (char *root = strtok_r(roots, ":", &rest); root; root = strtok_r(NULL, ":", &rest)) {
        const char *id = object->build_id;
        if (id && try_path(object, "%s/.build-id/%.2s/%s.debug", root, id, id + 2))
            return;
        if (link && try_path(object, "%s%s/%s", root, home, link))
            return;
    }
    if (link && !try_path(object, "%s/%s", home, link))
        try_path(object, "%s/.debug/%s", home, link);
}

Elf *object_debug_elf(struct object *object)
{
    if (!object->loaded.debug_file)
        find_debug_file(object);
    object->loaded.debug_file = true;
    return object->debug_file.elf;
}

const char *object_debug_path(struct object *object)
{
    return object_debug_elf(object) ? object->debug_path : NULL;
}

const char *object_refused_debug_file(struct object *object)
{
    return object_debug_elf(object) ? NULL : object->refused_debug_path;
}

static Dwarf *open_dwarf(Elf *elf)
{
    return elf && elf_has_dwarf(elf) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

Dwarf *object_dwarf(struct object *object)
{
    if (!object->loaded.dwarf) {
        object->loaded.dwarf = true;
        object->dwarf = open_dwarf(object->file.elf);
        if (!object->dwarf)
            object->dwarf = open_dwarf(object_debug_elf(object));
    }
    return object->dwarf;
}
