/*
 * A private copy of an ELF file. Files are never mapped: a mapping shows whatever is written to the
 * file later, and kills its reader if the file is cut short.
 *
 * A file that is small, and likely to be rewritten, is copied whole when it is opened. Of any
 * other, each part is copied when it is first needed, and only while the file is still as it was.
 */
#ifndef OBJECT_ELF_FILE_H
#define OBJECT_ELF_FILE_H

#include "base/cursor.h"
#include "base/vector.h"

#include <gelf.h>
#include <sys/stat.h>

struct partial_copy;

struct elf_file {
    Elf *elf;
    int fd;               /* stays open for later parts, and for libdw to find split DWARF by */
    struct stat status;   /* when it was opened */
    bool is_fresh;        /* so recently written that another write might not change its times */
    bool is_from_package; /* so it is unlikely to be rewritten */
    uint8_t *image;       /* read it through elf_file_bytes */
    size_t size;
    struct partial_copy *partial; /* NULL if the image is whole */
    VECTOR(void *) allocations;   /* the image of a file in memory, and expanded sections */
};

#define NO_ELF_FILE ((struct elf_file){.fd = -1})

/* Takes `fd`. False, with the descriptor closed, if it is not an ELF file. */
bool elf_file_open(struct elf_file *file, int fd, const char *path);
/* Takes `image`, which is from malloc. False, with the image freed, if it is not an ELF file. */
bool elf_file_adopt(struct elf_file *file, void *image, size_t size);
void elf_file_close(struct elf_file *file);

/* Whether two statuses are of one file, with no write between them that shows in its times. */
bool is_same_file_version(const struct stat *a, const struct stat *b);

/* Up to `size` bytes, fewer at the file's end; empty if they can no longer be had. For any thread.
 */
struct cursor elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size);
/* Frees a part of the copy to which no pointer is left. */
void elf_file_forget(const struct elf_file *file, struct cursor part);

/* Whether what libelf has just read by itself, as it does for libdw, came from the same version. */
bool elf_file_is_unchanged(const struct elf_file *file);
/* Whether some part was needed after the file had changed, or could not be read. */
bool elf_file_lacks_parts(const struct elf_file *file);

/* A section's contents, expanded if they are compressed; empty if they cannot be had. */
struct cursor elf_file_section(struct elf_file *file, const char *name);
/* Expands the debug sections that are compressed with zstd, which libdw cannot before 0.189. */
void elf_file_expand_dwarf(struct elf_file *file);
/* Opens the file of symbols that `file` has in .gnu_debugdata, as Fedora's programs do. */
bool elf_file_open_embedded(struct elf_file *file, struct elf_file *out);

/* NULL if there is none of that name. */
Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *out);
bool elf_has_dwarf(Elf *elf);

#endif
