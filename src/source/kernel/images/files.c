/* Finds the kernel's files where distributions and builds leave them. */
#include "base/trust.h"
#include "source/kernel/images/builder.h"
#include "source/kernel/images/images.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define DEBUG_ROOT "/usr/lib/debug"

typedef VECTOR(char *) path_list;

static void path_list_free(path_list *paths)
{
    VECTOR_EACH (path, paths)
        free(*path);
    VECTOR_FREE(paths);
}

static char *hex_of(struct cursor bytes)
{
    struct buffer text = {0};
    while (cursor_left(&bytes))
        buffer_format(&text, "%02x", cursor_u8(&bytes));
    return buffer_string(&text);
}

char *kernel_running_build_id(const char *module)
{
    SCOPED_FREE char *path = module ? text_format("/sys/module/%s/notes/.note.gnu.build-id", module)
                                    : text_copy("/sys/kernel/notes");
    SCOPED_BUFFER file = {0};
    if (!buffer_read_file(&file, path))
        return NULL;
    for (struct cursor notes = cursor_over(file.data, file.size); cursor_left(&notes);) {
        uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes),
                 type = cursor_u32(&notes);
        struct cursor name = cursor_part(&notes, align_up(name_size, 4));
        struct cursor padded = cursor_part(&notes, align_up(size, 4));
        if (type == NT_GNU_BUILD_ID && strcmp(cursor_string(&name), "GNU") == 0)
            return hex_of(cursor_part(&padded, size));
    }
    return NULL;
}

static char *release_of(const struct kernel_choice *choice)
{
    struct utsname machine = {0};
    uname(&machine);
    return text_copy(choice->release ? choice->release : machine.release);
}

/* The build id that a file must have, or NULL. */
static char *wanted_build_id(const struct kernel_choice *choice, const char *module, bool named)
{
    return choice->may_differ && (named || choice->release) ? NULL
                                                            : kernel_running_build_id(module);
}

static struct sonde_error *check_build(const char *path, const char *its, const char *wanted)
{
    if (!wanted || !its || strcmp(its, wanted) == 0)
        return NULL;
    return error_hint(error_new("%s is of another build than the one that is running", path),
                      "Its build id is %s; find the file with %s.", its, wanted);
}

static struct sonde_error *open_vmlinux(const char *path, const char *build_id, struct object **out)
{
    struct object *object = NULL;
    TRY(error_hint(object_open(path, &object), "Give the uncompressed vmlinux, with its DWARF."));
    struct sonde_error *error = check_build(path, object_build_id(object), build_id);
    GElf_Shdr unused;
    if (!error && !object_section(object, ".debug_info", &unused) && !object_debug_elf(object))
        error = error_hint(error_new("%s has no DWARF", path),
                           "The kernel needs to be built with CONFIG_DEBUG_INFO.");
    if (error)
        object_close(object);
    else
        *out = object;
    return error;
}

static path_list debug_roots(void)
{
    path_list roots = {0};
    const char *extra = getenv("SONDE_DEBUG_PATH");
    SCOPED_FREE char *all = text_format("%s:" DEBUG_ROOT, extra ? extra : "");
    for (char *rest = all, *root; (root = strsep(&rest, ":"));) {
        if (*root)
            VECTOR_PUSH(&roots, text_copy(root));
    }
    return roots;
}

static path_list vmlinux_places(const char *release, const char *build_id)
{
    path_list paths = {0};
    SCOPED(path_list_free) path_list roots = debug_roots();
    VECTOR_EACH (root, &roots) {
        VECTOR_PUSH(&paths, text_format("%s/boot/vmlinux-%s", *root, release));
        VECTOR_PUSH(&paths, text_format("%s/boot/vmlinux-%s.debug", *root, release));
        VECTOR_PUSH(&paths, text_format("%s/lib/modules/%s/vmlinux", *root, release));
        if (build_id)
            VECTOR_PUSH(&paths,
                        text_format("%s/.build-id/%.2s/%s.debug", *root, build_id, build_id + 2));
    }
    VECTOR_PUSH(&paths, text_format("/lib/modules/%s/build/vmlinux", release));
    VECTOR_PUSH(&paths, text_format("/boot/vmlinux-%s", release));
    /* These names do not say which kernel they are, so only a build id can vouch for them. */
    if (build_id) {
        VECTOR_PUSH(&paths, text_copy("/boot/vmlinux"));
        VECTOR_PUSH(&paths, text_copy("vmlinux"));
    }
    return paths;
}

struct sonde_error *kernel_image_open(const struct kernel_choice *choice, struct object **out)
{
    SCOPED_FREE char *build_id = wanted_build_id(choice, NULL, choice->vmlinux);
    if (choice->vmlinux)
        return open_vmlinux(choice->vmlinux, build_id, out);

    SCOPED_FREE char *release = release_of(choice);
    SCOPED(path_list_free) path_list paths = vmlinux_places(release, build_id);
    struct sonde_error *refusal = NULL;
    VECTOR_EACH (path, &paths) {
        struct stat status;
        if (stat(*path, &status) < 0)
            continue;
        struct sonde_error *error =
            user_is_trusted(status.st_uid)
                ? open_vmlinux(*path, build_id, out)
                : error_hint(
                      error_new("%s is not used: it belongs to user %u", *path, status.st_uid),
                      "If you trust it, give it with -k.");
        if (!error) {
            sonde_error_free(refusal);
            return NULL;
        }
        refusal = error_first(refusal, error);
    }
    if (refusal)
        return refusal;
    return error_hint(error_new("there is no vmlinux with DWARF for %s", release),
                      "Install the kernel's debug package (linux-image-%s-dbg), or give -k FILE.",
                      release);
}

char *kernel_module_name(const char *path)
{
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    char *name = text_copy_part(file, strcspn(file, "."));
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static char *find_module_under(char *folder, const char *name)
{
    FTS *tree = fts_open((char *[]){folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    char *found = NULL;
    for (const FTSENT *entry; tree && !found && (entry = fts_read(tree));) {
        SCOPED_FREE char *its =
            strstr(entry->fts_name, ".ko") ? kernel_module_name(entry->fts_name) : NULL;
        if (its && strcmp(its, name) == 0)
            found = text_copy(entry->fts_path);
    }
    if (tree)
        fts_close(tree);
    return found;
}

static char *find_module(const char *release, const char *name)
{
    SCOPED(path_list_free) path_list roots = debug_roots();
    VECTOR_PUSH(&roots, text_copy(""));
    VECTOR_EACH (root, &roots) {
        SCOPED_FREE char *folder = text_format("%s/lib/modules/%s", *root, release);
        char *found = find_module_under(folder, name);
        if (found)
            return found;
    }
    return NULL;
}

static void copy_symbols(Dwfl_Module *module, struct image_builder *builder)
{
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym raw;
        GElf_Addr address;
        GElf_Word section;
        const char *name = dwfl_module_getsym_info(module, i, &raw, &address, &section, NULL, NULL);
        unsigned type = name ? GELF_ST_TYPE(raw.st_info) : STT_NOTYPE;
        if ((type != STT_FUNC && type != STT_OBJECT) || section == SHN_UNDEF)
            continue;
        image_add_symbol(builder,
                         &(struct symbol){FILE_ADDRESS(address), name, (uint32_t)raw.st_size,
                                          type == STT_FUNC ? SYMBOL_FUNCTION : SYMBOL_DATA,
                                          .global = GELF_ST_BIND(raw.st_info) != STB_LOCAL});
    }
}

static void copy_debug_sections(Elf *elf, struct image_builder *builder)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (name && strncmp(name, ".debug_", strlen(".debug_")) == 0 && data && data->d_buf)
            image_add_section(builder, name, data->d_buf, data->d_size);
    }
}

static void end_session(Dwfl **session)
{
    dwfl_end(*session);
}

/* A module's file is not linked yet; libdwfl gives its sections addresses, and relocates. */
static struct sonde_error *link_module(const char *path, const char *name, const char *build_id,
                                       struct object **out)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    SCOPED(end_session) Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_offline(session, name, path, -1);
    if (!module || dwfl_report_end(session, NULL, NULL) != 0)
        return error_new("cannot read the module %s: %s", path, dwfl_errmsg(-1));
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    if (!dwarf)
        return error_hint(error_new("%s has no DWARF", path),
                          "Install the kernel's debug package, or give -m the unstripped file.");
    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(dwarf_getelf(dwarf), &id);
    SCOPED_FREE char *its = id_size > 0 ? hex_of(cursor_over(id, (size_t)id_size)) : NULL;
    TRY(check_build(path, its, build_id));

    struct image_builder builder = {0};
    copy_symbols(module, &builder);
    copy_debug_sections(dwarf_getelf(dwarf), &builder);
    SCOPED_FREE char *shown = text_format("[%s]", name);
    return image_finish(&builder, shown, out);
}

struct sonde_error *kernel_module_open(const struct kernel_choice *choice, const char *module,
                                       struct object **out)
{
    bool is_path = strchr(module, '/') || strstr(module, ".ko");
    SCOPED_FREE char *name = kernel_module_name(module);
    SCOPED_FREE char *release = release_of(choice);
    SCOPED_FREE char *path = is_path ? text_copy(module) : find_module(release, name);
    if (!path)
        return error_hint(error_new("there is no file of the module %s for %s", name, release),
                          "Install the kernel's debug package, or give -m the file's path.");
    SCOPED_FREE char *build_id = wanted_build_id(choice, name, is_path);
    return link_module(path, name, build_id, out);
}
