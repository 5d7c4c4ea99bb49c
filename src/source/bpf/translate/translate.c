/* The way through a program: its start, its jumps, its end, and the instructions that are simple.
 */
#include "arch/abi.h"
#include "arch/kernel.h"
#include "source/bpf/translate/translator.h"

void take_register(struct translator *t, unsigned to, unsigned number)
{
    const struct ebpf_request *request = t->request;
    if (request->context == CONTEXT_RESULT && number == abi_result_register) {
        LOAD_WORD(t, to, R_CONTEXT, request->result_offset);
        return put_disguise(t, to);
    }
    if (request->context == CONTEXT_PLAIN || request->context == CONTEXT_RESULT ||
        arch_saved_register_offset(number) < 0)
        return refuse_instruction(t, "does not give it that register");
    LOAD_WORD(t, to, R_CONTEXT, arch_saved_register_offset(number));
    if (request->context == CONTEXT_AFTER_RETURN && number == abi_stack_pointer)
        OPERATE_WITH(t, BPF_SUB, to, WORD);
}

void take_slot(struct translator *t, unsigned to, uint32_t slot)
{
    if (slot != t->held && is_in_frame(slot))
        LOAD_WORD(t, to, area_of(t, slot).base, area_of(t, slot).offset);
    else if (slot != t->held)
        take_register(t, to, (slot - BLOCK_REGISTERS) / WORD);
    else if (to != R0)
        OPERATE(t, BPF_MOV, to, R0);
    t->held = to == R0 ? slot : t->held;
}

/* Whether it gets the slot by take_slot or put_slots, before anything changes R0. */
static bool takes_from_register(const struct translator *t, const struct script_instruction *now,
                                uint32_t slot)
{
    if (entry_opcode(now) == SCRIPT_MAP_ADD)
        return (now->c <= 1 || slot - now->a >= now->c * WORD) &&
               key_area_words(t, now) == 1 + now->c;
    return (now->opcode >= SCRIPT_JUMP_IF_ZERO && now->opcode <= SCRIPT_JUMP_UNLESS_ZERO) ||
           (now->opcode >= SCRIPT_OPERATE && now->opcode <= SCRIPT_BAR) ||
           now->opcode == SCRIPT_MOVE || now->opcode == SCRIPT_LOAD ||
           now->opcode == SCRIPT_READ_TEXT || now->opcode == SCRIPT_READ_BYTES;
}

void give_result(struct translator *t)
{
    const uint32_t slot = t->held = t->now->to, next = t->at + 1;
    if (t->steps[next].is_target || !takes_from_register(t, &t->code[next], slot) ||
        !is_only_use(t, next, slot))
        STORE_WORD(t, area_of(t, slot).base, area_of(t, slot).offset, R0);
    t->has_result = true;
}

static void aim(struct translator *t, size_t jump, uint64_t step)
{
    VECTOR_PUSH(&t->fixups, (struct fixup){(uint32_t)jump, (uint32_t)step});
}

void put_return(struct translator *t)
{
    OPERATE_WITH(t, BPF_MOV, R0, t->request->passes_hit_on);
    put(t, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void put_end(struct translator *t)
{
    if (t->out->scratch_size && !t->request->is_guarded)
        STORE_NUMBER(t, R_SCRATCH, 0, 0);
    put_return(t);
}

/* Guarded programs share the first level of their CPU. Any other claims one of the rest. */
static void claim_scratch(struct translator *t)
{
    const struct ebpf_request *request = t->request;
    size_t has_it[EBPF_SCRATCH_LEVELS], count = 0;
    put_call(t, BPF_FUNC_get_smp_processor_id);
    OPERATE_WITH(t, BPF_MUL, R0, request->may_nest ? EBPF_SCRATCH_LEVELS : 1);
    OPERATE(t, BPF_MOV, R_KEPT, R0);
    do {
        if (!request->is_guarded)
            OPERATE_WITH(t, BPF_ADD, R_KEPT, 1);
        STORE_WORD(t, t->spare.base, t->spare.offset, R_KEPT);
        put_reference(t, R1, REFERENCE_SCRATCH);
        put_address(t, R2, t->spare);
        put_call(t, BPF_FUNC_map_lookup_elem);
        size_t is_missing = put_jump_if(t, BPF_JEQ, R0, 0);
        if (!request->is_guarded) {
            OPERATE_WITH(t, BPF_MOV, R1, 1);
            ATOMICALLY(t, BPF_XCHG, R0, 0, R1);
        }
        has_it[count++] = request->is_guarded ? put_jump(t) : put_jump_if(t, BPF_JEQ, R1, 0);
        land_here(t, is_missing);
    } while (!request->is_guarded && count < EBPF_SCRATCH_LEVELS - 1);
    put_trouble(t, TROUBLE_KERNEL_BUSY);
    put_return(t);
    while (count)
        land_here(t, has_it[--count]);
    OPERATE(t, BPF_MOV, R_SCRATCH, R0);
}

/* Ends the program unless the run is on, and is for this task. */
static void put_gate(struct translator *t)
{
    OPERATE(t, BPF_MOV, R_CONTEXT, R1);
    put_reference(t, R_CONTROL, REFERENCE_CONTROL);
    if (!t->request->is_called) {
        LOAD_WORD(t, R0, R_CONTROL, CONTROL(is_open));
        size_t is_open = put_jump_if(t, BPF_JNE, R0, 0);
        put_return(t);
        land_here(t, is_open);
        keep_to_scope(t);
    }
}

static void put_witness(struct translator *t)
{
    put_gate(t);
    take_cpu_int(t, t->request->busy_variable);
    put_trouble_if(t, BPF_JNE, R0, 0, TROUBLE_KERNEL_BUSY);
    put_return(t);
}

/*
 * From Linux 6.13 on, a program may be given one stack for each CPU, which tasks that preempt each
 * other would share. One with a tail call keeps the task's stack. The verifier removes this one.
 */
static void keep_stack_of_task(struct translator *t)
{
    OPERATE_WITH(t, BPF_MOV, R0, 0);
    size_t always = put_jump_if(t, BPF_JEQ, R0, 0);
    put_call(t, BPF_FUNC_tail_call);
    land_here(t, always);
}

static void put_start(struct translator *t)
{
    put_gate(t);
    if (t->request->is_uprobe)
        keep_stack_of_task(t);
    if (t->request->notes_interrupts)
        note_interrupt(t);
    /* All that one hit adds must go to one side, since the controller joins it into one row. */
    if (is_generated(t)) {
        LOAD_WORD(t, R0, R_CONTROL, CONTROL(side));
        STORE_WORD(t, t->side.base, t->side.offset, R0);
        STORE_NUMBER(t, t->failed.base, t->failed.offset, 0);
    }
    if (t->out->scratch_size)
        claim_scratch(t);
    zero_unset_words(t);
    if (t->out->has_loops) {
        put_number(t, R1, 0);
        STORE_WORD(t, t->turns.base, t->turns.offset, R1);
    }
    if (t->request->start)
        aim(t, put_jump(t), t->request->start);
}

static void translate_loop(struct translator *t)
{
    LOAD_WORD(t, R0, t->turns.base, t->turns.offset);
    OPERATE_WITH(t, BPF_ADD, R0, 1);
    STORE_WORD(t, t->turns.base, t->turns.offset, R0);
    aim(t, put_jump_if(t, BPF_JLE, R0, (int32_t)t->request->most_turns), t->now->number);
    put_trouble(t, TROUBLE_KERNEL_LOOP);
    put_end(t);
}

static void translate_exit(struct translator *t)
{
    take_slot(t, R1, t->now->a);
    OPERATE_WITH(t, BPF_AND, R1, UINT8_MAX);
    OPERATE_WITH(t, BPF_ADD, R1, 1);
    OPERATE_WITH(t, BPF_MOV, R0, 0);
    STORE_WORD(t, R_CONTROL, CONTROL(is_open), R0);
    ATOMICALLY(t, BPF_CMPXCHG, R_CONTROL, CONTROL(exit_status), R1);
    put_end(t);
}

/* A comparison whose truth only a jump wants becomes one jump. Gives whether it did. */
static bool fuse_with_jump(struct translator *t)
{
    const struct script_instruction *next = t->now + 1;
    if (!is_whole_comparison(t->now) || t->steps[t->at + 1].is_target || next->a != t->now->to ||
        (next->opcode != SCRIPT_JUMP_IF_ZERO && next->opcode != SCRIPT_JUMP_UNLESS_ZERO) ||
        !is_only_use(t, t->at + 1, next->a))
        return false;
    aim(t, translate_comparison(t, next->opcode == SCRIPT_JUMP_UNLESS_ZERO), next->number);
    t->at++;
    return true;
}

static const struct {
    enum bpf_func_id helper;
    bool is_high, is_low; /* half of what it gives */
} helpers[] = {
    [FACT_TIME] = {.helper = BPF_FUNC_ktime_get_ns},
    [FACT_PID] = {BPF_FUNC_get_current_pid_tgid, .is_high = true},
    [FACT_TID] = {BPF_FUNC_get_current_pid_tgid, .is_low = true},
    [FACT_UID] = {BPF_FUNC_get_current_uid_gid, .is_low = true},
    [FACT_GID] = {BPF_FUNC_get_current_uid_gid, .is_high = true},
    [FACT_CPU] = {.helper = BPF_FUNC_get_smp_processor_id},
    [FACT_NODE] = {.helper = BPF_FUNC_get_numa_node_id},
    [FACT_CGROUP] = {.helper = BPF_FUNC_get_current_cgroup_id},
    [FACT_RANDOM] = {BPF_FUNC_get_prandom_u32, .is_low = true},
    [FACT_TASK] = {.helper = BPF_FUNC_get_current_task},
    [FACT_JIFFIES] = {.helper = BPF_FUNC_jiffies64},
};

static void translate_fact(struct translator *t, enum script_fact fact)
{
    if (fact < COUNT_OF(helpers) && helpers[fact].helper) {
        put_call(t, helpers[fact].helper);
        if (helpers[fact].is_high)
            OPERATE_WITH(t, BPF_RSH, R0, 32);
        if (helpers[fact].is_low)
            put(t, BPF_ALU | BPF_MOV | BPF_X, R0, R0, 0, 0);
    } else if (fact == FACT_SPACE) {
        take_process(t);
        OPERATE_WITH(t, BPF_OR, R0, SPACE_OF_PROCESS);
    } else if (fact == FACT_COMMAND_PID) {
        take_command(t);
    } else if (fact == FACT_START_TIME) {
        LOAD_WORD(t, R0, R_CONTROL, CONTROL(start_ns));
    } else if (fact == FACT_CONTEXT) {
        OPERATE(t, BPF_MOV, R0, R_CONTEXT);
        put_disguise(t, R0);
    } else if (fact == FACT_PC) {
        take_register(t, R0, abi_program_counter);
    } else if (fact == FACT_CPU_INT) {
        take_cpu_int(t, t->now->number);
    } else if (fact == FACT_TROUBLE && is_generated(t)) {
        LOAD_WORD(t, R0, t->failed.base, t->failed.offset);
        STORE_NUMBER(t, t->failed.base, t->failed.offset, 0);
    } else if (fact == FACT_TROUBLE) {
        put_number(t, R0, 0);
    } else {
        refuse_instruction(t, "cannot read a thread's own variables");
    }
}

static void translate_address(struct translator *t)
{
    if (t->request->context != CONTEXT_REGISTERS)
        return refuse_instruction(t, "cannot find a global variable at this function's return");
    take_register(t, R0, abi_program_counter);
    put_number(t, R1, t->now->number - t->request->address);
    OPERATE(t, BPF_ADD, R0, R1);
}

/* With the types of BTF, a word may be a pointer to the verifier. */
static void translate_context(struct translator *t)
{
    static const uint8_t sizes[] = {[1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [WORD] = BPF_DW};
    put(t, BPF_LDX | BPF_MEM | sizes[t->now->small], R0, R_CONTEXT, (int64_t)t->now->number, 0);
    if (!t->request->is_guarded)
        put_disguise(t, R0);
}

static void translate_slot_address(struct translator *t)
{
    if (!is_in_frame(t->now->a))
        put_slots(t, t->register_copy, t->now->a, 1);
    put_address(t, R0, is_in_frame(t->now->a) ? area_of(t, t->now->a) : t->register_copy);
    put_disguise(t, R0);
}

/* For those that leave their result in R0. Gives false for any other. */
static bool translate_value(struct translator *t, const struct script_instruction *now)
{
    if (now->opcode == SCRIPT_TROUBLE)
        put_trouble(t, now->small);
    if (now->opcode == SCRIPT_CONSTANT || now->opcode == SCRIPT_TROUBLE)
        put_number(t, R0, now->opcode == SCRIPT_CONSTANT ? now->number : 0);
    else if (now->opcode == SCRIPT_MOVE)
        take_slot(t, R0, now->a);
    else if (now->opcode == SCRIPT_FACT)
        translate_fact(t, now->small);
    else if (now->opcode == SCRIPT_ADDRESS)
        translate_address(t);
    else if (now->opcode == SCRIPT_CONTEXT)
        translate_context(t);
    else if (now->opcode == SCRIPT_SLOT_ADDRESS)
        translate_slot_address(t);
    else
        return false;
    give_result(t);
    return true;
}

// NOLINTNEXTLINE(readability-function-*): one case an instruction
static void translate_instruction(struct translator *t, const struct script_instruction *now)
{
    switch (now->opcode) {
    case SCRIPT_END:
        return put_end(t);
    case SCRIPT_JUMP:
        return aim(t, put_jump(t), now->number);
    case SCRIPT_JUMP_IF_ZERO:
    case SCRIPT_JUMP_UNLESS_ZERO:
        take_slot(t, R0, now->a);
        return aim(t, put_jump_if(t, now->opcode == SCRIPT_JUMP_IF_ZERO ? BPF_JEQ : BPF_JNE, R0, 0),
                   now->number);
    case SCRIPT_LOOP:
        return translate_loop(t);
    case SCRIPT_COPY:
        return now->number ? put_slots(t, area_of(t, now->to), now->a, now->number) : (void)0;
    case SCRIPT_CLEAR:
        return put_zeros(t, area_of(t, now->to), now->number);
    case SCRIPT_OPERATE:
    case SCRIPT_OPERATE_CONSTANT:
        return fuse_with_jump(t) ? (void)0 : translate_operation(t);
    case SCRIPT_EXTEND:
        return translate_extension(t);
    case SCRIPT_BAR:
        return translate_bar(t);
    case SCRIPT_LOAD:
        return translate_load(t);
    case SCRIPT_READ_BYTES:
        return translate_bytes(t);
    case SCRIPT_READ_TEXT:
    case SCRIPT_NAME:
    case SCRIPT_TEXT:
    case SCRIPT_MEASURE:
        return translate_text(t);
    case SCRIPT_STACK:
        return translate_stack(t);
    case SCRIPT_ACT:
        return translate_action(t);
    case SCRIPT_JOIN:
        return translate_join(t);
    case SCRIPT_EXIT:
        return translate_exit(t);
    case SCRIPT_SIGNAL:
        take_slot(t, R1, now->a);
        put_call(t, BPF_FUNC_send_signal);
        return put_trouble_if(t, BPF_JNE, R0, 0, TROUBLE_NO_SUCH_SIGNAL);
    case SCRIPT_KEPT_TROUBLE:
        return;
    default:
        if (entry_opcode(now))
            translate_entry(t);
        else if (!translate_value(t, now))
            refuse_instruction(t, "cannot do this");
    }
}

struct sonde_error *ebpf_translate(const struct ebpf_request *request, struct ebpf_code *out)
{
    const struct script_program *program = request->program;
    SCOPED_FREE struct step *steps = NEW_ARRAY(struct step, program->count + 1);
    SCOPED_FREE struct frame_word *words = NEW_ARRAY(struct frame_word, SCRIPT_FRAME_WORDS);
    struct translator t = {request, program->code,  program->count,
                           out,     .steps = steps, .words = words};
    if (request->busy_variable) {
        put_witness(&t);
        return t.error;
    }
    plan_frame(&t);
    put_start(&t);
    for (; t.at < t.count && !t.error; t.at = following(&t, t.at)) {
        if (!steps[t.at].is_reached)
            continue;
        steps[t.at].position = (uint32_t)out->instructions.count;
        t.held = t.has_result && !steps[t.at].is_target ? t.held : 0;
        t.has_result = false;
        t.now = &t.code[t.at];
        translate_instruction(&t, t.now);
    }
    VECTOR_EACH (fixup, &t.fixups)
        land_at(&t, fixup->jump, steps[fixup->step].position);
    VECTOR_FREE(&t.fixups);
    return t.error;
}
