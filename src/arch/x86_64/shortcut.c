/* The frame of a shortcut, and its jumps. It follows a program only forwards. */
#include "arch/shortcut.h"

#include "arch/x86_64/routines.h"
#include "arch/x86_64/shortcut_writer.h"

enum {
    LARGEST_SHORTCUT = 8192, /* bytes, after which the rest is left to the C code */
    ALIGNMENT = 64,
};

/* An instruction that jumps have been written to, and that is still to come. */
struct destination {
    uint64_t index;
    label jumps;
    uint32_t changes;
};

struct course {
    VECTOR(struct destination) ahead;
    label to_end;
    bool is_reached; /* by falling through */
    bool can_end;
};

static const struct routine_stages *model(void)
{
    return &runtime_header()->routines[ROUTINE_SHORTCUT];
}

static uint32_t merged(uint32_t changes, uint32_t others)
{
    return changes == others ? changes : UNKNOWN_COUNT;
}

static void jump_ahead(struct shortcut_writer *w, struct course *course, unsigned condition,
                       uint64_t index)
{
    VECTOR_PUSH(&course->ahead, (struct destination){index, .changes = w->changes});
    assemble_jump(w->code, condition, &VECTOR_LAST(&course->ahead)->jumps);
    course->is_reached = condition != ALWAYS;
}

static void arrive_at(struct shortcut_writer *w, struct course *course, uint64_t index)
{
    for (size_t i = course->ahead.count; i-- > 0;) {
        struct destination *each = &course->ahead.items[i];
        if (each->index != index)
            continue;
        place_label(w->code, &each->jumps, w->code->size);
        w->changes = course->is_reached ? merged(w->changes, each->changes) : each->changes;
        w->facts.count = w->in_rax = 0;
        course->is_reached = true;
        VECTOR_FREE(&each->jumps);
        *each = course->ahead.items[--course->ahead.count];
    }
}

static void write_branch(struct shortcut_writer *w, struct course *course,
                         const struct script_instruction *now)
{
    bool if_zero = now->opcode == SCRIPT_JUMP_IF_ZERO;
    uint64_t number;
    if (!slot_is_constant(w, now->a, &number)) {
        load_slot(w, RAX, now->a);
        ASSEMBLE(w, TEST, RAX, RAX);
        jump_ahead(w, course, if_zero ? IF_EQUAL : IF_EQUAL | NEGATED, now->number);
    } else if (if_zero == !number) {
        jump_ahead(w, course, ALWAYS, now->number);
    }
}

/* False for one that is left to the C code. */
static bool write_instruction(struct shortcut_writer *w, struct course *course,
                              const struct script_instruction *now, uint64_t index)
{
    /* The final code is shorter, but must stop at the same place: it lacks the writes for more. */
    w->most_steps += !w->is_final && w->code->size <= LARGEST_SHORTCUT;
    if (++w->steps > w->most_steps && now->opcode != SCRIPT_END)
        return false;
    switch (now->opcode) {
    case SCRIPT_END:
        if (course->ahead.count)
            assemble_jump(w->code, ALWAYS, &course->to_end);
        course->is_reached = false;
        return course->can_end = true;
    case SCRIPT_JUMP:
        if (now->number > index)
            jump_ahead(w, course, ALWAYS, now->number);
        return now->number > index;
    case SCRIPT_JUMP_IF_ZERO:
    case SCRIPT_JUMP_UNLESS_ZERO:
        if (now->number > index)
            write_branch(w, course, now);
        return now->number > index;
    default:
        return write_value_instruction(w, now) || write_map_instruction(w, now);
    }
}

static uint64_t nearest_ahead(const struct course *course)
{
    uint64_t index = UINT64_MAX;
    VECTOR_EACH (each, &course->ahead)
        index = MIN(index, each->index);
    return index;
}

/* Gives whether any way leads to its end. */
static bool write_program(struct shortcut_writer *w)
{
    const struct script_instruction *code = (const struct script_instruction *)(w->task + 1);
    struct course course = {.is_reached = true};
    for (uint64_t index = w->task->start, lowest = index; index != UINT64_MAX;) {
        const struct script_instruction *now = &code[index];
        arrive_at(w, &course, index);
        /* The ways into a clause lie after it. */
        if (now->opcode == SCRIPT_JUMP && now->number < lowest) {
            index = lowest = now->number;
            continue;
        }
        if (!write_instruction(w, &course, now, index)) {
            give_up_if(w, ALWAYS);
            course.is_reached = false;
            w->may_stop_short = true;
        }
        index += 1 + (now->opcode == SCRIPT_TEXT ? script_instructions_for(now->number) : 0);
        index = course.is_reached ? index : nearest_ahead(&course);
    }
    place_label(w->code, &course.to_end, w->code->size);
    VECTOR_FREE(&course.to_end);
    VECTOR_FREE(&course.ahead);
    return course.can_end;
}

/* What the routine for probes and script_hook ask before they run a clause. */
static void write_opening(struct shortcut_writer *w, label *refuses)
{
    ASSEMBLE(w, MOV, RAX, IN_BLOCK(BLOCK_CONTROL, WORD));
    ASSEMBLE(w, MOV, EAX, AT(RAX, CONTROL_OWNER, HALF));
    ASSEMBLE(w, MOV, EDX, IN_BLOCK(BLOCK_FLAGS, HALF));
    ASSEMBLE(w, AND, EAX, immediate(CONTROL_OWNER_GONE));
    ASSEMBLE(w, AND, EDX, immediate(BLOCK_IS_QUIET | BLOCK_IS_SHARED | BLOCK_IS_SEAT));
    ASSEMBLE(w, OR, EAX, EDX);
    ASSEMBLE(w, OR, EAX, IN_BLOCK(BLOCK_HOOK_STATE, HALF));
    assemble_jump(w->code, IF_EQUAL | NEGATED, refuses);
    ASSEMBLE(w, MOV, RAX, OF_THREAD(stores[0].header, WORD));
    ASSEMBLE(w, MOV, RDX, AT(RAX, offsetof(struct store_header, exit_status), WORD));
    ASSEMBLE(w, OR, RDX, AT(RAX, offsetof(struct store_header, is_closed), WORD));
    assemble_jump(w->code, IF_EQUAL | NEGATED, refuses);
    if (w->may_stop_short) {
        ASSEMBLE(w, CMP, AT(RAX, offsetof(struct store_header, is_off) + w->task->clause, 1),
                 immediate(0));
        assemble_jump(w->code, IF_EQUAL | NEGATED, refuses);
    }
    ASSEMBLE(w, MOV, IN_BLOCK(BLOCK_HOOK_STATE, WORD), immediate(HOOK_HAS_BEGUN));
    if (w->uses_cache) {
        ASSEMBLE(w, MOV, RAX, OF_THREAD(cache, WORD));
        ASSEMBLE(w, MOV, OF_THREAD(cache_in_use, WORD), RAX);
    }
}

static void copy_model(struct buffer *code, uint32_t start, uint32_t end)
{
    buffer_append(code, runtime_image().at + start, end - start);
}

static struct shortcut write_shortcut(struct shortcut_writer *w)
{
    SCOPED_FREE label refuses = {0};
    w->code->size = w->gives_up.count = w->facts.count = 0;
    w->steps = w->writes = w->in_rax = w->changes = 0;
    w->has_time = false;
    copy_model(w->code, model()->start, model()->saved);
    write_opening(w, &refuses);
    bool can_end = write_program(w);
    if (w->has_time)
        ASSEMBLE(w, MOV, OF_THREAD(hit_ns, WORD), immediate(0));
    if (w->has_changes)
        ASSEMBLE(w, MOV, IN_BLOCK(SCRIPT_CHANGE_COUNT, WORD), immediate(0));
    uint32_t commit = (uint32_t)w->code->size;
    copy_model(w->code, model()->done, model()->end);
    write_retries(w);
    /* emit_shortcut appends these two jumps. */
    place_label(w->code, &w->gives_up, w->code->size);
    place_label(w->code, &refuses, w->code->size + JUMP_SIZE);
    return (struct shortcut){w->code->data, can_end && !w->is_broken ? (uint32_t)w->code->size : 0,
                             commit};
}

struct shortcut shortcut_compile(const struct script_task *task, struct live_address site,
                                 struct buffer *code)
{
    struct shortcut_writer w = {task, site.value, .code = code};
    struct shortcut shortcut = write_shortcut(&w);
    w.is_final = true;
    shortcut = shortcut.size ? write_shortcut(&w) : shortcut;
    VECTOR_FREE(&w.gives_up);
    VECTOR_FREE(&w.retries);
    VECTOR_FREE(&w.facts);
    map_free(&w.read_writes);
    map_free(&w.read_slots);
    return shortcut;
}

struct live_address emit_shortcut(struct emitter *emitter, struct shortcut shortcut,
                                  struct live_address arena)
{
    emit_padding(emitter, ALIGNMENT);
    struct live_address start = emitter_here(emitter);
    buffer_append(&emitter->code, shortcut.code, shortcut.size);
    emit_jump(emitter, LIVE_ADDRESS(arena.value + model()->saved));
    emit_jump(emitter, LIVE_ADDRESS(arena.value + runtime_header()->shortcut_refused));
    return start;
}

uint32_t shortcut_runtime_offset(uint32_t within, uint32_t commit)
{
    if (within - commit < (uint32_t)(model()->end - model()->done))
        return model()->done + within - commit;
    return MIN(model()->start + within, model()->saved);
}

bool shortcut_is_at_work(uint32_t runtime_offset)
{
    return runtime_offset == model()->saved;
}
