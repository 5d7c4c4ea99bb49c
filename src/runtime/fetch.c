#include "runtime/fetch.h"

#include <linux/prctl.h>

#define WORD 8
#define COMM_SIZE 16

struct loop {
    uint64_t address;
    uint64_t left;
    uint8_t *start; /* of the array in the record */
    bool is_cut;
};

/* What the less common instructions work on. The rest of the state stays in registers. */
struct machine {
    struct fetch_thread *thread;
    uint8_t *out;
    uint64_t text_room;
    uint64_t spare_room;
    uint64_t steps;
    uint64_t frame;
    enum fetch_status status;
};

static inline void fail(struct machine *machine, enum fetch_status status)
{
    if (machine->status == FETCH_OK)
        machine->status = status;
}

static ALWAYS_INLINE uint64_t read_word(struct machine *machine, uint64_t address, bool is_trusted)
{
    uint64_t word;
    if (machine->status == FETCH_OK &&
        (is_trusted ? guarded_load(address, &word)
                    : safe_read_word(&machine->thread->reader, address, &word)))
        return word;
    fail(machine, FETCH_FAULT);
    return 0;
}

/* In aligned words, so that no load reaches into a page that the value does not. */
static ALWAYS_INLINE uint64_t load(struct machine *machine, uint64_t address, unsigned size,
                                   bool is_trusted)
{
    unsigned skipped = address % WORD;
    uint64_t value = read_word(machine, address - skipped, is_trusted) >> skipped * 8;
    if (skipped + size > WORD)
        value |= read_word(machine, address - skipped + WORD, is_trusted) << (WORD - skipped) * 8;
    return fetch_extend(value, size * 8, false);
}

/* Writes a whole word; the record has room for the excess. */
static ALWAYS_INLINE void put_bytes(struct machine *machine, uint64_t value, unsigned size)
{
    __builtin_memcpy(machine->out, &value, sizeof value);
    machine->out += size;
}

/* Whether a value is to follow. */
static ALWAYS_INLINE bool put_status(struct machine *machine)
{
    enum fetch_status status = machine->status;
    machine->status = FETCH_OK;
    *machine->out++ = (uint8_t)status;
    return status == FETCH_OK;
}

/* Takes all such instructions that come next, with its state in registers. Gives the one after. */
static inline const struct fetch_instruction *put_directly(struct machine *machine,
                                                           const uint64_t *registers,
                                                           const struct fetch_instruction *now)
{
    struct machine own = {machine->thread, machine->out, .status = FETCH_OK};
    for (; fetch_is_direct(now); now++) {
        uint64_t value = registers[now->second] + now->operand;
        unsigned size = now->small;
        if (now->opcode != FETCH_PUT_REGISTER)
            value = load(&own, value, size, now->opcode == FETCH_PUT_TRUSTED);
        if (put_status(&own))
            put_bytes(&own, value, size);
    }
    machine->out = own.out;
    return now;
}

struct byte_reader {
    uint64_t address;
    uint64_t word;
    bool is_open;
};

/* A page that the kernel has vouched for is not asked about again within one string. */
static inline uint8_t next_byte(struct machine *machine, struct byte_reader *reader)
{
    unsigned skipped = reader->address % WORD;
    bool is_checked = reader->is_open && reader->address % PAGE;
    if (!reader->is_open || !skipped)
        reader->word = read_word(machine, reader->address - skipped, is_checked);
    reader->is_open = true;
    reader->address++;
    return (uint8_t)(reader->word >> skipped * 8);
}

static OUT_OF_LINE bool string_equals(struct machine *machine, uint64_t address, uint64_t length,
                                      const struct fetch_instruction *instruction)
{
    const uint8_t *text = (const uint8_t *)(instruction + 1);
    uint64_t size = instruction->operand;
    if ((!address && length) || length < size || (instruction->small && length != size))
        return false;
    struct byte_reader reader = {.address = address};
    for (uint64_t i = 0; i < size; i++)
        if (next_byte(machine, &reader) != text[i])
            return false;
    return length == size || !next_byte(machine, &reader);
}

static OUT_OF_LINE void put_string(struct machine *machine, uint64_t address, uint64_t length,
                                   bool is_counted)
{
    uint64_t room = machine->text_room < FETCH_MAX_STRING ? machine->text_room : FETCH_MAX_STRING;
    uint8_t *text = machine->out + 1 + sizeof(uint16_t);
    struct byte_reader reader = {.address = address};
    uint16_t size = 0;
    uint16_t cut = 0;
    if (!address && length)
        fail(machine, FETCH_NULL);
    for (; size < length && machine->status == FETCH_OK; size++) {
        uint8_t byte = next_byte(machine, &reader);
        if (!byte && !is_counted)
            break;
        if (size == room) {
            cut = FETCH_CUT;
            break;
        }
        text[size] = byte;
    }
    if (!put_status(machine))
        return;
    cut |= size;
    __builtin_memcpy(machine->out, &cut, sizeof cut);
    machine->out = text + size;
    machine->text_room -= size;
}

static uint64_t read_comm(struct machine *machine, char *comm)
{
    if (machine->thread->reader.no_system_calls ||
        raw_system_call(__NR_prctl, PR_GET_NAME, (uint64_t)comm, 0, 0, 0, 0) != 0)
        fail(machine, FETCH_FAULT);
    return (uint64_t)comm;
}

/* Whether there are any elements. */
static bool put_array(struct machine *machine, uint64_t length,
                      const struct fetch_instruction *instruction, struct loop *loop)
{
    loop->start = machine->out;
    if (!put_status(machine))
        return false;
    loop->left =
        fetch_take_elements(length, instruction->second, instruction->third, &machine->spare_room);
    loop->is_cut = (int64_t)length > (int64_t)loop->left;
    put_bytes(machine, loop->left | (loop->is_cut ? FETCH_CUT : 0), sizeof(uint16_t));
    return loop->left;
}

/* Whether there is another element. If the links and the length disagree, takes the array back. */
static OUT_OF_LINE bool follow_link(struct machine *machine, uint64_t cursor, struct loop *loop)
{
    loop->address = cursor;
    if ((--loop->left || loop->is_cut) != (cursor != 0))
        fail(machine, FETCH_FAULT);
    if (machine->status == FETCH_OK)
        return loop->left;
    machine->out = loop->start;
    return put_status(machine);
}

static inline void count_step(struct machine *machine, uint64_t *steps_left)
{
    if (++machine->steps > FETCH_MAX_STEPS)
        fail(machine, FETCH_LONG_SEARCH);
    if (!--*steps_left)
        fail(machine, FETCH_FAULT);
}

/* Whether there is a choice. */
static bool put_choice(struct machine *machine, uint64_t choice, unsigned count)
{
    if (choice >= count)
        fail(machine, FETCH_FAULT);
    if (!put_status(machine))
        return false;
    put_bytes(machine, choice, 1);
    return true;
}

static struct kept_value *kept_below_top(struct fetch_thread *thread, uint32_t depth)
{
    return &thread->kept[(thread->kept_top - 1 - depth) % FETCH_KEPT_COUNT];
}

/*
 * Stacks grow down, so what was kept for a lower frame is dead. On a switch of stacks it may not
 * be, and is lost. What other points have kept for this very frame may be from before a tail call.
 */
static void open_frame(struct fetch_thread *thread, uint64_t frame, uint64_t key)
{
    uint32_t dead = 0;
    for (uint32_t depth = 0; depth < thread->kept_top - thread->kept_bottom; depth++) {
        const struct kept_value *kept = kept_below_top(thread, depth);
        if (kept->frame > frame)
            break;
        if (kept->frame < frame ||
            (kept->key >> FETCH_KEY_SHIFT == key >> FETCH_KEY_SHIFT && dead == depth))
            dead = depth + 1;
    }
    thread->kept_top -= dead;
}

static void keep(struct machine *machine, uint64_t key, uint64_t value)
{
    struct fetch_thread *thread = machine->thread;
    struct kept_value fresh = {machine->frame, key, value, machine->status};
    machine->status = FETCH_OK;
    for (uint32_t depth = 0; depth < thread->kept_top - thread->kept_bottom; depth++) {
        struct kept_value *kept = kept_below_top(thread, depth);
        if (kept->frame != fresh.frame)
            break;
        if (kept->key == key) {
            *kept = fresh;
            return;
        }
    }
    /* In this order, since a signal can abandon it anywhere. */
    if (thread->kept_top - thread->kept_bottom == FETCH_KEPT_COUNT)
        thread->kept_bottom++;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->kept[thread->kept_top % FETCH_KEPT_COUNT] = fresh;
    __atomic_store_n(&thread->kept_top, thread->kept_top + 1, __ATOMIC_RELEASE);
}

static uint64_t find_kept(struct machine *machine, uint64_t frame, uint64_t key)
{
    for (uint32_t depth = 0; depth < machine->thread->kept_top - machine->thread->kept_bottom;
         depth++) {
        const struct kept_value *kept = kept_below_top(machine->thread, depth);
        if (kept->frame == frame && kept->key == key) {
            fail(machine, (enum fetch_status)kept->status);
            return kept->value;
        }
    }
    fail(machine, FETCH_OPTIMIZED_OUT);
    return 0;
}

static inline uint64_t operate(struct machine *machine, unsigned operation, uint64_t a, uint64_t b)
{
    if (!b && fetch_is_division(operation))
        fail(machine, FETCH_FAULT);
    return fetch_operate(operation, a, b);
}

static inline uint64_t instructions_for(uint64_t text_size)
{
    return (text_size + sizeof(struct fetch_instruction) - 1) / sizeof(struct fetch_instruction);
}

// NOLINTBEGIN(clang-analyzer-core.*): the assembler pushes whatever it pops
// NOLINTNEXTLINE(readability-function-*): one case an instruction
int32_t fetch_run(const struct fetch_input *input, uint8_t *record)
{
    struct machine machine = {input->thread, record, .text_room = FETCH_TEXT_ROOM};
    uint64_t stack[FETCH_STACK_SIZE];
    struct loop loops[FETCH_MAX_NESTING];
    _Alignas(WORD) char comm[COMM_SIZE];
    uint64_t *top = stack;
    uint64_t value = 0;
    for (const struct fetch_instruction *next = input->code;;) {
        const struct fetch_instruction *now = next++;
        switch ((enum fetch_opcode)now->opcode) {
        case FETCH_END:
            return (int32_t)(machine.out - record);
        case FETCH_REQUIRE:
            if (machine.status != FETCH_OK)
                return FETCH_UNDECIDED;
            if (!value)
                return FETCH_NO_RECORD;
            break;
        case FETCH_CONSTANT:
            value = now->operand;
            break;
        case FETCH_REGISTER:
            value = input->registers[now->small] + now->operand;
            break;
        case FETCH_VECTOR:
            value = guarded_wide_register(now->small, (unsigned)now->operand);
            break;
        case FETCH_ADDRESS:
            value = input->bias + now->operand;
            break;
        case FETCH_THREAD_POINTER:
            value = guarded_thread_pointer(now->small);
            break;
        case FETCH_ELEMENT:
            value = loops[now->small].address;
            break;
        case FETCH_FAIL:
            fail(&machine, now->small);
            break;
        case FETCH_KEPT:
            value = find_kept(&machine, value, now->operand);
            break;
        case FETCH_LOAD:
            value = load(&machine, value + now->operand, now->small, false);
            break;
        case FETCH_LOAD_TRUSTED:
            value = load(&machine, value + now->operand, now->small, true);
            break;
        case FETCH_EXTEND:
            value = fetch_extend(value, now->small, now->operand);
            break;
        case FETCH_PUSH:
            *top++ = value;
            break;
        case FETCH_PICK:
            value = stack[now->operand];
            break;
        case FETCH_DROP:
            top -= now->small;
            break;
        case FETCH_OPERATE:
            value = operate(&machine, now->small, *--top, value);
            break;
        case FETCH_OPERATE_CONSTANT:
            value = operate(&machine, now->small, value, now->operand);
            break;
        case FETCH_JUMP:
            next = input->code + now->operand;
            break;
        case FETCH_JUMP_IF_ZERO:
            next = value ? next : input->code + now->operand;
            break;
        case FETCH_JUMP_IF_FOUND:
            next = value || machine.status != FETCH_OK ? input->code + now->operand : next;
            break;
        case FETCH_STEP:
            top[-2] = value;
            count_step(&machine, &top[-1]);
            next = input->code + now->operand;
            break;
        case FETCH_SPARE_ROOM:
            machine.spare_room = now->operand;
            break;
        case FETCH_STRING_EQUAL:
            value = string_equals(&machine, *--top, value, now);
            next += instructions_for(now->operand);
            break;
        case FETCH_COMM_EQUAL:
            value = string_equals(&machine, read_comm(&machine, comm), COMM_SIZE, now);
            next += instructions_for(now->operand);
            break;
        case FETCH_PUT:
            if (put_status(&machine))
                put_bytes(&machine, value, now->small);
            break;
        case FETCH_PUT_REGISTER:
        case FETCH_PUT_LOADED:
        case FETCH_PUT_TRUSTED:
            next = put_directly(&machine, input->registers, now);
            break;
        case FETCH_PUT_STRING:
            put_string(&machine, *--top, value, now->small);
            break;
        case FETCH_PUT_COMM:
            put_string(&machine, read_comm(&machine, comm), COMM_SIZE, false);
            break;
        case FETCH_PUT_ARRAY:
            loops[now->small].address = *--top;
            if (!put_array(&machine, value, now, &loops[now->small]))
                next = input->code + now->operand;
            break;
        case FETCH_NEXT_ELEMENT:
            loops[now->small].address += value;
            next = --loops[now->small].left ? input->code + now->operand : next;
            break;
        case FETCH_NEXT_LINK:
            if (follow_link(&machine, value, &loops[now->small]))
                next = input->code + now->operand;
            break;
        case FETCH_PUT_CHOICE:
            next =
                put_choice(&machine, value, now->small) ? next + value : input->code + now->operand;
            break;
        case FETCH_OPEN_FRAME:
            machine.frame = value;
            open_frame(machine.thread, value, now->operand);
            break;
        case FETCH_KEEP:
            keep(&machine, now->operand, value);
            break;
        case FETCH_RETURN:
            if (machine.status != FETCH_OK)
                return FETCH_UNDECIDED;
            *input->verdict = (struct fetch_verdict){true, value};
            break;
        }
    }
}
// NOLINTEND(clang-analyzer-core.*)
