#include "engine/program/image.h"

/* Threads are read within moments of each other, so only the latest few are asked for. */
#define EPOCHS_KEPT 64

void code_history_fork(struct code_history *child, const struct code_history *parent)
{
    *child = (struct code_history){
        .area = parent->area,
        .generation = parent->generation,
        .slots = parent->slots,
        .tables = map_copy(&parent->tables),
        .mapped = parent->mapped,
        .is_inherited = true,
    };
    VECTOR_UNSHARE(&child->slots);
    VECTOR_UNSHARE(&child->mapped);
    VECTOR_EACH (slot, &parent->slots) {
        if (!slot->binary)
            continue;
        VECTOR_PUSH(&child->loads, *slot);
        VECTOR_LAST(&child->loads)->generation = 0;
    }
}

void code_history_free(struct code_history *history)
{
    VECTOR_EACH (epoch, &history->epochs)
        space_free(epoch->space);
    VECTOR_FREE(&history->epochs);
    VECTOR_FREE(&history->loads);
    VECTOR_FREE(&history->slots);
    VECTOR_FREE(&history->mapped);
    map_free(&history->tables);
}

static void begin_epoch(struct code_history *history, pid_t pid, uint32_t generation)
{
    struct space *space = space_copy(VECTOR_LAST(&history->epochs)->space, pid);
    if (history->epochs.count == EPOCHS_KEPT) {
        space_free(history->epochs.items[0].space);
        memmove(history->epochs.items, history->epochs.items + 1,
                --history->epochs.count * sizeof(struct code_epoch));
    }
    VECTOR_PUSH(&history->epochs, (struct code_epoch){generation, space});
}

static void read_load(struct code_history *history, pid_t pid, const struct code_load *load)
{
    uint64_t size = load->range.end.value - load->range.start.value;
    const struct code_epoch *latest = VECTOR_LAST(&history->epochs);
    if (latest->first_generation != load->generation &&
        space_has_code(latest->space, load->range.start, size))
        begin_epoch(history, pid, load->generation);
    space_map_file(VECTOR_LAST(&history->epochs)->space, load->range.start, size, load->bias,
                   load->binary->names);
}

struct space *code_history_space(struct image *image, struct namer *namer, pid_t pid,
                                 uint32_t generation)
{
    struct code_history *history = &image->history;
    if (UNLIKELY(!history->epochs.count))
        VECTOR_PUSH(&history->epochs, (struct code_epoch){0, space_new(namer, pid)});
    if (UNLIKELY(generation > history->generation_read)) {
        pthread_mutex_lock(&image->lock);
        for (; history->loads_read < history->loads.count &&
               history->loads.items[history->loads_read].generation <= generation;
             history->loads_read++)
            read_load(history, pid, &history->loads.items[history->loads_read]);
        pthread_mutex_unlock(&image->lock);
        history->generation_read = generation;
    }
    const struct code_epoch *epoch = VECTOR_LAST(&history->epochs);
    while (epoch > history->epochs.items && epoch->first_generation > generation)
        epoch--;
    return epoch->space;
}
