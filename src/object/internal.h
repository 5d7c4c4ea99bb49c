/* The inside of an object, for the files of this folder. */
#ifndef OBJECT_INTERNAL_H
#define OBJECT_INTERNAL_H

#include "base/pool.h"
#include "base/vector.h"
#include "object/eh_frame.h"
#include "object/object.h"

struct elf_file {
    Elf *elf;
    bool is_mapped; /* rather than copied */
    int fd; /* stays open if there is DWARF: libdw finds split and shared files through it */
    uid_t owner;
};

struct object {
    const char *path;
    const char *build_id;
    struct pool pool;
    struct elf_file file;
    const uint8_t *image;
    size_t image_size;
    GElf_Ehdr header;
    VECTOR(GElf_Phdr) segments;

    struct elf_file debug_file;
    const char *debug_path;
    const char *refusal; /* of some debug file */
    Dwarf *dwarf;
    struct debug_info *debug_info;
    Dwarf_CFI *frame_tables;
    struct elf_file shared_file; /* dwz's */
    Dwarf *shared_dwarf;

    VECTOR(struct symbol) symbols;
    const Elf_Data *names; /* of the full symbol table, or NULL */
    uint32_t *name_slots;  /* a hash table of symbol indexes plus one */
    size_t name_slot_count;
    unsigned name_searches;
    size_t latest_function; /* that was looked up by address */
    VECTOR(struct function) functions;
    struct eh_frame eh_frame;
    struct eh_frame debug_frame;

    struct {
        bool debug_file, download, dwarf, symbols, functions, eh_frame, debug_frame;
    } loaded;
};

/* Takes `fd`. False, with the descriptor closed, if it is not an ELF file. */
bool elf_file_open(struct elf_file *file, int fd);
void elf_file_close(struct elf_file *file);

/* In hex, or NULL. */
const char *build_id_text(const void *bytes, ssize_t size, struct pool *pool);
const char *elf_build_id(Elf *elf, struct pool *pool);

bool elf_has_dwarf(Elf *elf);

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

/* NULL if there is none of that name. */
Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *out);

/* One of the tables that the loader reads, found without section headers. Zero if absent. */
uint64_t object_dynamic_value(const struct object *object, int64_t tag);

#endif
