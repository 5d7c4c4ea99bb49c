/* Arithmetic, as runtime/operation.h defines it. */
#include "source/bpf/translate/translator.h"

/* The jump for each comparison from FETCH_EQUAL on, when it is false and when it is true. */
static const uint8_t conditions[][2] = {
    {BPF_JNE, BPF_JEQ}, {BPF_JEQ, BPF_JNE},   {BPF_JGE, BPF_JLT}, {BPF_JSGE, BPF_JSLT},
    {BPF_JGT, BPF_JLE}, {BPF_JSGT, BPF_JSLE}, {BPF_JLE, BPF_JGT}, {BPF_JSLE, BPF_JSGT},
    {BPF_JLT, BPF_JGE}, {BPF_JSLT, BPF_JSGE},
};

static const uint8_t operations[] = {
    [FETCH_ADD] = BPF_ADD,
    [FETCH_SUBTRACT] = BPF_SUB,
    [FETCH_MULTIPLY] = BPF_MUL,
    [FETCH_AND] = BPF_AND,
    [FETCH_OR] = BPF_OR,
    [FETCH_XOR] = BPF_XOR,
    [FETCH_SHIFT_LEFT] = BPF_LSH,
    [FETCH_SHIFT_RIGHT] = BPF_RSH,
    [FETCH_SHIFT_RIGHT_SIGNED] = BPF_ARSH,
    [FETCH_DIVIDE] = BPF_DIV,
    [FETCH_DIVIDE_SIGNED] = BPF_DIV,
    [FETCH_REMAINDER] = BPF_MOD,
    [FETCH_REMAINDER_SIGNED] = BPF_MOD,
};

bool is_whole_comparison(const struct script_instruction *instruction)
{
    return (instruction->opcode == SCRIPT_OPERATE ||
            instruction->opcode == SCRIPT_OPERATE_CONSTANT) &&
           instruction->small >= FETCH_EQUAL && instruction->small <= FETCH_GREATER_EQUAL_SIGNED;
}

/* Into R0 and R1. Gives false if the second is left for an instruction to have in itself. */
static bool load_operands(struct translator *t, bool allows_immediate)
{
    const struct script_instruction *now = t->now;
    bool is_immediate =
        now->opcode == SCRIPT_OPERATE_CONSTANT && allows_immediate && fits_immediate(now->number);
    if (now->opcode == SCRIPT_OPERATE)
        take_slot(t, R1, now->b);
    else if (!is_immediate)
        put_number(t, R1, now->number);
    take_slot(t, R0, now->a);
    return !is_immediate;
}

size_t translate_comparison(struct translator *t, bool when)
{
    unsigned condition = conditions[t->now->small - FETCH_EQUAL][when];
    return load_operands(t, true) ? put_jump_on(t, condition, R0, R1)
                                  : put_jump_if(t, condition, R0, (int32_t)t->now->number);
}

/* Negates a register if `sign` has all ones. */
static void apply_sign(struct translator *t, unsigned which, unsigned sign)
{
    OPERATE(t, BPF_XOR, which, sign);
    OPERATE(t, BPF_SUB, which, sign);
}

static void take_sign(struct translator *t, unsigned which, unsigned sign)
{
    OPERATE(t, BPF_MOV, sign, which);
    OPERATE_WITH(t, BPF_ARSH, sign, 63);
    apply_sign(t, which, sign);
}

static void divide(struct translator *t, enum fetch_operation operation)
{
    bool is_signed = operation == FETCH_DIVIDE_SIGNED || operation == FETCH_REMAINDER_SIGNED;
    load_operands(t, false);
    if (t->now->opcode == SCRIPT_OPERATE || !t->now->number)
        put_trouble_if(t, BPF_JEQ, R1, 0, TROUBLE_DIVISION);
    if (is_signed) {
        take_sign(t, R0, R2);
        take_sign(t, R1, R3);
    }
    OPERATE(t, operations[operation], R0, R1);
    if (operation == FETCH_DIVIDE_SIGNED)
        OPERATE(t, BPF_XOR, R2, R3);
    if (is_signed)
        apply_sign(t, R0, R2);
}

/* eBPF would take the count modulo 64. */
static void shift_far(struct translator *t, enum fetch_operation operation)
{
    load_operands(t, false);
    size_t is_near = put_jump_if(t, BPF_JLT, R1, 64);
    OPERATE_WITH(t, operations[operation], R0, 63);
    OPERATE_WITH(t, BPF_MOV, R1, 1);
    land_here(t, is_near);
    OPERATE(t, operations[operation], R0, R1);
}

void translate_operation(struct translator *t)
{
    const enum fetch_operation operation = t->now->small;
    if (is_whole_comparison(t->now)) {
        OPERATE_WITH(t, BPF_MOV, R2, 1);
        size_t is_true = translate_comparison(t, true);
        OPERATE_WITH(t, BPF_MOV, R2, 0);
        land_here(t, is_true);
        OPERATE(t, BPF_MOV, R0, R2);
    } else if (operation >= COUNT_OF(operations)) {
        refuse_instruction(t, "has no real numbers");
    } else if (fetch_is_division(operation)) {
        divide(t, operation);
    } else if (operation >= FETCH_SHIFT_LEFT &&
               (t->now->opcode == SCRIPT_OPERATE || t->now->number >= 64)) {
        shift_far(t, operation);
    } else if (load_operands(t, true)) {
        OPERATE(t, operations[operation], R0, R1);
    } else {
        OPERATE_WITH(t, operations[operation], R0, (int64_t)t->now->number);
    }
    give_result(t);
}

void translate_extension(struct translator *t)
{
    const int unused = 64 - t->now->small;
    take_slot(t, R0, t->now->a);
    if (unused == 32 && !t->now->number) {
        put(t, BPF_ALU | BPF_MOV | BPF_X, R0, R0, 0, 0);
    } else {
        OPERATE_WITH(t, BPF_LSH, R0, unused);
        OPERATE_WITH(t, t->now->number ? BPF_ARSH : BPF_RSH, R0, unused);
    }
    give_result(t);
}

/* As hist_bar. R1 is halved by steps until it is 1, and R2 counts the bits that it has lost. */
void translate_bar(struct translator *t)
{
    const int bits = t->now->small;
    take_slot(t, R3, t->now->a);
    OPERATE_WITH(t, BPF_MOV, R0, 0);
    size_t is_negative = put_jump_if(t, BPF_JSLT, R3, 0);
    OPERATE(t, BPF_MOV, R1, R3);
    OPERATE_WITH(t, BPF_RSH, R1, bits);
    OPERATE_WITH(t, BPF_MOV, R2, 0);
    for (int step = 32; step; step /= 2) {
        if (step >= 31)
            put_number(t, R4, 1ULL << step);
        size_t is_less =
            step >= 31 ? put_jump_on(t, BPF_JLT, R1, R4) : put_jump_if(t, BPF_JLT, R1, 1 << step);
        OPERATE_WITH(t, BPF_RSH, R1, step);
        OPERATE_WITH(t, BPF_ADD, R2, step);
        land_here(t, is_less);
    }
    OPERATE(t, BPF_RSH, R3, R2);
    OPERATE(t, BPF_MOV, R0, R2);
    if (bits)
        OPERATE_WITH(t, BPF_LSH, R0, bits);
    OPERATE(t, BPF_ADD, R0, R3);
    OPERATE_WITH(t, BPF_ADD, R0, 1);
    land_here(t, is_negative);
    give_result(t);
}
