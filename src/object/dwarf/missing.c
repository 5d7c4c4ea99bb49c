/* When an object has no debug information here: asking debuginfod, and saying what else to do. */
#include "object/dwarf/debug_info.h"
#include "object/internal.h"

#include <dlfcn.h>

/* Loaded on demand, as libdw does, so that sonde does not depend on an HTTP stack. */
#define DEBUGINFOD_LIBRARY "libdebuginfod.so.1"

/* A descriptor of the file in debuginfod's cache, or a negative number. */
static int download(const char *build_id, char **path)
{
    void *library = dlopen(DEBUGINFOD_LIBRARY, RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return -1;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    int fd = -1;
    if (client) {
        fd = find(client, build_id, 0, path);
        end(client);
    }
    dlclose(library);
    return fd;
}

static bool download_file(struct object *object, const char *build_id, struct elf_file *file,
                          const char **kept_path)
{
    SCOPED_FREE char *path = NULL;
    int fd = download(build_id, &path);
    if (!object_open_companion(object, fd, path, build_id, file))
        return false;
    *kept_path = pool_text(&object->pool, path, strlen(path));
    object->refusal = NULL;
    return true;
}

static void download_shared_part(struct object *object)
{
    const char *name;
    const char *id = object_dwarf(object) ? object_shared_part(object, &name) : NULL;
    if (id && !object->shared_dwarf && download_file(object, id, &object->shared_file, &name))
        object_join_shared_part(object);
}

static bool has_servers(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

void object_download_debug_info(struct object *object)
{
    GElf_Shdr header;
    if (object->loaded.download || !has_servers() || !object->build_id ||
        object_section(object, ".debug_info", &header) || object_debug_elf(object))
        return;
    object->loaded.download = true;
    if (download_file(object, object->build_id, &object->debug_file, &object->debug_path)) {
        object->loaded.dwarf = object->dwarf != NULL;
        download_shared_part(object);
    }
}

struct sonde_error *hint_debug_information(struct sonde_error *error, struct object *object)
{
    struct debug_info *info = object_debug_info(object);
    if (object_debug_refusal(object) && (!info || debug_missing_split_file(info)))
        return error_hint(error, "%s.", object_debug_refusal(object));
    if (info && debug_missing_split_file(info))
        return error_hint(
            error,
            "The debug information of %s is split, and %s was not found. Put it where "
            "it was built, or a package beside the program as %s.dwp.",
            object_path(object), debug_missing_split_file(info), object_path(object));
    if (object_has_only_lines(object))
        return error_hint(error,
                          "%s was built without DWARF. Go's own tables have its functions and "
                          "lines, but no variables or types. Build it without -ldflags=-w and -s.",
                          object_path(object));
    if (info)
        return error;
    if (object->loaded.download)
        return error_hint(error,
                          "%s has no debug information, and none came from DEBUGINFOD_URLS (which "
                          "needs " DEBUGINFOD_LIBRARY "). Build it with -g, or install its debug "
                          "package (-dbg, -dbgsym or -debuginfo).",
                          object_path(object));
    return error_hint(error,
                      "%s has no debug information. Build it with -g, install its debug package "
                      "(-dbg, -dbgsym or -debuginfo), or set DEBUGINFOD_URLS.",
                      object_path(object));
}
