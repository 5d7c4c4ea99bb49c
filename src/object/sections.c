/* The sections of an ELF file by name, and the ways in which they are compressed. */
#include "base/buffer.h"
#include "object/elf_file.h"

#include <lzma.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which older headers lack. */
#define COMPRESSED_WITH_ZSTD 2
/* These keep a small, damaged file from taking all memory. */
#define MOST_EXPANSION 4096
#define LARGEST_EMBEDDED_FILE ((size_t)1 << 30)

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, header)
                           ? elf_strptr(elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *out)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (strcmp(section_name(elf, section, out), name) == 0)
            return section;
    return NULL;
}

bool elf_has_dwarf(Elf *elf)
{
    GElf_Shdr header;
    return elf_find_section(elf, ".debug_info", &header) ||
           elf_find_section(elf, ".zdebug_info", &header);
}

/* Afterwards libelf, and so libdw, see the section as one that never was compressed. */
static void expand_zstd(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr compression;
    if (!(header->sh_flags & SHF_COMPRESSED) || !gelf_getchdr(section, &compression) ||
        compression.ch_type != COMPRESSED_WITH_ZSTD ||
        compression.ch_size / MOST_EXPANSION > header->sh_size)
        return;
    Elf_Data *views[] = {elf_rawdata(section, NULL), elf_getdata(section, NULL)};
    if (!views[0] || !views[1])
        return;
    struct cursor stored = cursor_over(views[0]->d_buf, views[0]->d_size);
    cursor_take(&stored, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
    size_t size = compression.ch_size;
    SCOPED_FREE void *contents = memory_resize(NULL, size, 1);
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    header->sh_size = size;
    if (ZSTD_decompress(contents, size, stored.at, cursor_left(&stored)) != size ||
        !gelf_update_shdr(section, header))
        return;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        views[i]->d_buf = contents;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
    VECTOR_PUSH(&file->allocations, TAKE(contents));
}

void elf_file_expand_dwarf(struct elf_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (strncmp(section_name(file->elf, section, &header), ".debug_", strlen(".debug_")) == 0)
            expand_zstd(file, section, &header);
}

struct cursor elf_file_section(struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_find_section(file->elf, name, &header);
    if (!section)
        return cursor_over(NULL, 0);
    expand_zstd(file, section, &header);
    /* This fails, harmlessly, if libdw has expanded the section already. */
    if (strncmp(name, ".zdebug_", strlen(".zdebug_")) == 0)
        elf_compress_gnu(section, 0, 0);
    if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED) &&
        elf_compress(section, 0, 0) < 0)
        return cursor_over(NULL, 0);
    const Elf_Data *data = elf_getdata(section, NULL);
    return elf_file_is_unchanged(file) && data && data->d_buf
               ? cursor_over(data->d_buf, data->d_size)
               : cursor_over(NULL, 0);
}

static bool expand_xz(struct cursor stored, struct buffer *out)
{
    SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret state = lzma_stream_decoder(&stream, LARGEST_EMBEDDED_FILE, 0);
    stream.next_in = stored.at;
    stream.avail_in = cursor_left(&stored);
    while (state == LZMA_OK && out->size < LARGEST_EMBEDDED_FILE) {
        stream.avail_out = cursor_left(&stored) + out->size;
        stream.next_out = buffer_reserve(out, stream.avail_out);
        state = lzma_code(&stream, LZMA_FINISH);
        out->size = stream.total_out;
    }
    return state == LZMA_STREAM_END;
}

bool elf_file_open_embedded(struct elf_file *file, struct elf_file *out)
{
    struct cursor stored = elf_file_section(file, ".gnu_debugdata");
    SCOPED_BUFFER image = {0};
    return cursor_left(&stored) && expand_xz(stored, &image) &&
           elf_file_adopt(out, TAKE(image.data), image.size);
}
