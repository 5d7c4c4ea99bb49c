#include "patch/shares.h"

#include "base/thread.h"

enum {
    SMALLEST_SHARE = 400 << 10,
    MOST_SHARES = 64
};

static size_t count_shares(const struct code_map *map)
{
    return MAX(MIN(MIN(core_count(), MOST_SHARES), map->size / SMALLEST_SHARE), 1);
}

static struct share *share_at(const struct shares *shares, size_t index)
{
    return (struct share *)(shares->items + index * shares->size);
}

struct shares shares_divide(const struct code_map *map, size_t item_size)
{
    size_t count = count_shares(map);
    struct shares shares = {memory_zeroed(count, item_size), item_size, count};
    uint32_t end_function = (uint32_t)map->function_count;
    uint32_t end = map->size;
    for (size_t i = count; i-- > 0;) {
        struct share *share = share_at(&shares, i);
        uint32_t first = MIN(code_map_function_from(map, (uint32_t)(map->size / count * i)),
                             (uint32_t)map->function_count - 1);
        *share = (struct share){*map, first, end_function, function_start(map, first), .end = end};
        end_function = first;
        end = share->start;
        if (!i)
            break;
        share->decoder = *map->decoder;
        VECTOR_UNSHARE(&share->decoder.entries);
        share->map.decoder = &share->decoder;
    }
    return shares;
}

void shares_free(struct shares *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        VECTOR_FREE(&share_at(shares, i)->decoder.entries);
    free(shares->items);
}

void shares_run(struct shares *shares, void *(*work)(void *item))
{
    for (size_t i = 1; i < shares->count; i++) {
        struct share *share = share_at(shares, i);
        struct sonde_error *error = thread_start(&share->thread, work, share);
        share->has_thread = !error;
        sonde_error_free(error);
    }
    for (size_t i = 0; i < shares->count; i++) {
        struct share *share = share_at(shares, i);
        if (share->has_thread)
            pthread_join(share->thread, NULL);
        else
            work(share);
    }
}
