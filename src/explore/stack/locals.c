/* The variables of each frame, from the thread's registers and the copy of its stack. */
#include "arch/snapshot.h"
#include "base/page.h"
#include "explore/stack/survey.h"
#include "fetch/compile/point.h"
#include "fetch/evaluate.h"
#include "object/cfi.h"
#include "object/dwarf/die.h"
#include "stream/languages.h"
#include "stream/value.h"

/* Beyond this depth, a stack is a runaway recursion. */
#define MOST_FRAMES_WITH_LOCALS 1000

struct frame_reader {
    struct survey *survey;
    struct surveyed_thread *thread;
    uint64_t registers[UNWIND_REGISTERS];
    uint32_t known; /* a bit for each register */
    uint64_t bias;
    uint8_t *text; /* room for one string, and the byte after it */
};

/* The stack is as it was at the stop. Whatever else a variable points to is read now. */
static bool read_memory(const struct frame_reader *reader, uint64_t address, void *to, size_t size)
{
    return snapshot_read(&reader->thread->snapshot, LIVE_ADDRESS(address), to, size) ||
           memory_read(&reader->thread->process->memory, LIVE_ADDRESS(address), to, size);
}

static bool value_of(const void *data, const struct ir *node, struct ir_result *out)
{
    const struct frame_reader *reader = data;
    const struct snapshot *snapshot = &reader->thread->snapshot;
    if (node->kind == IR_REGISTER && node->number < UNWIND_REGISTERS &&
        reader->known >> node->number & 1)
        *out = IR_KNOWN(reader->registers[node->number]);
    else if (node->kind == IR_ADDRESS)
        *out = IR_KNOWN(node->number + reader->bias);
    else if (node->kind == IR_THREAD_POINTER && snapshot->known == KNOWS_ALL_REGISTERS)
        *out = IR_KNOWN(registers_thread_pointer(&snapshot->registers).value);
    else
        return false;
    return true;
}

static struct ir_result load_at(const void *reader, const struct ir *load, uint64_t address)
{
    uint64_t word = 0;
    return read_memory(reader, address, &word, MIN(load->number, sizeof word))
               ? IR_KNOWN(word)
               : IR_MISSING(FETCH_FAULT);
}

static struct cursor bytes_at(const void *data, const struct ir *pointer, uint64_t address)
{
    (void)pointer;
    const struct frame_reader *reader = data;
    size_t size = 0;
    while (size <= FETCH_MAX_STRING) {
        size_t part = MIN(FETCH_MAX_STRING + 1 - size, PAGE - (address + size) % PAGE);
        if (!read_memory(reader, address + size, reader->text + size, part))
            break;
        size += part;
    }
    return cursor_over(reader->text, size);
}

/* Not one that an inner block hides, nor one that the compiler made up, other than `this`. */
static bool is_visible(const struct fetch_site *site, struct variable *variable)
{
    Dwarf_Die meant;
    return variable->name &&
           (variable->is_parameter || !die_flag(&variable->die, DW_AT_artificial)) &&
           site_find_local(site, variable->name, &meant) && meant.addr == variable->die.addr;
}

static void read_scope(struct frame_reader *reader, const struct fetch_site *site, uint32_t frame)
{
    SCOPED_FREE variable_vector variables = {0};
    site_list_variables(site, &variables);
    const struct ir_inputs inputs = {reader, value_of, load_at, .bytes = bytes_at};
    VECTOR_EACH (variable, &variables) {
        if (!is_visible(site, variable))
            continue;
        SCOPED_BUFFER value = {0};
        const struct shape *shape = compile_variable_at(site, &variable->die);
        if (shape)
            shape_evaluate(shape, &inputs, &value);
        else
            value_write_number(&value, VALUE_UNAVAILABLE, UNAVAILABLE_OPTIMIZED_OUT);
        void *kept = pool_copy(&reader->survey->pool, value.data, value.size);
        VECTOR_PUSH(&reader->thread->locals,
                    (struct local){variable->name, cursor_over(kept, value.size), frame,
                                   variable->is_parameter});
    }
}

static size_t count_inlined_levels(const struct scope *scope)
{
    size_t count = 0;
    for (; scope; scope = scope->frame->parent)
        count++;
    return count;
}

/* `first` is the number of the innermost of the `count` frames that the address has. */
static void read_frames_at(struct frame_reader *reader, struct object *object,
                           struct file_address address, uint32_t first, uint32_t count)
{
    struct debug_info *info = object_debug_info(object);
    SCOPED(pool_free) struct pool pool = {0};
    struct fetch_site site = {object, &pool, address.value, object_function_at(object, address),
                              .function = info ? debug_function_at(info, address.value) : NULL};
    if (!site.function)
        return;
    site.scope = scope_at(site.function->root, address.value, false);
    if (count_inlined_levels(site.scope) != count) {
        site.scope = scope_at(site.function->root, address.value, true);
        first += count - 1;
    }
    for (; site.scope; site.scope = site.scope->frame->parent)
        read_scope(reader, &site, first++);
}

static void set_register(struct frame_reader *reader, unsigned number, bool is_known,
                         uint64_t value)
{
    reader->registers[number] = value;
    reader->known = (reader->known & ~(1U << number)) | (uint32_t)is_known << number;
}

/* Turns the registers into those of the caller, whose stack pointer is this frame's CFA. */
static void leave_frame(struct frame_reader *reader, struct object *object,
                        struct file_address address, const struct real_frame *caller)
{
    struct cfi_rows rows;
    bool has_rows = object && cfi_rows_find_in_object(&rows, object, address);
    for (unsigned number = 0; number < UNWIND_PC; number++) {
        const struct cfi_rule *rule = &rows.state.registers[number];
        uint64_t value = 0;
        bool is_kept = has_rows && register_is_preserved(number);
        if (is_kept && rule->kind == CFI_SAME)
            continue;
        bool is_saved =
            is_kept && rule->kind == CFI_AT_OFFSET &&
            read_memory(reader, caller->sp + (uint64_t)rule->offset, &value, sizeof value);
        set_register(reader, number, is_saved, value);
    }
}

static void enter_frame(struct frame_reader *reader, const struct real_frame *frame)
{
    const struct stack_copy *copy = reader->thread->snapshot.stacks;
    struct stack_window window = {copy->start.value, copy->bytes.size,
                                  (uintptr_t)copy->bytes.data - copy->start.value, 0};
    for (unsigned number = 0; frame->signal_context && number < UNWIND_PC; number++) {
        uint64_t value = 0;
        bool is_saved = unwind_saved_by_kernel(&window, frame->signal_context, number, &value);
        set_register(reader, number, is_saved, value);
    }
    set_register(reader, UNWIND_SP, true, frame->sp);
    set_register(reader, UNWIND_PC, true, frame->item & ~STACK_EXACT);
    if (frame->fp != UNWIND_NO_VALUE)
        set_register(reader, UNWIND_FP, true, frame->fp);
}

bool survey_frame_is_native(const struct catalog *catalog, uint32_t frame)
{
    return !frame_language(catalog, frame) &&
           !(catalog_frame(catalog, frame)->flags & FRAME_TRUNCATED);
}

void survey_read_locals(struct survey *survey, struct surveyed_thread *thread)
{
    uint8_t text[FETCH_MAX_STRING + 1];
    struct frame_reader reader = {survey, thread, .text = text};
    registers_for_unwinding(&thread->snapshot.registers, reader.registers);
    reader.known = thread->snapshot.known == KNOWS_ALL_REGISTERS ? UINT32_MAX : 0;
    uint32_t shown = 0;
    VECTOR_EACH (frame, &thread->stack.frames) {
        if (shown >= MOST_FRAMES_WITH_LOCALS) {
            catalog_warn(survey->catalog, "only the innermost %d frames of a stack have locals",
                         MOST_FRAMES_WITH_LOCALS);
            return;
        }
        enter_frame(&reader, frame);
        if (stack_item_frame(survey->catalog, frame->item)) {
            shown += survey_frame_is_native(survey->catalog, (uint32_t)frame->item);
            reader.known = 0;
            continue;
        }
        bool is_exact = frame->item & STACK_EXACT;
        struct live_address pc = {(frame->item & ~STACK_EXACT) - !is_exact};
        struct file_address address = {0};
        struct code_file *file = space_module(thread->process->code.space, pc, &address);
        struct object *object = file ? code_file_object(file) : NULL;
        uint32_t count =
            file ? code_file_frames(file, FILE_ADDRESS(address.value + !is_exact), is_exact)->count
                 : 1;
        reader.bias = pc.value - address.value;
        if (object)
            read_frames_at(&reader, object, address, shown, count);
        shown += count;
        if (frame != VECTOR_LAST(&thread->stack.frames))
            leave_frame(&reader, object, address, frame + 1);
    }
}
