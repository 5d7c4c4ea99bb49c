/* Writing the jumps that lead to stubs, and putting the program's own bytes back. */
#include "base/page.h"
#include "patch/patching.h"

#define LONGEST_WRITE (32 * PAGE)

enum direction {
    APPLY,
    UNDO
};

/* Patches that lie close together are written at once, with the bytes between as they are. */
struct span {
    const struct patching *patching;
    const struct memory *memory;
    enum direction direction;
    patch_list patches;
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
    if (span->patches.count > 1 && !memory_read_held(span->memory, address, bytes, size))
        return false;
    VECTOR_EACH (patch, &span->patches) {
        memcpy(bytes + (patch->at - span->start),
               span->direction == APPLY ? patch->bytes : map->bytes + patch->at, patch->size);
    }
    span->patches.count = 0;
    return memory_write(span->memory, address, bytes, size);
}

static uint64_t page_of(const struct span *span, uint32_t at)
{
    const struct patching *patching = span->patching;
    return address_to_live(code_address(patching->plan.map, at), patching->bias).value / PAGE;
}

static bool ends_span(const struct span *span, uint32_t at)
{
    return at >= span->end + PAGE || (span->end - span->start > LONGEST_WRITE &&
                                      page_of(span, at) != page_of(span, span->end - 1));
}

/* Room for a patch, or NULL if what came before it could not be written. */
static inline struct patch *add_to_span(struct span *span, uint32_t at, uint32_t size)
{
    if (span->patches.count && ends_span(span, at) && !flush(span))
        return NULL;
    if (!span->patches.count)
        span->start = span->end = at;
    span->end = MAX(span->end, at + size);
    VECTOR_RESERVE(&span->patches, 1);
    return &span->patches.items[span->patches.count++];
}

static inline void make_plain_jump(const struct patching *patching, const struct arena *arena,
                                   const struct mark *mark, struct patch *out)
{
    out->at = mark->origin;
    out->size = JUMP_SIZE;
    encode_jump(out->bytes,
                address_to_live(code_address(patching->plan.map, mark->origin), patching->bias),
                LIVE_ADDRESS(arena->start.value + mark->stub));
}

/* Adds the plain jumps of the marks from `*next` on, as far as they lie before `limit`. */
static bool add_plain_jumps(struct span *span, const struct jump_set *set, size_t *next,
                            uint32_t limit)
{
    const struct arena *arena = &span->patching->arenas.items[set->arena];
    for (; *next < set->end_mark; ++*next) {
        const struct mark *mark = &arena->marks.items[*next];
        if (!mark->has_plain_jump)
            continue;
        if (mark->origin >= limit)
            break;
        struct patch *room = add_to_span(span, mark->origin, JUMP_SIZE);
        if (!room)
            return false;
        make_plain_jump(span->patching, arena, mark, room);
    }
    return true;
}

/* In the order of their places, so that all of a page's are written at once. */
static bool add_phase(struct span *span, const struct jump_set *set, enum patch_phase phase)
{
    size_t next_mark = phase == PHASE_PLAIN ? set->first_mark : set->end_mark;
    for (size_t i = set->first_patch; i < set->end_patch; i++) {
        const struct patch *patch = &span->patching->patches.items[i];
        if (patch->phase != phase)
            continue;
        struct patch *room = add_plain_jumps(span, set, &next_mark, patch->at)
                                 ? add_to_span(span, patch->at, patch->size)
                                 : NULL;
        if (!room)
            return false;
        *room = *patch;
    }
    return add_plain_jumps(span, set, &next_mark, UINT32_MAX);
}

static bool write_sets(const struct patching *patching, const struct memory *memory, size_t first,
                       size_t end, enum direction direction)
{
    struct span span = {.patching = patching, .memory = memory, .direction = direction};
    bool written = true;
    for (unsigned step = 0; written && step < PHASE_COUNT; step++) {
        unsigned phase = direction == APPLY ? step : PHASE_COUNT - 1 - step;
        for (size_t i = first; written && i < end; i++)
            written = add_phase(&span, &patching->jump_sets.items[i], phase) && flush(&span);
    }
    VECTOR_FREE(&span.patches);
    buffer_free(&span.bytes);
    return written;
}

bool patching_write_jumps(struct patching *patching, const struct memory *memory)
{
    size_t first = patching->written_sets;
    patching->written_sets = patching->jump_sets.count;
    return write_sets(patching, memory, first, patching->written_sets, APPLY);
}

/* One of those that were written last, and so has not been written over. */
static bool find_latest_patch(const struct patching *patching, struct patch *out)
{
    for (size_t i = patching->written_sets; i-- > 0;) {
        const struct jump_set *set = &patching->jump_sets.items[i];
        const struct arena *arena = &patching->arenas.items[set->arena];
        for (size_t mark = set->first_mark; mark < set->end_mark; mark++)
            if (arena->marks.items[mark].has_plain_jump) {
                make_plain_jump(patching, arena, &arena->marks.items[mark], out);
                return true;
            }
        if (set->first_patch < set->end_patch) {
            *out = patching->patches.items[set->end_patch - 1];
            return true;
        }
    }
    return false;
}

bool patching_is_in_memory(const struct patching *patching, const struct memory *memory)
{
    struct patch patch;
    uint8_t bytes[JUMP_SIZE];
    return !find_latest_patch(patching, &patch) ||
           (memory_read(memory,
                        address_to_live(code_address(patching->plan.map, patch.at), patching->bias),
                        bytes, patch.size) &&
            memcmp(bytes, patch.bytes, patch.size) == 0);
}

bool patching_restore(const struct patching *patching, const struct memory *memory)
{
    return write_sets(patching, memory, 0, patching->written_sets, UNDO);
}
