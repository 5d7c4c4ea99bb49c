/* Copies, and reads of memory. One helper reads both the kernel's and the program's. */
#include "source/bpf/translate/translator.h"

enum {
    MOST_UNROLLED = 24, /* words; a helper does more */
    COMM_BYTES = 16,
};

/* From the address in R3. R0 is negative after a fault, and the bytes are then zeros. */
static void call_reader(struct translator *t, enum bpf_func_id helper, struct area to,
                        uint64_t size)
{
    put_address(t, R1, to);
    put_number(t, R2, size);
    put_call(t, helper);
}

void put_zeros(struct translator *t, struct area area, uint64_t words)
{
    if (words > MOST_UNROLLED) {
        put_number(t, R3, 0);
        return call_reader(t, BPF_FUNC_probe_read_kernel, area, words * WORD);
    }
    for (int64_t i = 0; i < (int64_t)words; i++)
        STORE_NUMBER(t, area.base, area.offset + i * WORD, 0);
}

void put_copy(struct translator *t, struct area to, struct area from, uint64_t words)
{
    if (to.base == from.base && to.offset == from.offset)
        return;
    if (words > MOST_UNROLLED) {
        put_address(t, R3, from);
        return call_reader(t, BPF_FUNC_probe_read_kernel, to, words * WORD);
    }
    for (int64_t i = 0; i < (int64_t)words; i++) {
        LOAD_WORD(t, R1, from.base, from.offset + i * WORD);
        STORE_WORD(t, to.base, to.offset + i * WORD, R1);
    }
}

void put_slots(struct translator *t, struct area to, uint32_t slot, uint64_t words)
{
    if (words > 1)
        return put_copy(t, to, area_of(t, slot), words);
    if (words && t->held != slot)
        take_slot(t, R1, slot);
    if (words)
        STORE_WORD(t, to.base, to.offset, t->held == slot ? R0 : R1);
}

/* In a->b->c, a fault at the first makes one at the second, and only that is counted. */
static bool leads_to_another_read(const struct translator *t)
{
    const struct script_instruction *next = t->now + 1;
    return next->opcode == SCRIPT_LOAD && next->spot == t->now->spot && next->a == t->now->to;
}

void translate_load(struct translator *t)
{
    const struct script_instruction *now = t->now;
    take_slot(t, R3, now->a);
    if (!fits_immediate(now->number)) {
        put_number(t, R2, now->number);
        OPERATE(t, BPF_ADD, R3, R2);
    } else if (now->number) {
        OPERATE_WITH(t, BPF_ADD, R3, (int64_t)now->number);
    }
    if (now->small < WORD)
        put_zeros(t, t->spare, 1);
    call_reader(t, BPF_FUNC_probe_read, t->spare, now->small);
    if (!leads_to_another_read(t))
        put_trouble_if(t, BPF_JSLT, R0, 0, TROUBLE_FAULT);
    LOAD_WORD(t, R0, t->spare.base, t->spare.offset);
    give_result(t);
}

void translate_bytes(struct translator *t)
{
    const struct area to = area_of(t, t->now->to);
    take_slot(t, R3, t->now->a);
    if (t->now->number % WORD)
        put_zeros(t, area_after(to, (int64_t)(t->now->number / WORD * WORD)), 1);
    call_reader(t, BPF_FUNC_probe_read, to, t->now->number);
    put_trouble_if(t, BPF_JSLT, R0, 0, TROUBLE_FAULT);
}

static void write_literal(struct translator *t)
{
    const struct area to = area_of(t, t->now->to + WORD);
    for (uint64_t at = 0; at <= t->now->number; at += WORD) {
        uint64_t word = 0;
        memcpy(&word, (const char *)(t->now + 1) + at, MIN(t->now->number - at, WORD));
        put_number(t, R1, word);
        STORE_WORD(t, to.base, to.offset + (int64_t)at, R1);
    }
}

/* The slots of the operands may be among those of the result. R_KEPT gets the address. */
static void prepare_reading(struct translator *t, struct area to, uint64_t words)
{
    take_slot(t, R_KEPT, t->now->a);
    put_slots(t, t->spare, t->now->b, 1);
    put_zeros(t, to, words);
    LOAD_WORD(t, R2, t->spare.base, t->spare.offset);
}

static void read_string(struct translator *t)
{
    const int32_t most = (int32_t)t->now->number;
    const struct area to = area_of(t, t->now->to + WORD);
    prepare_reading(t, to, (uint64_t)most / WORD + 1);
    size_t is_short = put_jump_if(t, BPF_JLE, R2, most);
    OPERATE_WITH(t, BPF_MOV, R2, most);
    land_here(t, is_short);
    OPERATE_WITH(t, BPF_ADD, R2, 1);
    put_address(t, R1, to);
    OPERATE(t, BPF_MOV, R3, R_KEPT);
    put_call(t, BPF_FUNC_probe_read_str);
    put_trouble_if(t, BPF_JSLT, R0, 0, TROUBLE_FAULT);

    size_t has_ended = put_jump_if(t, BPF_JSLE, R0, most);
    LOAD_WORD(t, R2, t->spare.base, t->spare.offset);
    size_t was_all = put_jump_if(t, BPF_JLE, R2, most);
    put_zeros(t, t->spare, 1);
    put_address(t, R3, (struct area){R_KEPT, most});
    call_reader(t, BPF_FUNC_probe_read, t->spare, 1);
    LOAD_WORD(t, R0, t->spare.base, t->spare.offset);
    put_trouble_if(t, BPF_JNE, R0, 0, TROUBLE_CUT);
    land_here(t, has_ended);
    land_here(t, was_all);
}

static void read_buffer(struct translator *t)
{
    const int32_t most = (int32_t)t->now->number;
    const struct area to = area_of(t, t->now->to);
    prepare_reading(t, to, 1 + ((uint64_t)most + WORD - 1) / WORD);
    size_t is_short = put_jump_if(t, BPF_JLE, R2, most);
    put_trouble(t, TROUBLE_CUT);
    OPERATE_WITH(t, BPF_MOV, R2, most);
    land_here(t, is_short);
    STORE_WORD(t, to.base, to.offset, R2);
    put_address(t, R1, area_after(to, WORD));
    OPERATE(t, BPF_MOV, R3, R_KEPT);
    put_call(t, BPF_FUNC_probe_read);
    size_t is_read = put_jump_if(t, BPF_JSGE, R0, 0);
    put_trouble(t, TROUBLE_FAULT);
    put_zeros(t, to, 1);
    land_here(t, is_read);
}

void translate_text(struct translator *t)
{
    const struct script_instruction *now = t->now;
    if (now->opcode == SCRIPT_TEXT) {
        write_literal(t);
    } else if (now->opcode == SCRIPT_NAME) {
        /* Some kernels leave what follows the name as it was. */
        put_zeros(t, area_of(t, now->to + WORD), COMM_BYTES / WORD);
        call_reader(t, BPF_FUNC_get_current_comm, area_of(t, now->to + WORD), COMM_BYTES);
    } else if (now->opcode == SCRIPT_MEASURE) {
        /* Copied onto itself, for the count that this gives. */
        put_address(t, R3, area_of(t, now->a));
        call_reader(t, BPF_FUNC_probe_read_kernel_str, area_of(t, now->a), now->number);
        OPERATE_WITH(t, BPF_SUB, R0, 1);
        give_result(t);
    } else if (now->small == READ_EXACTLY) {
        read_buffer(t);
    } else {
        read_string(t);
    }
}
