/* The stacks in records. */
#ifndef ENGINE_READER_STACKS_H
#define ENGINE_READER_STACKS_H

#include "engine/reader/records.h"
#include "runtime/stacks.h"
#include "unwind/namer.h"

/* Saves a search while the records are of one lane. All zero at first. */
struct known_space {
    struct space *space;
    uint64_t layout;
    uint32_t generation;
};

struct space *interpreter_find_space(struct interpreter *interpreter, const struct lane *lane,
                                     uint32_t generation);

void interpret_names(struct interpreter *interpreter, struct cursor *data);

/* Takes a stack note, and gives the catalog's stack. One that makes no sense fails the cursor. */
static ALWAYS_INLINE uint32_t interpret_stack(struct interpreter *interpreter,
                                              const struct lane *lane, struct cursor *data,
                                              struct known_space *known)
{
    struct strand *strand = lane->strand;
    struct stack_note note = stack_note_unpack(cursor_u64(data));
    const uint8_t *items = cursor_take(data, note.added * sizeof(uint64_t));
    if (UNLIKELY(data->failed || note.kept > strand->stack.count ||
                 note.kept + note.added > UNWIND_MAX_DEPTH)) {
        cursor_fail(data);
        return 0;
    }
    if (UNLIKELY(note.has_names))
        interpret_names(interpreter, data);
    uint32_t stack = note.kept ? strand->stack.items[note.kept - 1] : 0;
    strand->stack.count = note.kept;
    if (!note.added)
        return stack;

    if (UNLIKELY(!known->space || known->generation != note.generation)) {
        struct space *space = interpreter_find_space(interpreter, lane, note.generation);
        *known = (struct known_space){space, space_layout(space), note.generation};
    }
    struct namer *namer = interpreter->namer;
    if (UNLIKELY(note.truncated))
        stack = namer_truncated(namer);
    VECTOR_RESERVE(&strand->stack, note.added);
    strand->stack.count += note.added;
    uint32_t *stacks = strand->stack.items + note.kept;
    uint64_t path = stack;
    for (size_t i = 0; i < note.added; i++) {
        uint64_t item;
        memcpy(&item, items + i * sizeof item, sizeof item);
        stacks[i] = stack = namer_push(namer, known->space, known->layout, item, stack, &path);
    }
    return stack;
}

/* The same for a note at the end of the data, followed by its size. */
uint32_t interpret_last_stack(struct interpreter *interpreter, const struct lane *lane,
                              struct cursor *data);

#endif
