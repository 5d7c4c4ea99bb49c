/* Single instructions of eBPF, and the short sequences that every part needs. */
#include "source/bpf/translate/translator.h"

struct sonde_error *ebpf_too_large(const struct script *script, uint32_t clause)
{
    return error_hint(script_error(&script->tree, *script_spot(script, clause),
                                   "this clause is too large for the kernel"),
                      "Split it in two, or give it fewer loops, branches or long strings.");
}

void refuse_size(struct translator *t)
{
    if (!t->error)
        t->error = ebpf_too_large(t->request->script, t->request->program->clause);
}

static uint32_t spot_in_hand(const struct translator *t)
{
    return t->now && t->now->spot != SPOT_OF_ENTRY ? t->now->spot
                                                   : t->request->program->clause << SPOT_SHIFT;
}

void refuse_instruction(struct translator *t, const char *what)
{
    const struct script *script = t->request->script;
    if (!t->error)
        t->error = script_error(&script->tree, *script_spot(script, spot_in_hand(t) >> SPOT_SHIFT),
                                "this clause runs in the kernel, which %s", what);
}

void put(struct translator *t, unsigned code, unsigned to, unsigned from, int64_t offset,
         int64_t immediate)
{
    if (offset != (int16_t)offset)
        refuse_size(t);
    VECTOR_PUSH(&t->out->instructions, (struct bpf_insn){(uint8_t)code, to & 0xf, from & 0xf,
                                                         (int16_t)offset, (int32_t)immediate});
}

static void put_wide(struct translator *t, unsigned to, unsigned kind, uint64_t number)
{
    put(t, BPF_LD | BPF_DW, to, kind, 0, (int32_t)number);
    put(t, 0, 0, 0, 0, (int32_t)(number >> 32));
}

void put_number(struct translator *t, unsigned to, uint64_t number)
{
    if (fits_immediate(number))
        OPERATE_WITH(t, BPF_MOV, to, (int64_t)number);
    else
        put_wide(t, to, 0, number);
}

void put_reference(struct translator *t, unsigned to, enum ebpf_reference reference)
{
    put_wide(t, to, reference == REFERENCE_CONTROL ? BPF_PSEUDO_MAP_VALUE : BPF_PSEUDO_MAP_FD,
             reference);
}

void take_cpu_int(struct translator *t, uint64_t variable)
{
    put_wide(t, R1, BPF_PSEUDO_BTF_ID, (uint32_t)variable);
    put_call(t, BPF_FUNC_this_cpu_ptr);
    put(t, BPF_LDX | BPF_MEM | BPF_W, R0, R0, (int64_t)(variable >> 32), 0);
}

void put_address(struct translator *t, unsigned to, struct area area)
{
    OPERATE(t, BPF_MOV, to, area.base);
    if (area.offset)
        OPERATE_WITH(t, BPF_ADD, to, area.offset);
}

void put_call(struct translator *t, enum bpf_func_id helper)
{
    put(t, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
    t->held = 0;
}

void put_disguise(struct translator *t, unsigned which)
{
    OPERATE_WITH(t, BPF_NEG, which, 0);
    OPERATE_WITH(t, BPF_NEG, which, 0);
}

size_t put_jump_if(struct translator *t, unsigned condition, unsigned which, int32_t number)
{
    put(t, BPF_JMP | condition, which, 0, 0, number);
    return t->out->instructions.count - 1;
}

size_t put_jump_on(struct translator *t, unsigned condition, unsigned left, unsigned right)
{
    put(t, BPF_JMP | condition | BPF_X, left, right, 0, 0);
    return t->out->instructions.count - 1;
}

void land_at(struct translator *t, size_t jump, size_t position)
{
    int64_t distance = (int64_t)(position - jump - 1);
    if (distance != (int16_t)distance)
        refuse_size(t);
    t->out->instructions.items[jump].off = (int16_t)distance;
}

void land_here(struct translator *t, size_t jump)
{
    land_at(t, jump, t->out->instructions.count);
}

void put_trouble(struct translator *t, enum script_trouble trouble)
{
    if (is_generated(t) && (trouble == TROUBLE_FAULT || trouble == TROUBLE_DIVISION))
        return STORE_NUMBER(t, t->failed.base, t->failed.offset, 1);
    struct ebpf_troubles *troubles = t->request->troubles;
    const uint32_t key = spot_in_hand(t) | trouble;
    if (!map_get(&troubles->indexes, key)) {
        if (troubles->all.count == EBPF_MOST_TROUBLES)
            return refuse_size(t);
        VECTOR_PUSH(&troubles->all, key);
        map_put(&troubles->indexes, key, troubles->all.count);
    }
    OPERATE_WITH(t, BPF_MOV, R5, 1);
    ATOMICALLY(t, BPF_ADD, R_CONTROL,
               (int64_t)(CONTROL(troubles) + (map_get(&troubles->indexes, key) - 1) * WORD), R5);
}

void put_trouble_if(struct translator *t, unsigned condition, unsigned which, int32_t number,
                    enum script_trouble trouble)
{
    unsigned opposite = condition == BPF_JEQ ? BPF_JNE : condition == BPF_JNE ? BPF_JEQ : BPF_JSGE;
    size_t is_well = put_jump_if(t, opposite, which, number);
    put_trouble(t, trouble);
    land_here(t, is_well);
}
