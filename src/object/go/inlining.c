#include "object/go/inlining.h"

#include "base/sort.h"

/* Beyond these, the table is taken to be damaged, and the code counts as its function's own. */
enum {
    DEEPEST = 100,
    MOST_CALLS_A_BYTE = 4,
};

int32_t go_outline_value(const struct go_outline *outline, enum go_column column, uint64_t address)
{
    const go_span_vector *spans = &outline->columns[column];
    size_t before = count_keys_up_to(spans->items, spans->count, sizeof *spans->items, address);
    return before && address < spans->items[before - 1].end ? spans->items[before - 1].value : -1;
}

/* The index of the frame for one of the table's calls, whose callers come before it there. */
static uint32_t frame_of_call(struct go_outline *outline, const struct go_table *table,
                              const struct go_function *function, int32_t number, unsigned depth)
{
    uint32_t index = (uint32_t)number + 1;
    if (index < outline->frames.count && outline->frames.items[index].name)
        return index;
    struct go_inlined_call call;
    if (depth > DEEPEST || index / MOST_CALLS_A_BYTE > function->end - function->start ||
        !go_inlined_call(table, function, number, &call))
        return 0;
    int32_t outer = go_outline_value(outline, GO_INLINED_CALL, call.caller);
    uint32_t parent =
        outer < number ? frame_of_call(outline, table, function, outer, depth + 1) : 0;
    VECTOR_EXTEND(&outline->frames, (size_t)index + 1);
    struct go_frame *frames = outline->frames.items;
    if (frames[parent].depth == DEEPEST)
        return parent;
    frames[index] = (struct go_frame){
        call.name,
        parent,
        .next = frames[parent].first_child,
        .depth = frames[parent].depth + 1,
        .file = -1,
        .line = (int32_t)call.start_line,
        .call_file = go_outline_value(outline, GO_FILE, call.caller),
        .call_line = go_outline_value(outline, GO_LINE, call.caller),
    };
    frames[parent].first_child = index;
    return index;
}

static void add_code(struct go_frame *frames, uint32_t index, struct go_span span)
{
    for (; index; index = frames[index].parent) {
        go_span_vector *code = &frames[index].code;
        if (code->count && VECTOR_LAST(code)->end == span.start)
            VECTOR_LAST(code)->end = span.end;
        else
            VECTOR_PUSH(code, span);
    }
}

/* Before Go 1.20 a function is taken to start at the lowest line that it has code for. */
static void note_place(struct go_frame *frame, bool has_start_line, int32_t file, int32_t line)
{
    if (frame->file < 0)
        frame->file = file;
    if (!has_start_line && file == frame->file && line > 0 && (!frame->line || line < frame->line))
        frame->line = line;
}

static void find_starts(struct go_outline *outline, bool has_start_lines)
{
    struct go_frame *frames = outline->frames.items;
    VECTOR_EACH (span, &outline->columns[GO_LINE]) {
        uint32_t index = (uint32_t)go_outline_value(outline, GO_INLINED_CALL, span->start) + 1;
        if (index < outline->frames.count)
            note_place(&frames[index], has_start_lines,
                       go_outline_value(outline, GO_FILE, span->start), span->value);
    }
    VECTOR_EACH (frame, &outline->frames)
        if (frame->depth)
            note_place(&frames[frame->parent], has_start_lines, frame->call_file, frame->call_line);
}

static void forget_frames(struct go_outline *outline)
{
    VECTOR_EACH (frame, &outline->frames)
        VECTOR_FREE(&frame->code);
    outline->frames.count = 0;
}

void go_outline_read(struct go_outline *outline, const struct go_table *table,
                     const struct go_function *function)
{
    for (enum go_column column = GO_FILE; column < GO_COLUMN_COUNT; column++) {
        outline->columns[column].count = 0;
        for (struct go_run run = go_runs(table, function, column); go_run_next(&run);)
            VECTOR_PUSH(&outline->columns[column], (struct go_span){run.start, run.end, run.value});
    }
    forget_frames(outline);
    VECTOR_PUSH(&outline->frames, (struct go_frame){function->name, .file = -1,
                                                    .line = (int32_t)function->start_line});
    VECTOR_EACH (span, &outline->columns[GO_INLINED_CALL]) {
        uint32_t index = frame_of_call(outline, table, function, span->value, 0);
        add_code(outline->frames.items, index, *span);
    }
    find_starts(outline, table->has_start_lines);
}

void go_outline_free(struct go_outline *outline)
{
    forget_frames(outline);
    VECTOR_FREE(&outline->frames);
    for (size_t i = 0; i < GO_COLUMN_COUNT; i++)
        VECTOR_FREE(&outline->columns[i]);
}
