#include "process/chunk_cache.h"

#include "base/map.h"
#include "process/seccomp.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define CHUNK_SIZE 1024
#define MOST_CHUNKS 1024 /* which is also the most that one system call takes */
#define SLOTS (2 * MOST_CHUNKS)

struct chunk_cache {
    pid_t tid;
    uint32_t count;
    uint32_t latest;       /* the index plus 1 of the chunk that was read last, or 0 */
    uint16_t slots[SLOTS]; /* a hash table of indexes plus 1 */
    uint64_t starts[MOST_CHUNKS];
    bool is_used[MOST_CHUNKS];
    struct iovec there[MOST_CHUNKS];
    uint8_t bytes[MOST_CHUNKS][CHUNK_SIZE];
};

struct chunk_cache *chunk_cache_new(void)
{
    return NEW(struct chunk_cache);
}

static size_t read_parts(pid_t tid, void *to, size_t size, const struct iovec *parts, size_t count)
{
    errno = EPERM;
    ssize_t done = filter_spares_us(SYS_process_vm_readv)
                       ? process_vm_readv(tid, &(struct iovec){to, size}, 1, parts, count, 0)
                       : 0;
    return (size_t)MAX(done, 0);
}

size_t process_peek(pid_t tid, uint64_t from, void *to, size_t size)
{
    return read_parts(tid, to, size, &(struct iovec){map_value_pointer(from), size}, 1);
}

static uint16_t *slot_of(struct chunk_cache *cache, uint64_t start)
{
    size_t at = hash_number(start) % SLOTS;
    while (cache->slots[at] && cache->starts[cache->slots[at] - 1] != start)
        at = (at + 1) % SLOTS;
    return &cache->slots[at];
}

static void clear(struct chunk_cache *cache)
{
    cache->count = cache->latest = 0;
    memset(cache->slots, 0, sizeof cache->slots);
}

/* Its bytes are in their place already. */
static void add_chunk(struct chunk_cache *cache, uint64_t start)
{
    cache->starts[cache->count] = start;
    cache->is_used[cache->count] = false;
    *slot_of(cache, start) = (uint16_t)(cache->count + 1);
    cache->count++;
}

void chunk_cache_begin(struct chunk_cache *cache, pid_t tid, const chunk_list *expected)
{
    clear(cache);
    cache->tid = tid;
    size_t part_count = 0;
    VECTOR_EACH (start, expected) {
        if (part_count && *start == start[-1] + CHUNK_SIZE)
            cache->there[part_count - 1].iov_len += CHUNK_SIZE;
        else
            cache->there[part_count++] = (struct iovec){map_value_pointer(*start), CHUNK_SIZE};
    }
    size_t done = part_count ? read_parts(tid, cache->bytes, expected->count * CHUNK_SIZE,
                                          cache->there, part_count)
                             : 0;
    for (size_t i = 0; i < done / CHUNK_SIZE; i++)
        add_chunk(cache, expected->items[i]);
}

bool chunk_cache_read(void *data, uint64_t address, uint64_t *out)
{
    struct chunk_cache *cache = data;
    uint64_t start = address - address % CHUNK_SIZE;
    uint32_t number = cache->latest && cache->starts[cache->latest - 1] == start
                          ? cache->latest
                          : *slot_of(cache, start);
    if (!number) {
        if (cache->count == MOST_CHUNKS)
            clear(cache);
        if (!start ||
            process_peek(cache->tid, start, cache->bytes[cache->count], CHUNK_SIZE) < CHUNK_SIZE)
            return false;
        add_chunk(cache, start);
        number = cache->count;
    }
    cache->is_used[number - 1] = true;
    cache->latest = number;
    memcpy(out, &cache->bytes[number - 1][address - start], sizeof *out);
    return true;
}

static int compare_starts(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

void chunk_cache_list_used(const struct chunk_cache *cache, chunk_list *out)
{
    out->count = 0;
    for (uint32_t i = 0; i < cache->count; i++)
        if (cache->is_used[i])
            VECTOR_PUSH(out, cache->starts[i]);
    VECTOR_SORT(out, compare_starts);
}
