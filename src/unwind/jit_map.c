#include "unwind/jit_map.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/trust.h"

#include <fcntl.h>
#include <sys/stat.h>

#define READ_SIZE 65536
#define LONGEST_LINE (1 << 20)
#define MAX_UNSORTED 512
/* How far back from an address to look for a newer entry that also covers it. */
#define MAX_OVERLAPS 32
#define RETRY_NS (10 * NS_PER_MS)

struct jit_entry {
    uint64_t start;
    uint64_t size;
    uint64_t serial; /* code is moved and replaced, and the latest entry holds */
    const char *name;
};

struct jit_map {
    struct catalog *catalog;
    pid_t pid;
    uid_t owner;
    bool shares_files; /* its /tmp is ours, and so can be reached after its death */
    char *path;        /* as the process sees it */
    int fd;
    uint64_t retry_time;
    struct buffer unread;
    VECTOR(struct jit_entry) entries;
    size_t sorted;
    struct pool names;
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
    map->path = text_format("/tmp/perf-%ld.map", status_number(text, "\nNSpid:", pid));
    map->fd = -1;
    return map;
}

void jit_map_free(struct jit_map *map)
{
    if (!map)
        return;
    cleanup_fd(&map->fd);
    free(map->path);
    buffer_free(&map->unread);
    VECTOR_FREE(&map->entries);
    pool_free(&map->names);
    free(map);
}

/* Anyone can write to /tmp, so another user's file could put false names in a profile. */
static void open_file(struct jit_map *map)
{
    uint64_t now = clock_now();
    if (now < map->retry_time)
        return;
    map->retry_time = now + RETRY_NS;
    SCOPED_FREE char *through_root = text_format("/proc/%d/root%s", map->pid, map->path);
    SCOPED_FD int fd = open_regular_file(map->shares_files ? map->path : through_root, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    if (status.st_uid == map->owner || status.st_uid == 0)
        map->fd = take_fd(&fd);
    else
        catalog_warn(map->catalog, "%s is not used: it belongs to user %u, and its process to %u",
                     map->path, status.st_uid, map->owner);
}

/* START SIZE NAME, with the numbers in hex. */
static void add_line(struct jit_map *map, char *line)
{
    struct jit_entry entry = {.serial = map->entries.count};
    entry.start = strtoull(line, &line, 16);
    entry.size = strtoull(line, &line, 16);
    line += strspn(line, " \t");
    if (!entry.size || !*line)
        return;
    entry.name = pool_text(&map->names, line, strlen(line));
    VECTOR_PUSH(&map->entries, entry);
}

static void read_new_lines(struct jit_map *map)
{
    struct buffer *unread = &map->unread;
    for (ssize_t size; unread->size <= LONGEST_LINE &&
                       (size = read(map->fd, buffer_reserve(unread, READ_SIZE), READ_SIZE)) > 0;) {
        char *line = (char *)unread->data;
        char *end = line + unread->size + size;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));) {
            *newline = 0;
            add_line(map, line);
            line = newline + 1;
        }
        unread->size = (size_t)(end - line);
        memmove(unread->data, line, unread->size);
        if (unread->size > LONGEST_LINE)
            catalog_warn(map->catalog, "%s is not read beyond a line that is too long", map->path);
    }
    if (map->entries.count - map->sorted > MAX_UNSORTED) {
        sort_by_key(map->entries.items, map->entries.count, sizeof(struct jit_entry));
        map->sorted = map->entries.count;
    }
}

static const struct jit_entry *latest_among(const struct jit_map *map, size_t from, size_t to,
                                            uint64_t address)
{
    const struct jit_entry *best = NULL;
    for (size_t i = from; i < to; i++) {
        const struct jit_entry *entry = &map->entries.items[i];
        if (address - entry->start < entry->size && (!best || entry->serial > best->serial))
            best = entry;
    }
    return best;
}

bool jit_map_find(struct jit_map *map, struct live_address address, struct function_place *out)
{
    if (map->fd < 0)
        open_file(map);
    if (map->fd < 0)
        return false;
    read_new_lines(map);

    const struct jit_entry *entry =
        latest_among(map, map->sorted, map->entries.count, address.value);
    if (!entry) {
        size_t before =
            count_keys_up_to(map->entries.items, map->sorted, sizeof *entry, address.value);
        entry = latest_among(map, before - MIN(before, MAX_OVERLAPS), before, address.value);
    }
    if (!entry)
        return false;
    *out = (struct function_place){
        .address = FILE_ADDRESS(entry->start),
        .symbol = catalog_string(map->catalog, entry->name),
        .object = catalog_intern_object(map->catalog, map->path, NULL),
    };
    return true;
}
