/* The instructions of a shortcut that compute a value, and where it keeps values. */
#include "arch/x86_64/inline.h"
#include "arch/x86_64/routines.h"
#include "arch/x86_64/shortcut_writer.h"
#include "runtime/script/values.h"

enum {
    DWARF_RCX = 2,
    DWARF_RSP = 7,
    GENERAL_REGISTERS = 16,
};

static struct slot_fact *fact_about(const struct shortcut_writer *w, uint32_t slot)
{
    VECTOR_EACH (fact, &w->facts)
        if (fact->slot == slot)
            return fact;
    return NULL;
}

bool slot_is_constant(const struct shortcut_writer *w, uint32_t slot, uint64_t *out)
{
    const struct slot_fact *fact = fact_about(w, slot);
    *out = fact ? fact->number : 0;
    return fact && fact->is_constant;
}

static machine_operand program_register(struct shortcut_writer *w, uint32_t number,
                                        machine_operand spare)
{
    static const int saved_at[] = {SLOT_RAX, SLOT_RDX, SLOT_RCX};
    if (number <= DWARF_RCX)
        return AT(RSP, saved_at[number], WORD);
    if (number != DWARF_RSP)
        return in_register(ZydisRegisterEncode(ZYDIS_REGCLASS_GPR64, register_encoding(number)));
    ASSEMBLE(w, LEA, spare, AT(RSP, RED_ZONE + 2 * WORD, WORD));
    return spare;
}

machine_operand slot_operand(struct shortcut_writer *w, uint32_t slot, machine_operand spare)
{
    uint64_t number;
    if (slot - BLOCK_REGISTERS < GENERAL_REGISTERS * WORD)
        return program_register(w, (slot - BLOCK_REGISTERS) / WORD, spare);
    w->is_broken |= slot < SCRIPT_SLOT_OF(frame);
    if (slot_is_constant(w, slot, &number) && fits_immediate(number))
        return immediate(number);
    if (slot_is_constant(w, slot, &number)) {
        ASSEMBLE(w, MOV, spare, immediate(number));
        return spare;
    }
    const struct slot_fact *fact = fact_about(w, slot);
    map_put(fact ? &w->read_writes : &w->read_slots, fact ? fact->write : slot, true);
    return IN_BLOCK(slot, WORD);
}

void load_slot(struct shortcut_writer *w, machine_operand to, uint32_t slot)
{
    machine_operand from = w->in_rax == slot ? RAX : slot_operand(w, slot, to);
    if (from.type != ZYDIS_OPERAND_TYPE_REGISTER || from.reg.value != to.reg.value)
        ASSEMBLE(w, MOV, to, from);
    if (to.reg.value == ZYDIS_REGISTER_RAX)
        w->in_rax = slot;
}

/* Gives whether it must be stored. */
static bool note_write(struct shortcut_writer *w, struct slot_fact fact)
{
    struct slot_fact *old = fact_about(w, fact.slot);
    fact.write = w->writes++;
    if (old)
        *old = fact;
    else
        VECTOR_PUSH(&w->facts, fact);
    return !w->is_final || map_get(&w->read_writes, fact.write) ||
           map_get(&w->read_slots, fact.slot);
}

void put_rax(struct shortcut_writer *w, uint32_t slot)
{
    if (note_write(w, (struct slot_fact){.slot = slot}))
        ASSEMBLE(w, MOV, IN_BLOCK(slot, WORD), RAX);
    w->in_rax = slot;
}

void put_constant(struct shortcut_writer *w, uint32_t slot, uint64_t number)
{
    w->in_rax = w->in_rax == slot ? 0 : w->in_rax;
    if (note_write(w, (struct slot_fact){slot, .is_constant = true, .number = number})) {
        machine_operand from = slot_operand(w, slot, RDX);
        ASSEMBLE(w, MOV, IN_BLOCK(slot, WORD), from);
    }
}

static bool copy_words(struct shortcut_writer *w, uint32_t to, uint32_t from, uint64_t count)
{
    for (uint32_t i = 0; count <= MOST_WORDS && i < count; i++) {
        uint64_t number = 0;
        if (!from || slot_is_constant(w, from + i * WORD, &number)) {
            put_constant(w, to + i * WORD, number);
            continue;
        }
        load_slot(w, RAX, from + i * WORD);
        put_rax(w, to + i * WORD);
    }
    return count <= MOST_WORDS;
}

/* Of a text or a pack only if its length is a constant; else more than MOST_WORDS. */
static uint64_t count_words(const struct shortcut_writer *w, uint32_t slot, uint64_t count)
{
    uint64_t length;
    return count == SCRIPT_VARIABLE_SIZE && slot_is_constant(w, slot, &length)
               ? script_text_words(&length)
               : count;
}

static bool write_pack(struct shortcut_writer *w, const struct script_instruction *now)
{
    uint64_t size, count = count_words(w, now->a, now->number);
    if (!slot_is_constant(w, now->to, &size) ||
        !copy_words(w, now->to + WORD + (uint32_t)size, now->a, count))
        return false;
    put_constant(w, now->to, size + count * WORD);
    return true;
}

static bool write_text(struct shortcut_writer *w, const struct script_instruction *now)
{
    uint64_t words = script_text_words(&now->number);
    for (uint32_t i = 0; words <= MOST_WORDS && i < words; i++)
        put_constant(w, now->to + i * WORD, i ? ((const uint64_t *)(now + 1))[i - 1] : now->number);
    return words <= MOST_WORDS;
}

static void write_shift(struct shortcut_writer *w, enum fetch_operation operation,
                        machine_operand by)
{
    if (by.type != ZYDIS_OPERAND_TYPE_IMMEDIATE || by.imm.u > 63) {
        ASSEMBLE(w, MOV, RCX, by);
        ASSEMBLE(w, CMP, RCX, immediate(63));
        give_up_if(w, IF_BELOW_OR_EQUAL | NEGATED);
        by = REGISTER(CL);
    }
    if (operation == FETCH_SHIFT_LEFT)
        ASSEMBLE(w, SHL, RAX, by);
    else if (operation == FETCH_SHIFT_RIGHT)
        ASSEMBLE(w, SHR, RAX, by);
    else
        ASSEMBLE(w, SAR, RAX, by);
}

/* Only the C code counts a division by 0, and the CPU would trap at some by -1. */
static void write_division(struct shortcut_writer *w, enum fetch_operation operation,
                           machine_operand by)
{
    ASSEMBLE(w, MOV, RCX, by);
    ASSEMBLE(w, LEA, RDX, AT(RCX, 1, WORD));
    ASSEMBLE(w, CMP, RDX, immediate(1));
    give_up_if(w, IF_BELOW_OR_EQUAL);
    if (operation == FETCH_DIVIDE || operation == FETCH_REMAINDER) {
        ASSEMBLE(w, XOR, EDX, EDX);
        ASSEMBLE(w, DIV, RCX);
    } else {
        assemble(w->code, ZYDIS_MNEMONIC_CQO, NULL, 0);
        ASSEMBLE(w, IDIV, RCX);
    }
    if (operation >= FETCH_REMAINDER)
        ASSEMBLE(w, MOV, RAX, RDX);
}

/* Of rax and `b`. */
static void write_operation(struct shortcut_writer *w, enum fetch_operation operation,
                            machine_operand b)
{
    static const ZydisMnemonic plain[] = {ZYDIS_MNEMONIC_ADD,  ZYDIS_MNEMONIC_SUB,
                                          ZYDIS_MNEMONIC_IMUL, ZYDIS_MNEMONIC_AND,
                                          ZYDIS_MNEMONIC_OR,   ZYDIS_MNEMONIC_XOR};
    if (operation == FETCH_MULTIPLY && b.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        ASSEMBLE(w, IMUL, RAX, RAX, b);
    } else if (operation <= FETCH_XOR) {
        w->is_broken |= !assemble(w->code, plain[operation], (machine_operand[]){RAX, b}, 2);
    } else if (operation <= FETCH_SHIFT_RIGHT_SIGNED) {
        write_shift(w, operation, b);
    } else if (fetch_is_division(operation)) {
        write_division(w, operation, b);
    } else {
        const uint8_t set_al[] = {0x0f, (uint8_t)(0x90 | condition_of(operation, true)), 0xc0};
        ASSEMBLE(w, CMP, RAX, b);
        buffer_append(w->code, set_al, sizeof set_al);
        ASSEMBLE(w, MOVZX, EAX, REGISTER(AL));
    }
}

static bool write_operate(struct shortcut_writer *w, const struct script_instruction *now)
{
    uint64_t a, number = now->number;
    bool has_constant =
        now->opcode == SCRIPT_OPERATE_CONSTANT || slot_is_constant(w, now->b, &number);
    if (now->small > FETCH_GREATER_EQUAL_SIGNED)
        return false;
    if (has_constant && slot_is_constant(w, now->a, &a) &&
        (number || !fetch_is_division(now->small))) {
        put_constant(w, now->to, fetch_operate(now->small, a, number));
        return true;
    }
    machine_operand b = has_constant && fits_immediate(number) ? immediate(number) : RCX;
    if (!has_constant && w->in_rax != now->b)
        b = slot_operand(w, now->b, RCX);
    else if (b.type == ZYDIS_OPERAND_TYPE_REGISTER)
        ASSEMBLE(w, MOV, RCX, has_constant ? immediate(number) : RAX);
    load_slot(w, RAX, now->a);
    write_operation(w, now->small, b);
    put_rax(w, now->to);
    return true;
}

static void write_extension(struct shortcut_writer *w, unsigned bits, bool is_signed)
{
    write_shift(w, FETCH_SHIFT_LEFT, immediate((64 - bits) & 63));
    write_shift(w, is_signed ? FETCH_SHIFT_RIGHT_SIGNED : FETCH_SHIFT_RIGHT,
                immediate((64 - bits) & 63));
}

/* As hist_bar, and 0 for a negative number. */
static void write_bar(struct shortcut_writer *w, unsigned bits)
{
    ASSEMBLE(w, MOV, RDX, RAX);
    ASSEMBLE(w, MOV, RCX, RAX);
    ASSEMBLE(w, OR, RCX, immediate(1U << bits));
    ASSEMBLE(w, BSR, RCX, RCX);
    if (bits)
        ASSEMBLE(w, SUB, ECX, immediate(bits));
    ASSEMBLE(w, SHR, RAX, REGISTER(CL));
    if (bits)
        ASSEMBLE(w, SHL, ECX, immediate(bits));
    ASSEMBLE(w, LEA, RAX, indexed(ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RCX, 1, 1, WORD));
    ASSEMBLE(w, XOR, ECX, ECX);
    ASSEMBLE(w, TEST, RDX, RDX);
    ASSEMBLE(w, CMOVS, RAX, RCX);
}

/* As safe_is_known, for `size` bytes at rax. */
static void write_page_check(struct shortcut_writer *w, unsigned size)
{
    const uint32_t reader =
        BLOCK_HEADER_SIZE + BLOCK_STACK_SIZE + offsetof(struct probe_scratch, fetch.reader);
    const uint32_t pages = reader + offsetof(struct safe_reader, pages);
    _Static_assert(SAFE_PAGE_SLOTS == 256 && sizeof(struct readable_page) == 16, "the slots");
    ASSEMBLE(w, CMP, IN_BLOCK(offsetof(struct thread_block, has_scratch), HALF), immediate(0));
    give_up_if(w, IF_EQUAL);
    ASSEMBLE(w, MOV, RCX, RAX);
    ASSEMBLE(w, SHR, RCX, immediate(PAGE_BITS));
    ASSEMBLE(w, MOVZX, ECX, REGISTER(CL));
    ASSEMBLE(w, ADD, ECX, ECX);
    /* The slot is the first byte's and the page the last one's, so the two must be the same. */
    ASSEMBLE(w, LEA, RDX, AT(RAX, size - 1, WORD));
    ASSEMBLE(w, SHR, RDX, immediate(PAGE_BITS));
    ASSEMBLE(w, CMP, indexed(BLOCK_BASE, ZYDIS_REGISTER_RCX, WORD, pages, WORD), RDX);
    give_up_if(w, IF_EQUAL | NEGATED);
    ASSEMBLE(w, MOV, RDX, IN_BLOCK(BLOCK_CONTROL, WORD));
    ASSEMBLE(w, MOV, EDX, AT(RDX, offsetof(struct control, period), HALF));
    ASSEMBLE(w, OR, RDX, IN_BLOCK(reader + offsetof(struct safe_reader, tenant), WORD));
    ASSEMBLE(w, CMP, indexed(BLOCK_BASE, ZYDIS_REGISTER_RCX, WORD, pages + WORD, WORD), RDX);
    give_up_if(w, IF_EQUAL | NEGATED);
}

static bool write_load(struct shortcut_writer *w, const struct script_instruction *now)
{
    if (!fits_immediate(now->number) || (now->small & (now->small - 1)))
        return false;
    load_slot(w, RAX, now->a);
    if (now->number)
        ASSEMBLE(w, ADD, RAX, immediate(now->number));
    if (!now->c)
        write_page_check(w, now->small);
    if (now->small < HALF)
        ASSEMBLE(w, MOVZX, EAX, AT(RAX, 0, now->small));
    else
        ASSEMBLE(w, MOV, now->small == HALF ? EAX : RAX, AT(RAX, 0, now->small));
    put_rax(w, now->to);
    return true;
}

/* As script_clock_ns. */
static void write_clock(struct shortcut_writer *w)
{
    const size_t clocks = offsetof(struct store_header, clocks);
    _Static_assert(sizeof(struct script_clock) == 16, "a clock");
    ASSEMBLE(w, MOV, RAX, OF_THREAD(stores[0].header, WORD));
    ASSEMBLE(w, MOV, ECX, AT(RAX, offsetof(struct store_header, clock), HALF));
    ASSEMBLE(w, AND, ECX, immediate(STORE_CLOCKS - 1));
    ASSEMBLE(w, SHL, ECX, immediate(4));
    ASSEMBLE(w, ADD, RCX, RAX);
    assemble(w->code, ZYDIS_MNEMONIC_RDTSC, NULL, 0);
    ASSEMBLE(w, SHL, RDX, immediate(32));
    ASSEMBLE(w, OR, RAX, RDX);
    ASSEMBLE(w, MUL, AT(RCX, clocks + offsetof(struct script_clock, slope), WORD));
    ASSEMBLE(w, SHL, RDX, immediate(32));
    ASSEMBLE(w, SHR, RAX, immediate(32));
    ASSEMBLE(w, ADD, RDX, AT(RCX, clocks + offsetof(struct script_clock, offset), WORD));
    ASSEMBLE(w, ADD, RAX, RDX);
}

static void write_time(struct shortcut_writer *w)
{
    SCOPED_FREE label if_known = {0};
    if (w->has_time) {
        ASSEMBLE(w, MOV, RAX, OF_THREAD(hit_ns, WORD));
        ASSEMBLE(w, TEST, RAX, RAX);
        assemble_jump(w->code, IF_EQUAL | NEGATED, &if_known);
    }
    write_clock(w);
    ASSEMBLE(w, MOV, OF_THREAD(hit_ns, WORD), RAX);
    place_label(w->code, &if_known, w->code->size);
    w->has_time = true;
}

/* As the interpreter does. */
static void write_random(struct shortcut_writer *w)
{
    ASSEMBLE(w, MOV, RAX, immediate(CACHE_HASH_FACTOR));
    ASSEMBLE(w, ADD, RAX, OF_THREAD(random, WORD));
    ASSEMBLE(w, MOV, OF_THREAD(random, WORD), RAX);
    ASSEMBLE(w, MOV, RDX, immediate(SCRIPT_RANDOM_MASK));
    ASSEMBLE(w, XOR, RDX, RAX);
    ASSEMBLE(w, MUL, RDX);
    ASSEMBLE(w, XOR, EAX, EDX);
}

static bool write_fact(struct shortcut_writer *w, const struct script_instruction *now)
{
    switch (now->small) {
    case FACT_PC:
    case FACT_ENTRY:
        put_constant(w, now->to, now->small == FACT_PC ? w->site : w->task->entry);
        return true;
    case FACT_TIME:
        write_time(w);
        break;
    case FACT_RANDOM:
        write_random(w);
        break;
    case FACT_PID:
        ASSEMBLE(w, MOV, EAX, OF_THREAD(pid, HALF));
        break;
    case FACT_TID:
        ASSEMBLE(w, MOV, EAX, OF_THREAD(tid, HALF));
        ASSEMBLE(w, TEST, EAX, EAX);
        give_up_if(w, IF_EQUAL);
        break;
    case FACT_SPACE:
        ASSEMBLE(w, MOV, RAX, OF_THREAD(space, WORD));
        break;
    case FACT_START_TIME:
    case FACT_COMMAND_PID:
        ASSEMBLE(w, MOV, RAX, OF_THREAD(stores[0].header, WORD));
        ASSEMBLE(w, MOV, RAX,
                 AT(RAX,
                    now->small == FACT_START_TIME ? offsetof(struct store_header, start_ns)
                                                  : offsetof(struct store_header, command_pid),
                    WORD));
        break;
    default:
        return false;
    }
    put_rax(w, now->to);
    return true;
}

bool write_value_instruction(struct shortcut_writer *w, const struct script_instruction *now)
{
    switch (now->opcode) {
    case SCRIPT_CONSTANT:
    case SCRIPT_ADDRESS:
        put_constant(w, now->to, now->number + (now->opcode == SCRIPT_ADDRESS ? w->task->bias : 0));
        return true;
    case SCRIPT_MOVE:
        return copy_words(w, now->to, now->a, 1);
    case SCRIPT_COPY:
        return copy_words(w, now->to, now->a, count_words(w, now->a, now->number));
    case SCRIPT_CLEAR:
        return copy_words(w, now->to, 0, now->number);
    case SCRIPT_TEXT:
        return write_text(w, now);
    case SCRIPT_PACK:
        return write_pack(w, now);
    case SCRIPT_OPERATE:
    case SCRIPT_OPERATE_CONSTANT:
        return write_operate(w, now);
    case SCRIPT_EXTEND:
    case SCRIPT_BAR:
        load_slot(w, RAX, now->a);
        if (now->opcode == SCRIPT_BAR)
            write_bar(w, now->small);
        else
            write_extension(w, now->small, now->number);
        put_rax(w, now->to);
        return true;
    case SCRIPT_LOAD:
        return write_load(w, now);
    case SCRIPT_FACT:
        return write_fact(w, now);
    default:
        return false;
    }
}
