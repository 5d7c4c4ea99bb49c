#include "process/maps.h"

#include "base/page.h"
#include "process/proc.h"

/* Below this, a null pointer with a large offset should still fault. */
#define LOWEST_ADDRESS 0x100000ULL
#define HIGHEST_ADDRESS 0x7ffffffff000ULL
#define ROOM_FOR_STACK (128ULL << 20)

static struct process_mapping parse_line(char *at)
{
    static const char deleted[] = " (deleted)";
    struct process_mapping mapping = {0};
    mapping.range.start.value = strtoull(at, &at, 16);
    mapping.range.end.value = strtoull(at + 1, &at, 16);
    mapping.writable = at[2] == 'w';
    mapping.executable = at[3] == 'x';
    mapping.shared = at[4] == 's';
    mapping.offset = strtoull(at + 5, &at, 16);
    mapping.device = strtoull(at, &at, 16) << 32;
    mapping.device |= strtoull(at + 1, &at, 16);
    mapping.inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    mapping.path = at;
    size_t length = strlen(at);
    if (length >= sizeof deleted && strcmp(at + length - strlen(deleted), deleted) == 0) {
        at[length - strlen(deleted)] = 0;
        mapping.deleted = true;
    }
    return mapping;
}

bool process_maps_read(struct process_maps *maps, pid_t tid)
{
    maps->mappings.count = maps->text.size = 0;
    if (!buffer_read_file(&maps->text, PROC_PATH(tid, "maps")))
        return false;
    char *rest = buffer_string(&maps->text);
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        VECTOR_PUSH(&maps->mappings, parse_line(line));
    return maps->mappings.count;
}

pid_t process_maps_read_living(struct process_maps *maps, pid_t pid)
{
    if (process_maps_read(maps, pid))
        return pid;
    SCOPED_FREE pid_list threads = {0};
    proc_list_threads(pid, &threads);
    VECTOR_EACH (tid, &threads)
        if (*tid != pid && process_maps_read(maps, *tid))
            return *tid;
    return 0;
}

void process_maps_add(struct process_maps *maps, struct memory_range range)
{
    VECTOR_PUSH(&maps->mappings, (struct process_mapping){0});
    struct process_mapping *at = VECTOR_LAST(&maps->mappings);
    for (; at > maps->mappings.items && at[-1].range.start.value > range.start.value; at--)
        *at = at[-1];
    *at = (struct process_mapping){.range = range, .path = ""};
}

void process_maps_free(struct process_maps *maps)
{
    VECTOR_FREE(&maps->mappings);
    buffer_free(&maps->text);
}

const struct process_mapping *process_maps_find(const struct process_maps *maps,
                                                struct live_address address)
{
    VECTOR_EACH (mapping, &maps->mappings)
        if (range_holds(mapping->range, address))
            return mapping;
    return NULL;
}

bool process_maps_find_room(const struct process_maps *maps, struct memory_range near,
                            uint64_t size, uint64_t reach, struct live_address *out)
{
    uint64_t lowest =
        MAX(align_up(near.end.value - MIN(near.end.value, reach), PAGE), LOWEST_ADDRESS);
    uint64_t highest = MIN(align_down(near.start.value + reach, PAGE), HIGHEST_ADDRESS);
    /* The nearest place below; else the furthest above, as the heap grows up from an executable. */
    uint64_t below = 0;
    uint64_t above = 0;
    uint64_t start = lowest;
    for (size_t i = 0; i <= maps->mappings.count && start < highest; i++) {
        const struct process_mapping *next =
            i < maps->mappings.count ? &maps->mappings.items[i] : NULL;
        uint64_t end = next ? next->range.start.value : highest;
        if (next && strcmp(next->path, "[stack]") == 0)
            end -= MIN(end, ROOM_FOR_STACK);
        end = MIN(end, highest);
        if (end > start && end - start >= size)
            *(end <= near.start.value ? &below : &above) = end - size;
        if (next)
            start = MAX(start, next->range.end.value);
    }
    out->value = below ? below : above;
    return out->value;
}

uint64_t process_break(pid_t tid)
{
    enum {
        FIELD_OF_NAME = 2,
        FIELD_OF_FIRST_BREAK = 47
    };
    SCOPED_PROCESS_MAPS maps = {0};
    if (!process_maps_read(&maps, tid))
        return 0;
    for (size_t i = maps.mappings.count; i--;)
        if (strcmp(maps.mappings.items[i].path, "[heap]") == 0)
            return maps.mappings.items[i].range.end.value;
    SCOPED_BUFFER text = {0};
    buffer_read_file(&text, PROC_PATH(tid, "stat"));
    const char *at = strrchr(buffer_string(&text), ')');
    for (unsigned field = FIELD_OF_NAME; at && field < FIELD_OF_FIRST_BREAK; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}
