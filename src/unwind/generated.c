#include "unwind/generated.h"

#include "base/clock.h"
#include "process/memory.h"
#include "unwind/jit_map.h"
#include "unwind/late_names.h"
#include "unwind/namer.h"

struct generated_code {
    struct namer *namer;
    pid_t pid;
    struct jit_map *map; /* NULL without a process */
    uint64_t low, high;  /* all its executable memory without a file lies between these */
    const char *advice;
    bool has_advised;

    const struct machine_operations *operations;
    struct machine *machine; /* or NULL */
    struct memory memory;
};

struct generated_code *generated_new(struct namer *namer, pid_t pid)
{
    struct generated_code *code = NEW(struct generated_code);
    *code = (struct generated_code){namer, pid, pid ? jit_map_new(namer->catalog, pid) : NULL,
                                    .low = UINT64_MAX};
    return code;
}

void generated_free(struct generated_code *code)
{
    if (!code)
        return;
    if (code->machine) {
        code->operations->close(code->machine);
        memory_close(&code->memory);
    }
    jit_map_free(code->map);
    free(code);
}

static bool read_memory(const void *data, struct live_address from, void *to, size_t size)
{
    return memory_read(data, from, to, size);
}

bool generated_wants_file(const struct code_file *file)
{
    return language_find_machine(code_file_path(file)) || jit_map_is_dump(code_file_path(file));
}

void generated_add_file(struct generated_code *code, struct code_file *file, uint64_t bias)
{
    const char *path = code_file_path(file);
    if (code->map && jit_map_is_dump(path))
        jit_map_use_dump(code->map, path);
    if (code->machine || !code->pid || !language_find_machine(path) || !code_file_object(file))
        return;
    code->operations = language_find_machine(path);
    memory_open(&code->memory, code->pid);
    code->machine = code->operations->open(code->namer->catalog, code_file_object(file), bias,
                                           (struct process_reader){read_memory, &code->memory});
}

void generated_add_memory(struct generated_code *code, uint64_t start, uint64_t end)
{
    code->low = MIN(code->low, start);
    code->high = MAX(code->high, end);
}

void generated_add_advice(struct generated_code *code, const char *advice)
{
    code->advice = advice ? advice : code->advice;
}

bool generated_has_machine(const struct generated_code *code)
{
    return code && code->machine;
}

static struct moment moment_of(const struct namer *namer)
{
    if (namer->moment.until)
        return namer->moment;
    uint64_t time = namer->clock ? *namer->clock : clock_now();
    return (struct moment){time, time};
}

uint32_t generated_unnamed_frame(struct catalog *catalog)
{
    return catalog_intern_frame(
        catalog, &(struct frame){.symbol = UNNAMED_CODE,
                                 .object = catalog_intern_object(catalog, "[unknown]", NULL)});
}

static uint32_t frame_by_files(struct generated_code *code, uint64_t address, bool is_exact)
{
    struct catalog *catalog = code->namer->catalog;
    struct live_address instruction = {address - !is_exact};
    uint64_t time = moment_of(code->namer).until;
    uint32_t frame = code->map ? jit_map_frame(code->map, instruction, time) : 0;
    bool lags = code->map && jit_map_lags(code->map, time);
    if (frame && !lags)
        return frame;
    /* Any other address without a file is a wild one, which is worth seeing. */
    if (!frame && !code->advice && (address < code->low || address > code->high))
        return catalog_intern_frame(
            catalog, &(struct frame){FILE_ADDRESS(address),
                                     .object = catalog_intern_object(catalog, "[unknown]", NULL)});
    bool has_files = code->map && jit_map_exists(code->map);
    if (code->advice && !has_files && !code->has_advised) {
        catalog_warn(catalog, "generated code has no names: %s", code->advice);
        code->has_advised = true;
    }
    /* A runtime that is known writes its perf map as it goes, if at all. */
    bool may_come = code->map && (lags || !code->advice);
    uint32_t promise =
        may_come ? late_names_promise(code->namer->late, code->map, code->pid, instruction) : 0;
    return promise ? promise : frame ? frame : generated_unnamed_frame(catalog);
}

void generated_frames(struct generated_code *code, uint64_t item, struct machine_frames *out)
{
    if (code->machine && code->operations->name(code->machine, moment_of(code->namer), item, out))
        return;
    out->count = 1;
    out->frames[0] = frame_by_files(code, item & ~STACK_EXACT, item & STACK_EXACT);
    out->keeps_frame_pointer = true;
}

uint32_t generated_push(struct generated_code *code, uint64_t item, uint32_t caller)
{
    struct catalog *catalog = code->namer->catalog;
    if (stack_item_frame(catalog, item))
        return catalog_intern_stack(catalog, (uint32_t)item, caller);
    struct machine_frames found;
    generated_frames(code, item, &found);
    /* An item that is still an address was crossed by its frame pointer. */
    uint32_t stack = found.keeps_frame_pointer ? caller : namer_truncated(code->namer);
    while (found.count)
        stack = generated_intern_stack(catalog, found.frames[--found.count], stack);
    return stack;
}

uint32_t generated_intern_stack(struct catalog *catalog, uint32_t frame, uint32_t caller)
{
    const struct frame *item = catalog_frame(catalog, frame);
    bool repeats = catalog_stack(catalog, caller)->frame == frame && !item->address.value &&
                   item->symbol && strcmp(item->symbol, UNNAMED_CODE) == 0;
    return repeats ? caller : catalog_intern_stack(catalog, frame, caller);
}

enum machine_step generated_cross(struct generated_code *code, struct unwind_frame *frame,
                                  struct stack_window *stack, struct machine_frames *out)
{
    return generated_has_machine(code)
               ? code->operations->cross(code->machine, moment_of(code->namer), frame, stack, out)
               : MACHINE_STEP_NOT_OURS;
}
