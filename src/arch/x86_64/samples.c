/* Finds the way back to the program from a sample, or a thread, in a hook. */
#include "arch/x86_64/routines.h"

enum {
    PUSH_WORD = 0x68,
    PUSH_WORD_SIZE = 5,
    CALL = 0xe8,
};

/* A hook that calls is lea rsp, [rsp - 128]; perhaps a push of an operand; push WORD; call. */
struct hook_progress hook_progress(struct cursor hooks, uint32_t within)
{
    static const uint8_t opening[] = {0x48, 0x8d, 0x64, 0x24, 0x80};
    const uint8_t *code = hooks.at;
    size_t size = cursor_left(&hooks), opened = MIN(within, size);
    while (opened >= sizeof opening &&
           memcmp(code + opened - sizeof opening, opening, sizeof opening) != 0)
        opened--;
    size_t word = opened, call;
    while ((call = word + PUSH_WORD_SIZE) < size && (code[word] != PUSH_WORD || code[call] != CALL))
        word++;
    if (opened < sizeof opening || call >= size || within > call)
        return (struct hook_progress){0};
    unsigned pushes = (word > opened && within >= word) + (within == call);
    return (struct hook_progress){(uint32_t)(within - opened + sizeof opening),
                                  RED_ZONE + pushes * (uint32_t)sizeof(uint64_t)};
}

uint32_t runtime_hook_depth(struct cursor hooks, uint32_t within)
{
    return hook_progress(hooks, within).depth;
}

static bool calls_c_code(uint64_t offset)
{
    if (offset >= runtime_header()->c_code)
        return false;
    const struct routine_stages *routine = routine_around((uint32_t)offset);
    return offset > routine->in_c_code && offset < routine->done;
}

bool runtime_find_caller(struct live_address arena, struct live_address pc, struct cursor stack,
                         struct live_address *call, bool *on_own_stack)
{
    const struct runtime_header *header = runtime_header();
    uint64_t offset = pc.value - arena.value;
    *on_own_stack = offset >= header->c_code || calls_c_code(offset);
    /* The routine leaves its own return address just above that of the C code. */
    for (bool is_found = offset < header->c_code; !is_found && !stack.failed;)
        is_found = calls_c_code(cursor_u64(&stack) - arena.value);
    call->value = cursor_u64(&stack) - HOOK_CALL_SIZE;
    return !stack.failed;
}
