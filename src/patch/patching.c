#include "patch/patching.h"

#include "arch/runtime.h"
#include "base/page.h"
#include "patch/template.h"

enum {
    ROOM_FOR_LATER = 16 * PAGE,
    LONGEST_READ = 16 * PAGE
};

void patching_init(struct patching *patching, struct code_map *map, uint64_t bias)
{
    *patching = (struct patching){.bias = bias};
    plan_init(&patching->plan, map);
}

void patching_copy(struct patching *to, const struct patching *from)
{
    *to = *from;
    to->lender = NULL;
    plan_copy(&to->plan, &from->plan);
    VECTOR_UNSHARE(&to->hooks);
    VECTOR_UNSHARE(&to->programs);
    VECTOR_UNSHARE(&to->patches);
    VECTOR_UNSHARE(&to->jump_sets);
    VECTOR_UNSHARE(&to->arenas);
    VECTOR_EACH (arena, &to->arenas)
        VECTOR_UNSHARE(&arena->marks);
}

void patching_free(struct patching *patching)
{
    if (!patching->lender) {
        plan_destroy(&patching->plan);
        VECTOR_EACH (arena, &patching->arenas)
            VECTOR_FREE(&arena->marks);
        VECTOR_FREE(&patching->hooks);
        VECTOR_FREE(&patching->programs);
    }
    VECTOR_FREE(&patching->arenas);
    VECTOR_FREE(&patching->patches);
    VECTOR_FREE(&patching->jump_sets);
}

void patching_make_own(struct patching *patching)
{
    if (!patching->lender)
        return;
    struct patching borrowing = *patching;
    patching_copy(patching, &borrowing);
    patching_free(&borrowing);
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
    if (patching->lender)
        return patching->lender->arena_size;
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

/* The end of the windows from `first` on that are read at once. A gap may be one between segments.
 */
static size_t end_of_stretch(const struct plan *plan, size_t first)
{
    const uint32_t *windows = plan->changed_windows.items;
    size_t end = first + 1;
    while (end < plan->changed_windows.count && windows[end] - windows[end - 1] < PAGE &&
           windows[end] - windows[first] < LONGEST_READ)
        end++;
    return end;
}

bool patching_fits_memory(const struct patching *patching, const struct memory *memory)
{
    const struct plan *plan = &patching->plan;
    const uint32_t *windows = plan->changed_windows.items;
    if (patching->written_sets)
        return true;
    SCOPED_BUFFER buffer = {0};
    for (size_t first = 0, end; first < plan->changed_windows.count; first = end) {
        end = end_of_stretch(plan, first);
        uint32_t start = windows[first], size = window_end(plan, windows[end - 1]) - start;
        uint8_t *bytes = buffer_reserve(&buffer, size);
        if (!memory_read_held(memory,
                              address_to_live(code_address(plan->map, start), patching->bias),
                              bytes, size))
            return false;
        if (memcmp(bytes, plan->map->bytes + start, size) == 0)
            continue;
        for (const uint32_t *window = windows + first; window < windows + end; window++)
            if (memcmp(bytes + (*window - start), plan->map->bytes + *window,
                       window_end(plan, *window) - *window) != 0)
                return false;
    }
    return true;
}

struct delivery {
    struct arena *arena;
    code_sink *sink;
    void *data;
    bool written;
};

static void deliver(void *data, const struct emitter *emitter)
{
    struct delivery *delivery = data;
    struct arena *arena = delivery->arena;
    delivery->written =
        delivery->written && emitter->code.size <= arena->size - arena->used &&
        delivery->sink(delivery->data, emitter->start, emitter->code.data, emitter->code.size);
    if (delivery->written)
        arena->used += (uint32_t)emitter->code.size;
}

static int compare_patches(const void *a, const void *b)
{
    return COMPARE(((const struct patch *)a)->at, ((const struct patch *)b)->at);
}

bool patching_make_stubs(struct patching *patching, code_sink *sink, void *data)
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
    struct delivery delivery = {arena, sink, data, true};
    order.flush = deliver;
    order.flush_data = &delivery;
    struct jump_set set = {patching->arenas.count - 1, arena->marks.count,
                           .first_patch = patching->patches.count};
    stubs_emit(&order, &emitter, &arena->marks, &patching->patches);
    plan_begin_round(&patching->plan);
    buffer_free(&emitter.code);
    if (!delivery.written) {
        /* Or a later round would move threads to stubs that are not there. */
        arena->marks.count = set.first_mark;
        return false;
    }
    set.end_mark = arena->marks.count;
    set.end_patch = patching->patches.count;
    if (set.end_patch > set.first_patch)
        qsort(patching->patches.items + set.first_patch, set.end_patch - set.first_patch,
              sizeof(struct patch), compare_patches);
    VECTOR_PUSH(&patching->jump_sets, set);
    return true;
}

static bool write_code(void *memory, struct live_address at, const void *code, size_t size)
{
    return memory_write(memory, at, code, size);
}

bool patching_write_stubs(struct patching *patching, const struct memory *memory)
{
    struct memory target = *memory;
    return patching->lender ? template_write_stubs(patching, memory)
                            : patching_make_stubs(patching, write_code, &target);
}
