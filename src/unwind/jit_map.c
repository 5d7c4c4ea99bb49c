#include "unwind/jit_map.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/trust.h"
#include "languages/machine.h"
#include "stream/languages.h"
#include "stream/names.h"
#include "unwind/jit_entries.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define READ_SIZE 65536

struct jit_file {
    char *path; /* as the process sees it; NULL if there is none */
    int fd;
    off_t offset;
    bool is_refused;
    uint64_t read_at;
    struct buffer unread;
    struct jit_entries entries;
};

struct jit_map {
    struct catalog *catalog;
    pid_t pid;
    uid_t owner;
    bool shares_files; /* its /tmp is ours, and so can be reached after its death */
    struct jit_file map;
    struct jit_file dump;
};

/* The last number on a line of /proc/PID/status. */
static long status_number(const char *status, const char *key, long otherwise)
{
    const char *line = strstr(status, key);
    if (!line)
        return otherwise;
    const char *last = strchrnul(line + 1, '\n');
    while (last > line && last[-1] != '\t')
        last--;
    return strtol(last, NULL, 10);
}

static bool has_our_tmp(pid_t pid)
{
    SCOPED_FREE char *path = text_format("/proc/%d/root/tmp", pid);
    struct stat theirs;
    struct stat ours;
    return stat(path, &theirs) != 0 || (stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev &&
                                        ours.st_ino == theirs.st_ino);
}

struct jit_map *jit_map_new(struct catalog *catalog, pid_t pid)
{
    SCOPED_FREE char *path = text_format("/proc/%d/status", pid);
    SCOPED_BUFFER status = {0};
    buffer_read_file(&status, path);
    const char *text = buffer_string(&status);

    struct jit_map *map = NEW(struct jit_map);
    map->catalog = catalog;
    map->pid = pid;
    map->owner = (uid_t)status_number(text, "\nUid:", geteuid());
    map->shares_files = has_our_tmp(pid);
    map->map.path = text_format("/tmp/perf-%ld.map", status_number(text, "\nNSpid:", pid));
    map->map.fd = map->dump.fd = -1;
    return map;
}

static struct jit_file twin_of(const struct jit_file *file)
{
    return (struct jit_file){file->path ? text_copy(file->path) : NULL,
                             .fd = file->fd < 0 ? -1 : fcntl(file->fd, F_DUPFD_CLOEXEC, 0)};
}

struct jit_map *jit_map_twin(const struct jit_map *map)
{
    struct jit_map *twin = memory_copy(map, sizeof *map);
    twin->map = twin_of(&map->map);
    twin->dump = twin_of(&map->dump);
    return twin;
}

static void free_file(struct jit_file *file)
{
    cleanup_fd(&file->fd);
    free(file->path);
    buffer_free(&file->unread);
    jit_entries_free(&file->entries);
}

void jit_map_free(struct jit_map *map)
{
    if (!map)
        return;
    free_file(&map->map);
    free_file(&map->dump);
    free(map);
}

/* Anyone can write to /tmp, so another user's file could put false names in a profile. */
static void open_file(const struct jit_map *map, struct jit_file *file)
{
    SCOPED_FREE char *through_root = text_format("/proc/%d/root%s", map->pid, file->path);
    SCOPED_FD int fd = open_regular_file(map->shares_files ? file->path : through_root, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    file->is_refused = status.st_uid != map->owner && status.st_uid != 0;
    if (file->is_refused)
        catalog_warn(map->catalog, "%s is not used: it belongs to user %u, and its process to %u",
                     file->path, status.st_uid, map->owner);
    else
        file->fd = take_fd(&fd);
}

bool jit_map_is_dump(const char *path)
{
    return fnmatch("jit-[0-9]*.dump", path_file_name(path), 0) == 0;
}

void jit_map_use_dump(struct jit_map *map, const char *path)
{
    if (map->dump.path)
        return;
    map->dump.path = text_copy(path);
    open_file(map, &map->dump);
}

/* Takes in what has been added to the file, unless it has been read since the time. */
static void catch_up(struct jit_map *map, struct jit_file *file, uint64_t time)
{
    if (!file->path || file->is_refused || time < file->read_at)
        return;
    file->read_at = clock_now();
    if (file->fd < 0)
        open_file(map, file);
    bool is_dump = file == &map->dump;
    struct buffer *unread = &file->unread;
    for (ssize_t size; file->fd >= 0 && !file->is_refused &&
                       (size = pread(file->fd, buffer_reserve(unread, READ_SIZE), READ_SIZE,
                                     file->offset)) > 0;) {
        file->offset += size;
        struct cursor bytes = cursor_over(unread->data, unread->size + (size_t)size);
        file->is_refused =
            !(is_dump ? jit_entries_add_dump : jit_entries_add_map)(&file->entries, &bytes);
        unread->size = cursor_left(&bytes);
        memmove(unread->data, bytes.at, unread->size);
        if (file->is_refused)
            catalog_warn(map->catalog, "%s is not read beyond %s", file->path,
                         is_dump ? "a damaged record" : "a line that is too long");
    }
}

static uint32_t frame_in(struct jit_map *map, struct jit_file *file, uint64_t address,
                         uint64_t time)
{
    catch_up(map, file, time);
    const struct jit_entry *entry = jit_entries_find(&file->entries, address, time);
    if (!entry)
        return 0;
    struct catalog *catalog = map->catalog;
    const struct jit_line *line = jit_entry_line(entry, address);
    struct jit_function function;
    if (!language_read_jit_name(catalog, entry->name, &function))
        return catalog_intern_frame(
            catalog, &(struct frame){FILE_ADDRESS(entry->start), entry->name,
                                     line ? line->file : NULL, line ? line->line : 0,
                                     .object = catalog_intern_object(catalog, file->path, NULL)});
    return catalog_language_frame(catalog, function.language, function.symbol, function.file,
                                  function.line);
}

uint32_t jit_map_frame(struct jit_map *map, struct live_address address, uint64_t time)
{
    uint32_t frame = frame_in(map, &map->dump, address.value, time);
    return frame ? frame : frame_in(map, &map->map, address.value, time);
}

bool jit_map_lags(const struct jit_map *map, uint64_t time)
{
    return map->dump.fd >= 0 && !map->dump.is_refused && map->dump.entries.latest_time < time;
}

bool jit_map_exists(const struct jit_map *map)
{
    return map->map.fd >= 0 || map->dump.fd >= 0;
}
