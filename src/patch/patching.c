#include "patch/patching.h"

#include "arch/runtime.h"
#include "base/page.h"

enum {
    LONGEST_WRITE = 256 * PAGE,
    ROOM_FOR_LATER = 16 * PAGE
};

void patching_init(struct patching *patching, struct code_map *map, uint64_t bias)
{
    *patching = (struct patching){.bias = bias};
    plan_init(&patching->plan, map);
}

void patching_copy(struct patching *to, const struct patching *from)
{
    *to = *from;
    plan_copy(&to->plan, &from->plan);
    VECTOR_UNSHARE(&to->hooks);
    VECTOR_UNSHARE(&to->programs);
    VECTOR_UNSHARE(&to->patches);
    VECTOR_UNSHARE(&to->arenas);
    VECTOR_EACH (arena, &to->arenas)
        VECTOR_UNSHARE(&arena->marks);
}

void patching_free(struct patching *patching)
{
    plan_destroy(&patching->plan);
    VECTOR_EACH (arena, &patching->arenas)
        VECTOR_FREE(&arena->marks);
    VECTOR_FREE(&patching->arenas);
    VECTOR_FREE(&patching->hooks);
    VECTOR_FREE(&patching->programs);
    VECTOR_FREE(&patching->patches);
}

void patching_add_hook(struct patching *patching, struct hook hook)
{
    VECTOR_PUSH(&patching->hooks, hook);
}

void patching_remove_hook(struct patching *patching, size_t index)
{
    plan_cover(&patching->plan, patching->hooks.items[index].at);
    patching->hooks.items[index] = patching->hooks.items[--patching->hooks.count];
}

uint32_t patching_add_program(struct patching *patching, struct hook_program program)
{
    VECTOR_PUSH(&patching->programs, program);
    return (uint32_t)patching->programs.count - 1;
}

/* Points are numbered as they were defined, so words keep that order. */
static int compare_hooks(const void *first, const void *second)
{
    const struct hook *a = first;
    const struct hook *b = second;
    if (a->at != b->at)
        return COMPARE(a->at, b->at);
    return a->stage != b->stage ? COMPARE(a->stage, b->stage) : COMPARE(a->word, b->word);
}

/* Two functions that share a cold part, or a tail, each ask for its exits. But two inlined
 * copies of one function may start at one instruction, and both count. */
static void sort_hooks(struct patching *patching)
{
    struct hook *hooks = patching->hooks.items;
    for (size_t i = 1; i < patching->hooks.count; i++)
        if (compare_hooks(&hooks[i - 1], &hooks[i]) > 0) {
            VECTOR_SORT(&patching->hooks, compare_hooks);
            break;
        }
    size_t kept = 0;
    for (size_t i = 0; i < patching->hooks.count; i++)
        if (!kept || compare_hooks(&hooks[kept - 1], &hooks[i]) != 0 ||
            hooks[kept - 1].action != hooks[i].action || hooks[i].stage == STAGE_INSTRUCTION)
            hooks[kept++] = hooks[i];
    patching->hooks.count = kept;
}

static struct stub_order order_of(const struct patching *patching)
{
    return (struct stub_order){
        .plan = &patching->plan,
        .hooks = patching->hooks.items,
        .hook_count = patching->hooks.count,
        .programs = patching->programs.items,
        .bias = patching->bias,
    };
}

uint64_t patching_close_round(struct patching *patching)
{
    plan_close_round(&patching->plan);
    sort_hooks(patching);
    struct stub_order order = order_of(patching);
    uint64_t size = stubs_size_bound(&order);
    if (patching->arenas.count) {
        const struct arena *last = VECTOR_LAST(&patching->arenas);
        if (size <= last->size - last->used)
            return 0;
    }
    struct cursor runtime = runtime_image();
    return align_up(cursor_left(&runtime) + size + ROOM_FOR_LATER, PAGE);
}

void patching_add_arena(struct patching *patching, struct live_address start, uint64_t size)
{
    VECTOR_PUSH(&patching->arenas, (struct arena){.start = start, .size = (uint32_t)size});
}

bool patching_fits_memory(const struct patching *patching, const struct memory *memory)
{
    const struct plan *plan = &patching->plan;
    SCOPED_BUFFER bytes = {0};
    uint32_t start = 0;
    for (size_t i = 0; !patching->written_patches && i < plan->changed_windows.count; i++) {
        uint32_t window = plan->changed_windows.items[i];
        uint32_t end = window_end(plan, window);
        if (end > start + bytes.size) {
            start = window;
            bytes.size = 0;
            /* Only to the end of a page, since a gap between segments may follow. */
            struct live_address from =
                address_to_live(code_address(plan->map, start), patching->bias);
            size_t size = align_up(from.value + (end - start), PAGE) - from.value;
            if (!memory_read(memory, from, buffer_reserve(&bytes, size), size))
                return false;
            bytes.size = size;
        }
        if (memcmp(bytes.data + (window - start), plan->map->bytes + window, end - window) != 0)
            return false;
    }
    return true;
}

struct delivery {
    struct arena *arena;
    const struct memory *memory;
    bool written;
};

static void deliver(void *data, const struct emitter *emitter)
{
    struct delivery *delivery = data;
    struct arena *arena = delivery->arena;
    delivery->written =
        delivery->written && emitter->code.size <= arena->size - arena->used &&
        memory_write(delivery->memory, emitter->start, emitter->code.data, emitter->code.size);
    if (delivery->written)
        arena->used += (uint32_t)emitter->code.size;
}

bool patching_write_stubs(struct patching *patching, const struct memory *memory)
{
    struct arena *arena = VECTOR_LAST(&patching->arenas);
    struct emitter emitter = {.start = {arena->start.value + arena->used}};
    if (!arena->used) {
        struct cursor runtime = runtime_image();
        buffer_append(&emitter.code, runtime.at, cursor_left(&runtime));
        memcpy(emitter.code.data + offsetof(struct arena_label, size), &arena->size,
               sizeof arena->size);
    }
    struct stub_order order = order_of(patching);
    order.arena = arena->start;
    struct delivery delivery = {arena, memory, true};
    order.flush = deliver;
    order.flush_data = &delivery;
    stubs_emit(&order, &emitter, &arena->marks, &patching->patches);
    plan_begin_round(&patching->plan);
    buffer_free(&emitter.code);
    if (!delivery.written)
        patching->patches.count = patching->written_patches;
    return delivery.written;
}

enum direction {
    APPLY,
    UNDO
};

/* Patches that lie close together are written at once, with the bytes between as they are. */
struct span {
    const struct patching *patching;
    const struct memory *memory;
    enum direction direction;
    VECTOR(const struct patch *) patches;
    uint32_t start;
    uint32_t end;
    struct buffer bytes;
};

static bool flush(struct span *span)
{
    if (!span->patches.count)
        return true;
    const struct code_map *map = span->patching->plan.map;
    struct live_address address =
        address_to_live(code_address(map, span->start), span->patching->bias);
    size_t size = span->end - span->start;
    uint8_t *bytes = buffer_reserve(&span->bytes, size);
    if (!memory_read(span->memory, address, bytes, size))
        return false;
    VECTOR_EACH (item, &span->patches) {
        const struct patch *patch = *item;
        memcpy(bytes + (patch->at - span->start),
               span->direction == APPLY ? patch->bytes : map->bytes + patch->at, patch->size);
    }
    span->patches.count = 0;
    return memory_write(span->memory, address, bytes, size);
}

static bool add_to_span(struct span *span, const struct patch *patch)
{
    if (span->patches.count && (patch->at + PAGE <= span->start || patch->at >= span->end + PAGE ||
                                span->end - span->start > LONGEST_WRITE))
        if (!flush(span))
            return false;
    if (!span->patches.count)
        span->start = span->end = patch->at;
    span->start = MIN(span->start, patch->at);
    span->end = MAX(span->end, patch->at + patch->size);
    VECTOR_PUSH(&span->patches, patch);
    return true;
}

static bool write_patches(const struct patching *patching, const struct memory *memory,
                          size_t first, size_t end, enum direction direction)
{
    struct span span = {.patching = patching, .memory = memory, .direction = direction};
    bool written = true;
    for (unsigned step = 0; written && step < PHASE_COUNT; step++) {
        unsigned phase = direction == APPLY ? step : PHASE_COUNT - 1 - step;
        for (size_t i = first; written && i < end; i++)
            if (patching->patches.items[i].phase == phase)
                written = add_to_span(&span, &patching->patches.items[i]);
        written = written && flush(&span);
    }
    VECTOR_FREE(&span.patches);
    buffer_free(&span.bytes);
    return written;
}

bool patching_write_jumps(struct patching *patching, const struct memory *memory)
{
    size_t first = patching->written_patches;
    patching->written_patches = patching->patches.count;
    return write_patches(patching, memory, first, patching->patches.count, APPLY);
}

bool patching_is_in_memory(const struct patching *patching, const struct memory *memory)
{
    if (!patching->written_patches)
        return true;
    const struct patch *patch = &patching->patches.items[patching->written_patches - 1];
    uint8_t bytes[JUMP_SIZE];
    return memory_read(memory,
                       address_to_live(code_address(patching->plan.map, patch->at), patching->bias),
                       bytes, patch->size) &&
           memcmp(bytes, patch->bytes, patch->size) == 0;
}

bool patching_restore(const struct patching *patching, const struct memory *memory)
{
    return write_patches(patching, memory, 0, patching->written_patches, UNDO);
}
