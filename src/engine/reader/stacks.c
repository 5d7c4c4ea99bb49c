#include "engine/reader/stacks.h"

static struct namer *namer_of(struct interpreter *interpreter)
{
    if (!interpreter->namer) {
        interpreter->namer = namer_new(interpreter->catalog);
        interpreter->namer->clock = &interpreter->sink.time;
    }
    return interpreter->namer;
}

struct space *interpreter_find_space(struct interpreter *interpreter, const struct lane *lane,
                                     uint32_t generation)
{
    return code_history_space(lane->image, namer_of(interpreter), lane->strand->pid, generation);
}

void interpret_names(struct interpreter *interpreter, struct cursor *data)
{
    python_names_learn(&namer_of(interpreter)->python, interpreter->catalog, data);
}

uint32_t interpret_last_stack(struct interpreter *interpreter, const struct lane *lane,
                              struct cursor *data)
{
    struct cursor rest = *data;
    cursor_take(&rest, cursor_left(data) - sizeof(uint16_t));
    size_t size = cursor_u16(&rest) + sizeof(uint16_t);
    rest = *data;
    *data = cursor_part(&rest, cursor_left(&rest) - size);
    uint32_t stack = interpret_stack(interpreter, lane, &rest, &(struct known_space){0});
    data->failed |= rest.failed;
    return stack;
}
