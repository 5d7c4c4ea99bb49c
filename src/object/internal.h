/* The inside of an object, for the files of this folder. */
#ifndef OBJECT_INTERNAL_H
#define OBJECT_INTERNAL_H

#include "base/pool.h"
#include "base/vector.h"
#include "object/eh_frame.h"
#include "object/elf_file.h"
#include "object/object.h"

#include <stdatomic.h>

struct object {
    const char *path;
    const char *build_id;
    struct pool pool;
    struct elf_file file;
    GElf_Ehdr header;
    VECTOR(GElf_Phdr) segments;
    _Atomic uint64_t *copied_tails; /* for each segment, how many of its last bytes are at hand */

    struct elf_file debug_file;
    const char *debug_path;
    const char *refusal; /* of some debug file */
    const char *damage;
    struct elf_file embedded_file; /* from .gnu_debugdata */
    Dwarf *dwarf;
    struct debug_info *debug_info; /* made by object/dwarf, which says how it is freed */
    void (*free_debug_info)(struct debug_info *info);
    struct elf_file shared_file; /* dwz's */
    Dwarf *shared_dwarf;
    const struct go_module *go_module;
    struct go_found_types *go_types; /* the answers of go_find_types so far */
    struct elf_file translated_file; /* DWARF that was made from Go's table of functions */

    VECTOR(struct symbol) symbols;
    uint32_t *name_slots; /* a hash table of symbol indexes plus one */
    size_t name_slot_count;
    unsigned name_searches;
    size_t latest_function; /* that was looked up by address */
    VECTOR(struct function) functions;
    struct eh_frame eh_frame;
    struct eh_frame debug_frame;

    struct {
        bool debug_file, download, dwarf, symbols, functions, eh_frame, debug_frame, go_module;
    } loaded;
};

/* In hex, or NULL. */
const char *build_id_text(const void *bytes, ssize_t size, struct pool *pool);
const char *elf_build_id(Elf *elf, struct pool *pool);

/* Whether a debug file's owner is trusted or is the object's own. If not, it notes the refusal. */
bool object_trusts(struct object *object, const char *path, uid_t owner);
/* Takes `fd`. The same, and the file must have `build_id`, unless that is NULL. */
bool object_open_companion(struct object *object, int fd, const char *path, const char *build_id,
                           struct elf_file *out);
/* The folder from which the relative names in the object's DWARF start, or NULL. */
char *object_dwarf_folder(struct object *object);
/* The build id of the file that dwz has moved part of the DWARF to, or NULL. */
const char *object_shared_part(struct object *object, const char **name);
/* Once `shared_file` is open. */
void object_join_shared_part(struct object *object);

/* Appends a symbol for each function in Go's own table, if the object has one. */
void object_add_go_symbols(struct object *object);

bool object_names_interpreter(const struct object *object);

/* One of the tables that the loader reads, found without section headers. Zero if absent. */
uint64_t object_dynamic_value(const struct object *object, int64_t tag);

#endif
