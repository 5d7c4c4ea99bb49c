#include "process/mapped_file.h"

#include "base/trust.h"
#include "process/proc.h"

#include <dirent.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/sysmacros.h>

/* Without a build id, this much of a file's start must be as in memory. */
#define COMPARED_WITHOUT_BUILD_ID (PAGE / 4)
#define MOST_FILES_SEARCHED 4096
#define LARGEST_REBUILT_OBJECT ((uint64_t)1 << 30)

static bool is_on_device(const struct stat *status, const struct process_mapping *mapping)
{
    return ((uint64_t)major(status->st_dev) << 32 | minor(status->st_dev)) == mapping->device;
}

/* Btrfs and overlays give `stat` another device than the mapping's, so a path must do instead. */
static int open_by_inode(const char *path, const struct process_mapping *mapping, bool by_name)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_ino != mapping->inode)
        return -1;
    SCOPED_FD int fd = open_regular_file(path, 0);
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_ino != mapping->inode ||
        !(by_name || is_on_device(&status, mapping)))
        return -1;
    return take_fd(&fd);
}

static char *path_in_root(pid_t tid, const char *path)
{
    return text_format("%s%s", PROC_PATH(tid, "root"), path);
}

int mapped_file_open(pid_t tid, const struct process_mapping *mapping)
{
    SCOPED_FREE char *in_root = path_in_root(tid, mapping->path);
    SCOPED_FREE char *by_range = text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
                                             mapping->range.start.value, mapping->range.end.value);
    const char *ways[] = {in_root, mapping->path, by_range};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        int fd = open_by_inode(ways[i], mapping, true);
        if (fd >= 0)
            return fd;
    }
    return open_by_inode(PROC_PATH(tid, "exe"), mapping, false);
}

/* lld maps the first page of a small file for the code too, so the header may lie further down. */
static const struct process_mapping *find_start(const struct process_maps *maps,
                                                const struct process_mapping *mapping)
{
    const struct process_mapping *start = NULL;
    for (size_t i = (size_t)(mapping - maps->mappings.items) + 1; i-- > 0;) {
        const struct process_mapping *at = &maps->mappings.items[i];
        bool is_start = at->inode == mapping->inode && at->device == mapping->device && !at->offset;
        if (start)
            return is_start && start->executable && !at->executable ? at : start;
        start = is_start ? at : NULL;
    }
    return start;
}

bool loaded_header_read(const struct memory *memory, const struct process_maps *maps,
                        const struct process_mapping *mapping, struct loaded_header *out)
{
    const struct process_mapping *start = find_start(maps, mapping);
    if (!start)
        return false;
    out->start = start->range.start;
    return memory_read(memory, out->start, out->bytes, sizeof out->bytes) &&
           memcmp(out->bytes, ELFMAG, SELFMAG) == 0 && out->bytes[EI_CLASS] == ELFCLASS64;
}

/* How far into the file its build id ends; 0 if the first page has none. */
static size_t end_of_build_id(const struct loaded_header *header)
{
    static const uint8_t type_and_owner[] = {NT_GNU_BUILD_ID, 0, 0, 0, 'G', 'N', 'U', 0};
    const uint8_t *found =
        memmem(header->bytes + sizeof(Elf64_Ehdr), sizeof header->bytes - sizeof(Elf64_Ehdr),
               type_and_owner, sizeof type_and_owner);
    if (!found)
        return 0;
    uint32_t size;
    memcpy(&size, found - sizeof size, sizeof size);
    size_t end = (size_t)(found - header->bytes) + sizeof type_and_owner + size;
    return end <= sizeof header->bytes ? end : 0;
}

struct search {
    const struct process_mapping *mapping;
    const struct loaded_header *header;
    size_t compared; /* how much of the header a file must share */
    uid_t user;      /* of the process */
};

static bool starts_alike(const struct search *search, int fd)
{
    uint8_t start[PAGE];
    return pread(fd, start, search->compared, 0) == (ssize_t)search->compared &&
           memcmp(start, search->header->bytes, search->compared) == 0;
}

static int open_if_mapped(const struct search *search, const char *path)
{
    SCOPED_FD int fd = open_by_inode(path, search->mapping, true);
    return fd >= 0 && starts_alike(search, fd) ? take_fd(&fd) : -1;
}

static int open_if_copy(const struct search *search, const char *path)
{
    SCOPED_FD int fd = open_regular_file(path, 0);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
                   (user_is_trusted(status.st_uid) || status.st_uid == search->user) &&
                   starts_alike(search, fd)
               ? take_fd(&fd)
               : -1;
}

static int search_folder(const struct search *search, const char *path,
                         int (*try_file)(const struct search *search, const char *path))
{
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    int fd = -1;
    const struct dirent *entry;
    for (size_t i = 0; fd < 0 && i < MOST_FILES_SEARCHED && (entry = readdir(folder)); i++) {
        SCOPED_FREE char *file = text_format("%s/%s", path, entry->d_name);
        fd = try_file(search, file);
    }
    closedir(folder);
    return fd;
}

static int open_if_same_inode(const struct search *search, const char *path)
{
    return open_by_inode(path, search->mapping, false);
}

int mapped_file_reopen(const struct process_mapping *mapping)
{
    return search_folder(&(struct search){.mapping = mapping}, "/proc/self/fd", open_if_same_inode);
}

/* A program that reloads a plugin commonly loads a copy of it, and deletes that. */
static int search_for_copy(const struct search *search, pid_t tid)
{
    SCOPED_FREE char *own = path_in_root(tid, search->mapping->path);
    SCOPED_FREE char *program = realpath(PROC_PATH(tid, "exe"), NULL);
    const char *folders[] = {dirname(own), PROC_PATH(tid, "cwd"), program ? dirname(program) : ""};
    int fd = -1;
    for (size_t i = 0; i < COUNT_OF(folders) && fd < 0; i++)
        fd = search_folder(search, folders[i], open_if_copy);
    return fd;
}

/* Through an overlay, an older kernel shows another inode in the mappings than `stat` does. */
static int open_by_path_alone(const struct search *search, pid_t tid)
{
    SCOPED_FREE char *in_root = path_in_root(tid, search->mapping->path);
    const char *ways[] = {in_root, search->mapping->path, PROC_PATH(tid, "exe")};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        SCOPED_FD int fd = open_regular_file(ways[i], 0);
        if (fd >= 0 && starts_alike(search, fd))
            return take_fd(&fd);
    }
    return -1;
}

int mapped_file_search(pid_t tid, const struct process_mapping *mapping,
                       const struct loaded_header *header)
{
    struct proc_status status;
    size_t with_build_id = end_of_build_id(header);
    struct search search = {mapping, header,
                            with_build_id ? with_build_id : COMPARED_WITHOUT_BUILD_ID,
                            proc_read_status(tid, &status) ? status.user : 0};
    int fd = mapping->deleted ? -1 : open_by_path_alone(&search, tid);
    if (fd < 0)
        fd = open_if_mapped(&search, PROC_PATH(tid, "exe"));
    if (fd < 0)
        fd = search_folder(&search, PROC_PATH(tid, "fd"), open_if_mapped);
    if (fd < 0)
        fd = search_folder(&search, "/proc/self/fd", open_if_mapped);
    return fd < 0 && with_build_id ? search_for_copy(&search, tid) : fd;
}

/* glibc turns the addresses of these tables into live ones, in place. */
static void undo_relocation(uint8_t *table, size_t size, uint64_t bias)
{
    static const int64_t tags[] = {DT_HASH, DT_GNU_HASH, DT_SYMTAB, DT_STRTAB,
                                   DT_RELA, DT_JMPREL,   DT_VERSYM};
    for (Elf64_Dyn entry; size >= sizeof entry; table += sizeof entry, size -= sizeof entry) {
        memcpy(&entry, table, sizeof entry);
        for (size_t i = 0; i < COUNT_OF(tags); i++)
            if (entry.d_tag == tags[i] && entry.d_un.d_ptr >= bias)
                entry.d_un.d_ptr -= bias;
        memcpy(table, &entry, sizeof entry);
    }
}

struct object *mapped_file_rebuild(const struct memory *memory, const struct loaded_header *header,
                                   const char *path)
{
    Elf64_Ehdr file;
    memcpy(&file, header->bytes, sizeof file);
    struct cursor table = cursor_over(header->bytes, sizeof header->bytes);
    cursor_take(&table, file.e_phoff);
    const uint8_t *entries = cursor_take(&table, file.e_phnum * sizeof(Elf64_Phdr));
    if (table.failed)
        return NULL;
    SCOPED_FREE Elf64_Phdr *segments = memory_copy(entries, file.e_phnum * sizeof *segments);
    const Elf64_Phdr *end = segments + file.e_phnum;

    uint64_t size = sizeof file, lowest = UINT64_MAX;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        if (MAX(segment->p_offset, segment->p_filesz) > LARGEST_REBUILT_OBJECT)
            return NULL;
        size = MAX(size, segment->p_offset + segment->p_filesz);
        lowest = segment->p_type == PT_LOAD ? MIN(lowest, segment->p_vaddr) : lowest;
    }
    uint64_t bias = header->start.value - align_down(lowest, PAGE);
    SCOPED_FREE uint8_t *image = memory_zeroed(size, 1);
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD &&
            !memory_read(memory, LIVE_ADDRESS(segment->p_vaddr + bias), image + segment->p_offset,
                         segment->p_filesz))
            return NULL;
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_DYNAMIC)
            undo_relocation(image + segment->p_offset, segment->p_filesz, bias);
    /* The section headers are not loaded. */
    file.e_shoff = file.e_shnum = file.e_shstrndx = 0;
    memcpy(image, &file, sizeof file);

    struct object *object = NULL;
    sonde_error_free(object_open_image(image, size, path, &object));
    return object;
}

/* A mapping starts at a page, which may hold the end of the segment before. */
uint64_t mapped_file_bias(const struct object *object, struct live_address start, uint64_t size,
                          uint64_t offset)
{
    uint64_t file_start = start.value - offset;
    size_t count = 0;
    const GElf_Phdr *segments = object ? object_segments(object, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const GElf_Phdr *segment = &segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_offset < offset + size && offset < segment->p_offset + segment->p_filesz)
            return file_start + segment->p_offset - segment->p_vaddr;
    }
    return file_start;
}
