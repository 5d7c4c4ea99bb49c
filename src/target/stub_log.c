#include "target/stub_log.h"

#include "arch/registers.h"
#include "base/clock.h"

void stub_log_init(struct stub_log *log)
{
    pthread_mutex_init(&log->lock, NULL);
}

void stub_log_free(struct stub_log *log)
{
    VECTOR_EACH (each, &log->stretches) {
        free((*each)->code);
        VECTOR_FREE(&(*each)->marks);
        free(*each);
    }
    VECTOR_FREE(&log->stretches);
    pthread_mutex_destroy(&log->lock);
}

static void add(struct stub_log *log, struct stub_stretch stretch)
{
    pthread_mutex_lock(&log->lock);
    stretch.time = clock_now();
    VECTOR_PUSH(&log->stretches, memory_copy(&stretch, sizeof stretch));
    log->next_time = log->stretches.items[log->taken]->time;
    pthread_mutex_unlock(&log->lock);
}

void stub_log_add_stubs(struct stub_log *log, const struct patching *patching, uint32_t from,
                        const struct memory *memory)
{
    if (!log->has_reader)
        return;
    const struct arena *arena = VECTOR_LAST(&patching->arenas);
    struct stub_stretch stretch = {
        .tid = memory->stopped_thread,
        .range = {{arena->start.value + from}, {arena->start.value + arena->used}},
        .arena = arena->start,
        .code = memory_zeroed(arena->used - from + 1, 1),
        .origin_base = address_to_live(code_address(patching->plan.map, 0), patching->bias).value,
    };
    memory_read(memory, stretch.range.start, stretch.code, arena->used - from);
    VECTOR_EACH (mark, &arena->marks) {
        if (mark->stub >= from)
            VECTOR_PUSH(&stretch.marks, *mark);
    }
    add(log, stretch);
}

void stub_log_add_trampoline(struct stub_log *log, pid_t tid, struct live_address trampoline)
{
    size_t size;
    trampoline_code(&size);
    if (log->has_reader)
        add(log,
            (struct stub_stretch){.tid = tid, .range = {trampoline, {trampoline.value + size}}});
}

const struct stub_stretch *stub_log_take(struct stub_log *log, uint64_t time)
{
    uint64_t next = log->next_time;
    if (LIKELY(!next || next > time))
        return NULL;
    pthread_mutex_lock(&log->lock);
    const struct stub_stretch *stretch = log->stretches.items[log->taken++];
    log->next_time = log->taken < log->stretches.count ? log->stretches.items[log->taken]->time : 0;
    pthread_mutex_unlock(&log->lock);
    return stretch;
}
