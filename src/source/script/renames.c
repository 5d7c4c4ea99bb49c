#include "source/script/renames.h"

#include "arch/abi.h"
#include "runtime/script/thread.h"

#include <sys/syscall.h>

/* No clause has this number, which is among the ranks of hooks.c. */
#define WORD source_word(INNER_SOURCE_SCRIPT, (1 << SOURCE_NUMBER_BITS) - 2)

struct watcher {
    struct script_task task;
    struct script_instruction code[4];
};

static const struct watcher always = {.code = {{.opcode = SCRIPT_NOTE_RENAME}}};

/* syscall() is also how some programs wait for a lock, so this looks at the number. */
static const struct watcher *for_any_call(struct pool *pool)
{
    const struct ir *first = location_read(pool, abi_integer_argument(pool, 0), 64);
    const struct watcher watcher = {
        .code = {{SCRIPT_OPERATE_CONSTANT, FETCH_EQUAL, .to = SCRIPT_SLOT_OF(frame),
                  .a = BLOCK_REGISTERS + (uint32_t)(first->number * sizeof(uint64_t)),
                  .number = SYS_prctl},
                 {SCRIPT_JUMP_IF_ZERO, .a = SCRIPT_SLOT_OF(frame), .number = 3},
                 {.opcode = SCRIPT_NOTE_RENAME}}};
    return pool_copy(pool, &watcher, sizeof watcher);
}

static uint32_t function_named(const struct round *round, size_t index, const char *name)
{
    struct binary *binary = round->image->modules.items[index]->binary;
    const struct symbol *symbol = object_find_symbol(binary->object, name);
    return symbol && symbol->kind == SYMBOL_FUNCTION ? binary_function_of(binary, symbol)
                                                     : NO_FUNCTION;
}

/* For a function that renames its caller. The entry will do, since no clause runs before it is
 * done. */
static bool watch_entry(struct round *round, size_t index, const char *name,
                        const struct watcher *watcher)
{
    uint32_t function = function_named(round, index, name);
    if (function == NO_FUNCTION)
        return true;
    struct module *module = image_edit_code(round->image, index);
    struct body *body = round_take_body(round);
    bool has_room =
        module && !module->broken && !round_cover_entry(module, function, body, BODY_ENTRY);
    struct hook_program program = {watcher, .size = sizeof *watcher};
    if (has_room)
        patching_add_hook(module->patching,
                          (struct hook){body->entry, WORD,
                                        patching_add_program(module->patching, program),
                                        STAGE_SUSPEND, .action = HOOK_PROBE});
    round_drop_body(round);
    return has_room;
}

bool script_watch_renames(struct round *round, size_t module)
{
    uint32_t of_any_thread = function_named(round, module, "pthread_setname_np");
    bool is_whole =
        of_any_thread == NO_FUNCTION ||
        round_hook_returns(round, module, of_any_thread,
                           (struct hook){.word = WORD, .stage = STAGE_EXIT, .action = HOOK_PROBE},
                           (struct hook_program){&always, .size = sizeof always});
    if (function_named(round, module, "prctl") == NO_FUNCTION)
        return false;
    return watch_entry(round, module, "prctl", &always) &&
           watch_entry(round, module, "syscall", for_any_call(&round->definitions->pool)) &&
           is_whole;
}
