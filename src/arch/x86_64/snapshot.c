#include "arch/snapshot.h"

#include "arch/x86_64/stack_effect.h"

enum {
    SHORTEST_CALL = 2,
    LONGEST_CALL = 7,
    DIRECT_CALL = 0xe8,
    DIRECT_CALL_SIZE = 5,
    UNWIND_R12 = 12,
};

const unsigned glibc_thread_id_offset = 720;

bool register_is_preserved(unsigned number)
{
    return number == UNWIND_RBX || number == UNWIND_FP ||
           (number >= UNWIND_R12 && number < UNWIND_PC);
}

bool unwind_rule_needs_fp(struct unwind_rule rule)
{
    return rule.kind == UNWIND_FROM_FP || rule.kind == UNWIND_GUESS ||
           rule.kind == UNWIND_THROUGH_FP ||
           (rule.kind == UNWIND_FROM_REGISTER && rule.operand == UNWIND_FP);
}

enum call_kind arch_call_before(struct object *object, struct file_address end,
                                struct file_address *target)
{
    enum call_kind found = CALL_NONE;
    for (unsigned size = SHORTEST_CALL; size <= LONGEST_CALL; size++) {
        struct cursor code = object_bytes_in(object, FILE_ADDRESS(end.value - size), size);
        if (cursor_left(&code) != size)
            continue;
        bool is_direct = size == DIRECT_CALL_SIZE && *code.at == DIRECT_CALL;
        struct stack_effect effect = stack_effect_read(&code);
        if (effect.kind != EFFECT_CALL || effect.length != size)
            continue;
        target->value = end.value + (uint64_t)effect.value;
        if (is_direct && object_is_code(object, *target))
            return CALL_DIRECT;
        found = is_direct ? found : CALL_INDIRECT;
    }
    return found;
}
