/* Finds detached debug files where gdb does: by build id, then by debug link. */
#include "base/buffer.h"
#include "base/trust.h"
#include "object/go/translate.h"
#include "object/go_module.h"
#include "object/internal.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <zlib.h>

#define DEFAULT_DEBUG_DIRECTORY "/usr/lib/debug"
#define BY_BUILD_ID "%s/.build-id/%.2s/%s.debug"

/* Separated by colons. */
static char *debug_roots(void)
{
    const char *extra = getenv("SONDE_DEBUG_PATH");
    return text_format("%s:" DEFAULT_DEBUG_DIRECTORY, extra ? extra : "");
}

/* To name a folder is to trust its owner with what is in it. */
static bool owns_root_of(uid_t user, const char *path)
{
    SCOPED_FREE char *roots = debug_roots();
    char *rest;
    for (char *root = strtok_r(roots, ":", &rest); root; root = strtok_r(NULL, ":", &rest)) {
        struct stat status;
        if (strncmp(path, root, strlen(root)) == 0 && path[strlen(root)] == '/' &&
            stat(root, &status) == 0 && status.st_uid == user)
            return true;
    }
    return false;
}

bool object_trusts(struct object *object, const char *path, uid_t owner)
{
    if (user_is_trusted(owner) || owner == object->file.status.st_uid || owns_root_of(owner, path))
        return true;
    object->refusal =
        pool_format(&object->pool, "%s is not used: it belongs to user %u, who does not own %s",
                    path, owner, object->path);
    return false;
}

static bool refuse_build(struct object *object, const char *path)
{
    object->refusal = pool_format(&object->pool, "%s is not used: it is of another build than %s",
                                  path, object->path);
    return false;
}

static bool has_build_id(struct object *object, Elf *candidate, const char *wanted)
{
    const char *build_id = elf_build_id(candidate, &object->pool);
    return build_id && wanted && strcmp(build_id, wanted) == 0;
}

bool object_open_companion(struct object *object, int fd, const char *path, const char *build_id,
                           struct elf_file *out)
{
    if (fd < 0 || !elf_file_open(out, fd, path))
        return false;
    if (object_trusts(object, path, out->status.st_uid) &&
        (!build_id || has_build_id(object, out->elf, build_id) || refuse_build(object, path)))
        return true;
    elf_file_close(out);
    return false;
}

static bool is_same_build(struct object *object, const struct elf_file *candidate)
{
    if (object->build_id || elf_build_id(candidate->elf, &object->pool))
        return has_build_id(object, candidate->elf, object->build_id);

    GElf_Word checksum;
    struct cursor image = elf_file_bytes(candidate, 0, candidate->size);
    bool matches = dwelf_elf_gnu_debuglink(object->file.elf, &checksum) &&
                   crc32_z(0, image.at, cursor_left(&image)) == checksum;
    elf_file_forget(candidate, image);
    return matches;
}

/* A debug link may have the object's own name. */
static bool is_the_object(const struct object *object, const struct elf_file *candidate)
{
    if (candidate->size != object->file.size)
        return false;
    struct cursor own = elf_file_bytes(&object->file, 0, sizeof(Elf64_Ehdr));
    struct cursor other = elf_file_bytes(candidate, 0, sizeof(Elf64_Ehdr));
    return own.at && other.at && memcmp(own.at, other.at, cursor_left(&own)) == 0;
}

PRINTF_LIKE(2) static bool try_path(struct object *object, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *path = text_vformat(format, arguments);
    va_end(arguments);

    struct elf_file *file = &object->debug_file;
    if (!object_open_companion(object, open_regular_file(path, 0), path, NULL, file))
        return false;
    if (is_the_object(object, file) ||
        !(is_same_build(object, file) || refuse_build(object, path))) {
        elf_file_close(file);
        return false;
    }
    object->debug_path = pool_text(&object->pool, path, strlen(path));
    object->refusal = NULL;
    return true;
}

static void find_debug_file(struct object *object)
{
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(object->file.elf, &checksum);
    SCOPED_FREE char *real = realpath(object->path, NULL);
    if (!real)
        real = text_copy(object->path);
    const char *home = dirname(real);

    SCOPED_FREE char *roots = debug_roots();
    char *rest;
    for (char *root = strtok_r(roots, ":", &rest); root; root = strtok_r(NULL, ":", &rest)) {
        const char *id = object->build_id;
        if (id && try_path(object, BY_BUILD_ID, root, id, id + 2))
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

const char *object_debug_refusal(struct object *object)
{
    object_debug_elf(object);
    return object->refusal ? object->refusal : object_damage(object);
}

char *object_dwarf_folder(struct object *object)
{
    bool is_own = dwarf_getelf(object->dwarf) == object->file.elf;
    SCOPED_FREE char *link =
        text_format("/proc/self/fd/%d", is_own ? object->file.fd : object->debug_file.fd);
    SCOPED_FREE char *real = realpath(link, NULL);
    return real ? text_copy(dirname(real)) : NULL;
}

const char *object_shared_part(struct object *object, const char **name)
{
    const void *id = NULL;
    ssize_t size = object->dwarf ? dwelf_dwarf_gnu_debugaltlink(object->dwarf, name, &id) : 0;
    return build_id_text(id, size, &object->pool);
}

/* libdw reads every section that it will need at once. */
static Dwarf *open_dwarf(struct elf_file *file)
{
    elf_file_expand_dwarf(file);
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (dwarf)
        dwarf_new_oom_handler(dwarf, memory_is_exhausted);
    if (!elf_file_is_unchanged(file))
        dwarf_end(TAKE(dwarf));
    return dwarf;
}

void object_join_shared_part(struct object *object)
{
    object->shared_dwarf = open_dwarf(&object->shared_file);
    dwarf_setalt(object->dwarf, object->shared_dwarf);
}

/* False if it was refused. libdw would then open it all the same, with no check of any kind. */
static bool find_shared_part(struct object *object)
{
    const char *name;
    const char *id = object_shared_part(object, &name);
    if (!id)
        return true;
    SCOPED_FREE char *roots = debug_roots();
    SCOPED_FREE char *folder = object_dwarf_folder(object);
    bool exists = false;
    char *rest;
    for (char *root = strtok_r(roots, ":", &rest);; root = strtok_r(NULL, ":", &rest)) {
        SCOPED_FREE char *path = root ? text_format(BY_BUILD_ID, root, id, id + 2)
                                 : name[0] == '/' || !folder ? text_copy(name)
                                                             : text_format("%s/%s", folder, name);
        exists |= access(path, R_OK) == 0;
        if (object_open_companion(object, open_regular_file(path, 0), path, id,
                                  &object->shared_file)) {
            object_join_shared_part(object);
            return object->shared_dwarf;
        }
        if (!root)
            return !exists;
    }
}

static Dwarf *open_main_dwarf(struct object *object, struct elf_file *file, const char *path)
{
    if (!elf_has_dwarf(file->elf))
        return NULL;
    Dwarf *dwarf = open_dwarf(file);
    if (!dwarf && !elf_file_lacks_parts(file))
        object->refusal = pool_format(&object->pool, "the debug information in %s is damaged: %s",
                                      path, dwarf_errmsg(-1));
    return dwarf;
}

static Dwarf *translate_go_table(struct object *object)
{
    const struct go_module *module = object_go_module(object);
    /* Without the inlined calls, their lines would pass for those of their callers. */
    if (!module || !cursor_left(&module->table.extras))
        return NULL;
    struct buffer image = go_table_to_dwarf(&module->table, object->header.e_machine);
    return elf_file_adopt(&object->translated_file, image.data, image.size)
               ? open_dwarf(&object->translated_file)
               : NULL;
}

bool object_has_only_lines(struct object *object)
{
    return object_dwarf(object) && dwarf_getelf(object->dwarf) == object->translated_file.elf;
}

Dwarf *object_dwarf(struct object *object)
{
    if (!object->loaded.dwarf) {
        object->loaded.dwarf = true;
        object->dwarf = open_main_dwarf(object, &object->file, object->path);
        if (!object->dwarf && object_debug_elf(object))
            object->dwarf = open_main_dwarf(object, &object->debug_file, object->debug_path);
        if (!object->dwarf)
            object->dwarf = translate_go_table(object);
        if (!find_shared_part(object))
            dwarf_end(TAKE(object->dwarf));
    }
    return object->dwarf;
}
