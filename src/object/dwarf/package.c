/*
 * Split units in a .dwp file, which libdw reads only from version 0.191. Each unit that is wanted
 * becomes a .dwo file in memory, with a skeleton that names it, and libdw joins those as usual.
 */
#include "base/trust.h"
#include "object/dwarf/internal.h"
#include "object/internal.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    COLUMN_INFO = 1,
    COLUMN_COUNT = 9,
    MAX_SECTIONS = 12,
};

struct section {
    const char *name;
    struct cursor bytes;
};

struct image {
    struct section sections[MAX_SECTIONS];
    size_t count;
};

struct joined_unit {
    Dwarf *dwarf;
    Elf *elf;
    void *bytes;
};

struct package {
    struct elf_file file;
    VECTOR(struct joined_unit) units;
};

/* libdw has already read and expanded it. */
static struct cursor main_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_find_section(elf, name, &header), NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static void add_section(struct image *image, const char *name, struct cursor bytes)
{
    if (cursor_left(&bytes) && image->count < MAX_SECTIONS)
        image->sections[image->count++] = (struct section){name, bytes};
}

static void write_image(const struct image *image, const GElf_Ehdr *model, struct buffer *out)
{
    Elf64_Ehdr header = {.e_type = ET_DYN,
                         .e_machine = model->e_machine,
                         .e_version = EV_CURRENT,
                         .e_ehsize = sizeof header,
                         .e_shoff = sizeof header,
                         .e_shentsize = sizeof(Elf64_Shdr),
                         .e_shnum = (Elf64_Half)(image->count + 2),
                         .e_shstrndx = 1};
    memcpy(header.e_ident, model->e_ident, EI_NIDENT);
    Elf64_Shdr table[MAX_SECTIONS + 2] = {0};
    SCOPED_BUFFER names = {0};
    buffer_byte(&names, 0);
    uint64_t offset = sizeof header + sizeof table;
    for (size_t i = 0; i < image->count; i++) {
        const struct section *section = &image->sections[i];
        table[i + 2] = (Elf64_Shdr){.sh_name = (Elf64_Word)names.size,
                                    .sh_type = SHT_PROGBITS,
                                    .sh_offset = offset,
                                    .sh_size = cursor_left(&section->bytes)};
        buffer_append(&names, section->name, strlen(section->name) + 1);
        offset += table[i + 2].sh_size;
    }
    table[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = offset, .sh_size = names.size};
    buffer_append(out, &header, sizeof header);
    buffer_append(out, table, sizeof table);
    for (size_t i = 0; i < image->count; i++)
        buffer_append(out, image->sections[i].bytes.at, table[i + 2].sh_size);
    buffer_append(out, names.data, names.size);
}

static const char *column_section(uint32_t version, uint32_t column)
{
    static const char *const names[COLUMN_COUNT] = {
        [COLUMN_INFO] = ".debug_info.dwo", [3] = ".debug_abbrev.dwo",
        [4] = ".debug_line.dwo",           [5] = ".debug_loclists.dwo",
        [6] = ".debug_str_offsets.dwo",    [8] = ".debug_rnglists.dwo",
    };
    if (version < 5 && column >= 5 && column != 6)
        return column == 5 ? ".debug_loc.dwo" : NULL;
    return column < COLUMN_COUNT ? names[column] : NULL;
}

/* Adds the slices that the package's index lists for a unit. */
static bool slice_unit(struct elf_file *file, uint64_t id, struct image *image)
{
    struct cursor index = elf_file_section(file, ".debug_cu_index");
    uint32_t version = cursor_u32(&index);
    uint64_t columns = cursor_u32(&index);
    uint64_t units = cursor_u32(&index);
    uint64_t slots = cursor_u32(&index);
    struct cursor ids = cursor_part(&index, slots * 8);
    struct cursor rows = cursor_part(&index, slots * 4);
    uint64_t row = 0;
    while (!row && cursor_left(&ids)) {
        uint32_t candidate = cursor_u32(&rows);
        row = cursor_u64(&ids) == id ? candidate : 0;
    }
    if (!row || row > units || columns >= COLUMN_COUNT)
        return false;
    struct cursor kinds = cursor_part(&index, columns * 4);
    struct cursor offsets = cursor_part(&index, units * columns * 4);
    cursor_take(&offsets, (row - 1) * columns * 4);
    cursor_take(&index, (row - 1) * columns * 4);
    for (uint64_t i = 0; i < columns; i++) {
        const char *name = column_section(version, cursor_u32(&kinds));
        struct cursor whole = name ? elf_file_section(file, name) : cursor_over(NULL, 0);
        cursor_take(&whole, cursor_u32(&offsets));
        add_section(image, name, cursor_part(&whole, cursor_u32(&index)));
    }
    add_section(image, ".debug_str.dwo", elf_file_section(file, ".debug_str.dwo"));
    return !index.failed;
}

static void add_attribute(struct buffer *abbreviation, struct buffer *unit, unsigned name,
                          unsigned form, uint64_t value)
{
    buffer_varint(abbreviation, name);
    buffer_varint(abbreviation, form);
    buffer_append(unit, &value, form == DW_FORM_sec_offset ? 4 : 8);
}

/* One entry with what a split unit takes from its skeleton. */
static void write_skeleton(Dwarf_Die *real, uint64_t id, const char *path,
                           struct buffer *abbreviation, struct buffer *unit)
{
    Dwarf_Half version;
    Dwarf_Addr base = 0;
    dwarf_cu_info(real->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    dwarf_lowpc(real, &base);
    bool is_standard = version >= 5;
    const uint8_t standard_header[] = {0, 0, 0, 0, 5, 0, DW_UT_skeleton, 8, 0, 0, 0, 0};
    const uint8_t older_header[] = {0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8};
    buffer_append(unit, is_standard ? standard_header : older_header,
                  is_standard ? sizeof standard_header : sizeof older_header);
    buffer_append(unit, &id, is_standard ? sizeof id : 0);

    buffer_varint(unit, 1);
    buffer_varint(abbreviation, 1);
    buffer_varint(abbreviation, is_standard ? DW_TAG_skeleton_unit : DW_TAG_compile_unit);
    buffer_byte(abbreviation, DW_CHILDREN_no);
    unsigned addresses = is_standard ? DW_AT_addr_base : DW_AT_GNU_addr_base;
    add_attribute(abbreviation, unit, DW_AT_low_pc, DW_FORM_addr, base);
    add_attribute(abbreviation, unit, addresses, DW_FORM_sec_offset,
                  die_number(real, addresses, 0));
    if (!is_standard) {
        add_attribute(abbreviation, unit, DW_AT_GNU_dwo_id, DW_FORM_data8, id);
        add_attribute(abbreviation, unit, DW_AT_GNU_ranges_base, DW_FORM_sec_offset,
                      die_number(real, DW_AT_GNU_ranges_base, 0));
    }
    buffer_varint(abbreviation, is_standard ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
    buffer_varint(abbreviation, DW_FORM_string);
    buffer_append(unit, path, strlen(path) + 1);
    buffer_append(abbreviation, "\0\0", 3);
    uint32_t length = (uint32_t)(unit->size - sizeof length);
    memcpy(unit->data, &length, sizeof length);
}

static bool join(struct debug_info *info, Dwarf_Die *real, uint64_t id, int split_fd,
                 Dwarf_Die *out)
{
    SCOPED_FREE char *path = text_format("/proc/self/fd/%d", split_fd);
    SCOPED_BUFFER abbreviation = {0};
    SCOPED_BUFFER unit = {0};
    write_skeleton(real, id, path, &abbreviation, &unit);
    struct image image = {0};
    Elf *main_file = dwarf_getelf(info->dwarf);
    add_section(&image, ".debug_info", cursor_over(unit.data, unit.size));
    add_section(&image, ".debug_abbrev", cursor_over(abbreviation.data, abbreviation.size));
    add_section(&image, ".debug_addr", main_section(main_file, ".debug_addr"));
    add_section(&image, ".debug_ranges", main_section(main_file, ".debug_ranges"));
    struct buffer bytes = {0};
    write_image(&image, object_header(info->object), &bytes);

    struct joined_unit joined = {.bytes = bytes.data};
    joined.elf = elf_memory(joined.bytes, bytes.size);
    joined.dwarf = dwarf_begin_elf(joined.elf, DWARF_C_READ, NULL);
    VECTOR_PUSH(&info->package->units, joined);
    Dwarf_CU *cu;
    return dwarf_get_units(joined.dwarf, NULL, &cu, NULL, NULL, NULL, out) == 0 && out->cu;
}

static void open_package(struct debug_info *info)
{
    const char *owners[] = {object_path(info->object), object_debug_path(info->object)};
    for (size_t i = 0; i < COUNT_OF(owners) && owners[i] && !info->package; i++) {
        SCOPED_FREE char *path = text_format("%s.dwp", owners[i]);
        struct elf_file file;
        int fd = open_regular_file(path, 0);
        if (object_open_companion(info->object, fd, path, NULL, &file)) {
            info->package = NEW(struct package);
            info->package->file = file;
        }
    }
}

bool package_find_unit(struct debug_info *info, Dwarf_Die *skeleton, Dwarf_Die *out)
{
    if (!info->loaded.package)
        open_package(info);
    info->loaded.package = true;
    uint64_t id;
    struct image image = {0};
    if (!info->package || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) ||
        !slice_unit(&info->package->file, id, &image))
        return false;
    SCOPED_BUFFER bytes = {0};
    write_image(&image, object_header(info->object), &bytes);
    SCOPED_FD int fd = memfd_create("unit.dwo", MFD_CLOEXEC);
    return fd >= 0 && write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size &&
           join(info, skeleton, id, fd, out);
}

void package_free(struct package *package)
{
    if (!package)
        return;
    VECTOR_EACH (unit, &package->units) {
        dwarf_end(unit->dwarf);
        elf_end(unit->elf);
        free(unit->bytes);
    }
    VECTOR_FREE(&package->units);
    elf_file_close(&package->file);
    free(package);
}
