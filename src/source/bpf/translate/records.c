/* What a clause sends to the controller through the ring: actions, and the frames of new stacks. */
#include "arch/unwind.h"
#include "source/bpf/translate/translator.h"

enum {
    HEAD_SIZE = sizeof(struct ebpf_record),
    JOINED_BYTES = 16384,
    STACK_HEAD = HEAD_SIZE + 2 * WORD,
};

_Static_assert(HEAD_SIZE == KERNEL_ACTION_HEAD * WORD, "a pack has room for a record's head");

uint32_t record_area_words(const struct script_instruction *instruction)
{
    if (instruction->opcode == SCRIPT_JOIN)
        return (HEAD_SIZE + JOINED_BYTES + SCRIPT_MAX_TEXT) / WORD + 1;
    return instruction->opcode == SCRIPT_STACK ? STACK_HEAD / WORD + (uint32_t)instruction->number
                                               : 0;
}

static void put_head(struct translator *t, struct area record, uint64_t action)
{
    if (t->request->is_timed) {
        put_call(t, BPF_FUNC_ktime_get_ns);
        STORE_WORD(t, record.base, record.offset, R0);
    } else {
        put_zeros(t, record, 1);
    }
    STORE_NUMBER(t, record.base, record.offset + WORD, (int64_t)action);
}

/* R3 has the size. Nobody is woken, since the controller looks often enough. */
static void send(struct translator *t, struct area record)
{
    put_reference(t, R1, REFERENCE_RING);
    put_address(t, R2, record);
    OPERATE_WITH(t, BPF_MOV, R4, BPF_RB_NO_WAKEUP);
    put_call(t, BPF_FUNC_ringbuf_output);
}

void translate_action(struct translator *t)
{
    put_head(t, area_of(t, t->now->a), t->now->number);
    put_number(t, R3, (uint64_t)t->now->c * WORD);
    send(t, area_of(t, t->now->a));
    put_trouble_if(t, BPF_JNE, R0, 0, TROUBLE_LOST_LINE);
}

/*
 * The strings follow each other, each with its NUL. How many bytes they take is kept in the
 * record's head meanwhile, where the verifier forgets it and so checks the loop only once a turn.
 */
void translate_join(struct translator *t)
{
    const struct area record = t->record, list = area_after(record, WORD);
    put_slots(t, list, t->now->a, 1);
    put_zeros(t, record, 1);
    OPERATE_WITH(t, BPF_MOV, R_KEPT, 0);
    size_t top = t->out->instructions.count;
    LOAD_WORD(t, R3, list.base, list.offset);
    OPERATE(t, BPF_ADD, R3, R_KEPT);
    put_address(t, R1, t->spare);
    put_number(t, R2, WORD);
    put_call(t, BPF_FUNC_probe_read);
    put_trouble_if(t, BPF_JSLT, R0, 0, TROUBLE_FAULT);
    LOAD_WORD(t, R3, t->spare.base, t->spare.offset);
    size_t is_last = put_jump_if(t, BPF_JEQ, R3, 0);
    size_t are_too_many = put_jump_if(t, BPF_JEQ, R_KEPT, (int32_t)t->now->c * WORD);
    LOAD_WORD(t, R2, record.base, record.offset);
    size_t are_too_long = put_jump_if(t, BPF_JGT, R2, JOINED_BYTES);
    put_address(t, R1, area_after(record, HEAD_SIZE));
    OPERATE(t, BPF_ADD, R1, R2);
    put_number(t, R2, SCRIPT_MAX_TEXT + 1);
    put_call(t, BPF_FUNC_probe_read_str);
    put_trouble_if(t, BPF_JEQ, R0, SCRIPT_MAX_TEXT + 1, TROUBLE_CUT);
    size_t is_read = put_jump_if(t, BPF_JSGT, R0, 0);
    put_trouble(t, TROUBLE_FAULT);
    OPERATE_WITH(t, BPF_MOV, R0, 1);
    land_here(t, is_read);
    ATOMICALLY(t, BPF_ADD, record.base, record.offset, R0);
    OPERATE_WITH(t, BPF_ADD, R_KEPT, WORD);
    land_at(t, put_jump(t), top);

    land_here(t, are_too_many);
    land_here(t, are_too_long);
    put_trouble(t, TROUBLE_CUT);
    land_here(t, is_last);
    LOAD_WORD(t, R_KEPT, record.base, record.offset);
    size_t is_impossible = put_jump_if(t, BPF_JGT, R_KEPT, JOINED_BYTES + SCRIPT_MAX_TEXT + 1);
    put_head(t, record, t->now->number);
    put_address(t, R3, (struct area){R_KEPT, HEAD_SIZE});
    send(t, record);
    put_trouble_if(t, BPF_JNE, R0, 0, TROUBLE_LOST_LINE);
    land_here(t, is_impossible);
}

/* Mixes the frames, which end with a 0, into R0. */
static void hash_frames(struct translator *t, struct area frames, uint64_t depth)
{
    put_number(t, R3, CACHE_HASH_FACTOR);
    put_address(t, R1, frames);
    OPERATE_WITH(t, BPF_MOV, R4, (int64_t)depth);
    size_t top = t->out->instructions.count;
    LOAD_WORD(t, R2, R1, 0);
    size_t has_ended = put_jump_if(t, BPF_JEQ, R2, 0);
    OPERATE(t, BPF_XOR, R0, R2);
    OPERATE(t, BPF_MUL, R0, R3);
    OPERATE(t, BPF_MOV, R2, R0);
    OPERATE_WITH(t, BPF_RSH, R2, 32);
    OPERATE(t, BPF_XOR, R0, R2);
    OPERATE_WITH(t, BPF_ADD, R1, WORD);
    OPERATE_WITH(t, BPF_SUB, R4, 1);
    land_at(t, put_jump_if(t, BPF_JNE, R4, 0), top);
    land_here(t, has_ended);
}

/* Reads the program's word at R3 into the frame at the offset R_KEPT. It is 0 after a fault. */
static void read_frame(struct translator *t, struct area frames)
{
    put_address(t, R1, frames);
    OPERATE(t, BPF_ADD, R1, R_KEPT);
    put_number(t, R2, WORD);
    put_call(t, BPF_FUNC_probe_read_user);
}

/*
 * At a function's entry or return, the frame pointer is its caller's, and the kernel would leave
 * that caller out. R_KEPT gets the size of the frames.
 */
static void walk_from_entry(struct translator *t, struct area frames, int32_t size)
{
    const struct ebpf_request *request = t->request;
    const bool has_returned = request->context == CONTEXT_AFTER_RETURN;
    const int32_t first = has_returned || t->now->small == STACK_FROM_ENTRY ? WORD : 0;
    put_zeros(t, frames, (uint64_t)size / WORD);
    take_register(t, R1, UNWIND_PC);
    OPERATE_WITH(t, BPF_ADD, R1, (int64_t)(request->entry - request->address));
    STORE_WORD(t, frames.base, frames.offset, R1);
    OPERATE_WITH(t, BPF_MOV, R_KEPT, first);
    if (!has_returned && first < size) {
        take_register(t, R3, UNWIND_SP);
        read_frame(t, frames);
        OPERATE_WITH(t, BPF_ADD, R_KEPT, WORD);
    }
    take_register(t, R3, UNWIND_FP);
    size_t top = t->out->instructions.count;
    size_t is_full = put_jump_if(t, BPF_JGE, R_KEPT, size);
    STORE_WORD(t, t->spare.base, t->spare.offset, R3);
    OPERATE_WITH(t, BPF_ADD, R3, WORD);
    read_frame(t, frames);
    size_t has_ended = put_jump_if(t, BPF_JNE, R0, 0);
    OPERATE_WITH(t, BPF_ADD, R_KEPT, WORD);
    LOAD_WORD(t, R3, t->spare.base, t->spare.offset);
    put_address(t, R1, t->spare);
    put_number(t, R2, WORD);
    put_call(t, BPF_FUNC_probe_read_user);
    LOAD_WORD(t, R3, t->spare.base, t->spare.offset);
    land_at(t, put_jump(t), top);
    land_here(t, is_full);
    land_here(t, has_ended);
    /* An addition in memory makes the verifier forget the size, and check what follows only once.
     */
    put_zeros(t, t->spare, 1);
    ATOMICALLY(t, BPF_ADD, t->spare.base, t->spare.offset, R_KEPT);
    LOAD_WORD(t, R_KEPT, t->spare.base, t->spare.offset);
}

static void take_frames(struct translator *t, struct area frames, int32_t size)
{
    if (!t->now->c && t->now->small != STACK_FROM_HERE)
        return walk_from_entry(t, frames, size);
    OPERATE(t, BPF_MOV, R1, R_CONTEXT);
    put_address(t, R2, frames);
    put_number(t, R3, (uint64_t)size);
    put_number(t, R4, t->now->c ? t->request->own_frames : BPF_F_USER_STACK);
    put_call(t, BPF_FUNC_get_stack);
    OPERATE(t, BPF_MOV, R_KEPT, R0);
}

static void call_on_stacks(struct translator *t, struct area number, enum bpf_func_id helper)
{
    put_reference(t, R1, REFERENCE_STACKS);
    put_address(t, R2, number);
    put_call(t, helper);
}

/* The number is a hash of the frames, which are sent until they have got through once. */
static void number_by_frames(struct translator *t)
{
    const bool is_kernels = t->now->c;
    const int32_t size = (int32_t)t->now->number * WORD;
    const struct area number = area_after(t->record, HEAD_SIZE);
    take_frames(t, area_after(t->record, STACK_HEAD), size);
    OPERATE_WITH(t, BPF_MOV, R0, 0);
    size_t is_empty = put_jump_if(t, BPF_JSLE, R_KEPT, 0);
    size_t is_impossible = put_jump_if(t, BPF_JSGT, R_KEPT, size);
    if (!is_kernels)
        take_process(t);
    STORE_WORD(t, number.base, number.offset + WORD, R0);
    OPERATE_WITH(t, BPF_LSH, R0, 40);
    hash_frames(t, area_after(t->record, STACK_HEAD), t->now->number);
    OPERATE_WITH(t, BPF_RSH, R0, 2);
    put_number(t, R1, EBPF_STACK_MARK);
    OPERATE(t, BPF_OR, R0, R1);
    STORE_WORD(t, number.base, number.offset, R0);

    call_on_stacks(t, number, BPF_FUNC_map_lookup_elem);
    size_t is_known = put_jump_if(t, BPF_JNE, R0, 0);
    put_zeros(t, t->record, KERNEL_ACTION_HEAD);
    put_address(t, R3, (struct area){R_KEPT, STACK_HEAD});
    send(t, t->record);
    size_t is_lost = put_jump_if(t, BPF_JNE, R0, 0);
    put_address(t, R3, number);
    put_number(t, R4, BPF_NOEXIST);
    call_on_stacks(t, number, BPF_FUNC_map_update_elem);
    land_here(t, is_known);
    land_here(t, is_lost);
    LOAD_WORD(t, R0, number.base, number.offset);
    land_here(t, is_empty);
    land_here(t, is_impossible);
}

/* The kernel's table is the quicker way, but has no room for a stack whose bucket is taken. */
void translate_stack(struct translator *t)
{
    size_t is_in_table = 0;
    if (t->now->c && t->now->number == EBPF_TABLE_DEPTH && t->request->has_stack_table) {
        OPERATE(t, BPF_MOV, R1, R_CONTEXT);
        put_reference(t, R2, REFERENCE_STACK_TABLE);
        put_number(t, R3, t->request->own_frames);
        put_call(t, BPF_FUNC_get_stackid);
        OPERATE(t, BPF_MOV, R1, R0);
        put_number(t, R0, EBPF_STACK_MARK + 1);
        OPERATE(t, BPF_ADD, R0, R1);
        is_in_table = put_jump_if(t, BPF_JSGE, R1, 0);
    }
    number_by_frames(t);
    if (is_in_table)
        land_here(t, is_in_table);
    give_result(t);
}
