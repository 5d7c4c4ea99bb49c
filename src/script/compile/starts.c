/*
 * The ways into a clause. Return addresses are never replaced, so a return is told from those of
 * other functions by a note that the entry leaves in a map, under the address of the call's frame.
 */
#include "arch/abi.h"
#include "languages/language.h"
#include "script/compile/compiler.h"

struct linker {
    struct clause_compiler *c;
    uint32_t number;
    size_t body; /* the start of the clause itself, with its preparations */
};

/* A goroutine's stack may move, so its frames are known by their depth. */
static uint32_t call_key(const struct linker *linker, bool is_at_entry)
{
    struct clause_compiler *c = linker->c;
    struct pool *pool = &c->scratch;
    const struct ir *frame = is_at_entry || c->trigger != TRIGGER_HIT
                                 ? abi_entry_frame_address(pool)
                                 : site_frame_address(c->at.site);
    const struct ir *task = number_of(c, 0);
    const struct scheduler *scheduler = language_traits_of(c->at.site->object)->scheduler;
    if (scheduler && site_is_go(c->at.site)) {
        task = ir_leaf(pool, IR_REGISTER, scheduler->task_register);
        const struct ir *top = ir_with(pool, FETCH_ADD, task, scheduler->stack_top_offset);
        frame = ir_binary(pool, FETCH_SUBTRACT, ir_load(pool, top, WORD_SIZE, false), frame);
    }
    uint32_t key = new_slots(c, CALL_KEY_WORDS);
    const struct ir *space = ir_with(pool, FETCH_SHIFT_LEFT, fact_of(c, FACT_SPACE), 32);
    lower_into(c, ir_with(pool, FETCH_OR, space, linker->number), key);
    lower_into(c, task, key + WORD_SIZE);
    lower_into(c, frame, key + 2 * WORD_SIZE);
    return key;
}

static void emit_trouble(struct clause_compiler *c, enum script_trouble trouble)
{
    EMIT(c, SCRIPT_TROUBLE, trouble, .to = new_slots(c, 1));
}

/*
 * What an entry leaves for the clause: the return address, what the clause keeps, and the time if
 * it needs that. It is a pack only if it has a text.
 */
struct note {
    uint32_t key;
    uint32_t slot, words; /* its room */
    bool is_pack;
    uint32_t place; /* of the next part: for a pack, the slot that says so */
    jump_list if_missing;
};

static struct note new_note(const struct linker *linker, bool is_at_entry)
{
    struct clause_compiler *c = linker->c;
    struct note note = {call_key(linker, is_at_entry), .words = 1 + (c->duration_slot != 0)};
    VECTOR_EACH (kept, &c->kept) {
        note.is_pack |= kept->words == SCRIPT_VARIABLE_SIZE;
        note.words += kept->words == SCRIPT_VARIABLE_SIZE ? SCRIPT_TEXT_WORDS : kept->words;
    }
    if (note.words > SCRIPT_MAX_PACK_WORDS)
        mistake(c, NULL, "this clause takes more than 32 KiB from the call's entry");
    note.slot = new_slots(c, note.is_pack + note.words);
    note.place = note.is_pack ? new_slots(c, 1) : note.slot;
    return note;
}

/* `opcode` is one of those from SCRIPT_MAP_LOAD to SCRIPT_MAP_DELETE. Gives its result. */
static const struct ir *emit_on_note(struct clause_compiler *c, const struct note *note,
                                     enum script_opcode opcode)
{
    bool has_value = opcode == SCRIPT_MAP_LOAD || opcode == SCRIPT_MAP_STORE;
    uint32_t to = opcode == SCRIPT_MAP_LOAD ? note->slot : new_slots(c, 1);
    EMIT(c, note->is_pack ? opcode : opcode - SCRIPT_MAP_LOAD + SCRIPT_CALL_LOAD,
         .map = MAP_OF_CALLS, .to = to, .a = note->key,
         .b = opcode == SCRIPT_MAP_STORE ? note->slot : note->words, .c = CALL_KEY_WORDS,
         .number = !note->is_pack ? note->words
                   : has_value    ? SCRIPT_VARIABLE_SIZE
                                  : 1);
    return slot_value(c, to);
}

static void add_to_note(struct clause_compiler *c, struct note *note, uint32_t slot, uint32_t words)
{
    EMIT(c, note->is_pack ? SCRIPT_PACK : SCRIPT_COPY,
         .to = note->is_pack ? note->slot : note->place, .a = slot, .number = words);
    note->place += note->is_pack ? 0 : words * WORD_SIZE;
}

static uint32_t take_from_note(struct clause_compiler *c, struct note *note, uint32_t slot,
                               uint32_t words)
{
    if (note->is_pack)
        EMIT(c, SCRIPT_UNPACK, .to = slot, .a = note->slot, .b = note->place, .number = words);
    else
        EMIT(c, SCRIPT_COPY, .to = slot, .a = note->place, .number = words);
    note->place += note->is_pack ? 0 : words * WORD_SIZE;
    return slot;
}

static void emit_entry(const struct linker *linker)
{
    struct clause_compiler *c = linker->c;
    size_t first = c->code.count;
    for (size_t i = 0; i < c->entry_code.count; i++) {
        struct script_instruction instruction = c->entry_code.items[i];
        if (instruction.opcode >= SCRIPT_JUMP && instruction.opcode <= SCRIPT_LOOP)
            instruction.number += first;
        VECTOR_PUSH(&c->code, instruction);
    }
    VECTOR_EACH (import, &c->entry_imports)
        VECTOR_PUSH(&c->imports,
                    (struct fetch_import){import->object, import->instruction + (uint32_t)first});
    struct note note = new_note(linker, true);
    if (c->trigger != TRIGGER_HIT) {
        size_t is_new = emit_jump_if(c, emit_on_note(c, &note, SCRIPT_MAP_HAS), false);
        emit_trouble(c, TROUBLE_NO_RETURN);
        land(c, is_new);
    }
    if (note.is_pack)
        EMIT(c, SCRIPT_CONSTANT, .to = note.slot);
    add_to_note(c, &note, lower(c, abi_entry_return_address(&c->scratch)), 1);
    VECTOR_EACH (kept, &c->kept)
        add_to_note(c, &note, kept->slot, kept->words);
    if (c->duration_slot)
        add_to_note(c, &note, lower(c, fact_of(c, FACT_TIME)), 1);
    emit_on_note(c, &note, SCRIPT_MAP_STORE);
    EMIT(c, SCRIPT_END);
}

/* A note with another return address is of a call that an exception has left. */
static struct note find_note(const struct linker *linker)
{
    struct clause_compiler *c = linker->c;
    struct note note = new_note(linker, false);
    emit_on_note(c, &note, SCRIPT_MAP_LOAD);
    if (note.is_pack)
        EMIT(c, SCRIPT_CONSTANT, .to = note.place);
    const struct ir *noted = slot_value(c, take_from_note(c, &note, new_slots(c, 1), 1));
    /* A return probe of the kernel's has replaced that address. */
    if (c->trigger != TRIGGER_HIT && !c->is_in_kernel)
        noted = ir_binary(&c->scratch, FETCH_EQUAL, noted, abi_entry_return_address(&c->scratch));
    VECTOR_PUSH(&note.if_missing, emit_jump_if(c, noted, false));
    return note;
}

static void land_missing(struct clause_compiler *c, struct note *note)
{
    VECTOR_EACH (jump, &note->if_missing)
        land(c, *jump);
    VECTOR_FREE(&note->if_missing);
}

static bool needs_entry(const struct clause_compiler *c)
{
    return c->kept.count || c->duration_slot;
}

/* `is_own`: the clause is due here whether or not the entry was seen. */
static void emit_with_note(const struct linker *linker, bool is_own)
{
    struct clause_compiler *c = linker->c;
    const struct ir *now = c->duration_slot ? fact_of(c, FACT_TIME) : NULL;
    struct note note = find_note(linker);
    if (c->trigger != TRIGGER_HIT)
        emit_on_note(c, &note, SCRIPT_MAP_DELETE);
    VECTOR_EACH (kept, &c->kept)
        take_from_note(c, &note, kept->slot, kept->words);
    if (now) {
        const struct ir *start = slot_value(c, take_from_note(c, &note, new_slots(c, 1), 1));
        lower_into(c, ir_binary(&c->scratch, FETCH_SUBTRACT, now, start), c->duration_slot);
    }
    EMIT(c, SCRIPT_JUMP, .number = linker->body);
    land_missing(c, &note);
    if (is_own && !needs_entry(c))
        EMIT(c, SCRIPT_JUMP, .number = linker->body);
    else if (is_own)
        emit_trouble(c, TROUBLE_NO_ENTRY);
    EMIT(c, SCRIPT_END);
}

/* The tracer is asked, once for each place, to hook the returns of what the call jumps to. */
static void emit_jump_start(const struct linker *linker)
{
    struct clause_compiler *c = linker->c;
    uint32_t key = new_slots(c, TAIL_KEY_WORDS), state = new_slots(c, 1);
    EMIT(c, SCRIPT_FACT, FACT_JUMP_TARGET, .to = key);
    size_t stays_inside = emit_jump_if(c, slot_value(c, key), false);
    struct note note = find_note(linker);
    VECTOR_PUSH(&note.if_missing, stays_inside);
    EMIT(c, SCRIPT_FACT, FACT_SPACE, .to = key + WORD_SIZE);
    EMIT(c, SCRIPT_CONSTANT, .to = key + 2 * WORD_SIZE, .number = linker->number);
    EMIT(c, SCRIPT_FACT, FACT_RELOADS, .to = key + 3 * WORD_SIZE);
    EMIT(c, SCRIPT_MAP_LOAD, .map = MAP_OF_TAILS, .to = state, .a = key, .c = TAIL_KEY_WORDS,
         .number = 1);
    size_t is_known = emit_jump_if(c, slot_value(c, state), true);
    EMIT(c, SCRIPT_FOLLOW, .to = state, .a = key, .number = linker->number);
    EMIT(c, SCRIPT_MAP_STORE, .map = MAP_OF_TAILS, .a = key, .b = state, .c = TAIL_KEY_WORDS,
         .number = 1);
    land(c, is_known);
    VECTOR_PUSH(
        &note.if_missing,
        emit_jump_if(c, ir_with(&c->scratch, FETCH_EQUAL, slot_value(c, state), TAIL_IS_FOLLOWED),
                     true));
    emit_on_note(c, &note, SCRIPT_MAP_DELETE);
    emit_trouble(c, TROUBLE_LOST_RETURN);
    land_missing(c, &note);
    EMIT(c, SCRIPT_END);
}

/* Gives the jump that is taken if nothing is pending. */
static size_t find_pending(struct clause_compiler *c, enum pending_kind kind, uint32_t slot,
                           bool takes)
{
    uint32_t key = pending_key(c, kind);
    EMIT(c, SCRIPT_MAP_LOAD, .map = MAP_OF_PENDING, .to = slot, .a = key, .c = PENDING_KEY_WORDS,
         .number = PENDING_VALUE_WORDS);
    size_t if_none = emit_jump_if(c, slot_value(c, slot), false);
    if (takes)
        COMPUTE(c, SCRIPT_MAP_DELETE, .map = MAP_OF_PENDING, .a = key, .c = PENDING_KEY_WORDS,
                .number = 1);
    return if_none;
}

static void emit_pending(struct clause_compiler *c, enum pending_kind kind)
{
    uint32_t slot = new_slots(c, PENDING_VALUE_WORDS);
    size_t if_none = find_pending(c, kind, slot, true);
    EMIT(c, kind == PENDING_DELAY ? SCRIPT_WAIT_UNTIL : SCRIPT_RETURN, .a = slot + WORD_SIZE,
         .b = slot + 2 * WORD_SIZE);
    land(c, if_none);
    EMIT(c, SCRIPT_END);
}

static uint32_t begin_start(struct clause_compiler *c, bool is_real_return)
{
    uint32_t start = (uint32_t)c->code.count;
    c->next_slot = 0;
    if (is_real_return && c->override_slot)
        EMIT(c, SCRIPT_CONSTANT, .to = c->override_slot);
    return start;
}

static void emit_return_starts(const struct linker *linker, uint32_t starts[START_COUNT])
{
    struct clause_compiler *c = linker->c;
    starts[START_OWN_RETURN] = begin_start(c, true);
    emit_with_note(linker, true);
    starts[START_OTHER_RETURN] = begin_start(c, true);
    emit_with_note(linker, false);
    starts[START_JUMP] = begin_start(c, false);
    emit_jump_start(linker);
    for (size_t i = START_OVERRIDDEN; c->override_slot && i <= START_OTHER_OVERRIDDEN; i++) {
        starts[i] = begin_start(c, false);
        size_t if_none = find_pending(c, PENDING_OVERRIDE, c->override_slot, false);
        emit_with_note(linker, i == START_OVERRIDDEN);
        land(c, if_none);
        EMIT(c, SCRIPT_END);
    }
}

void compile_starts(struct clause_compiler *c, uint32_t number, uint32_t starts[START_COUNT])
{
    struct linker linker = {c, number, c->preparations.count ? c->code.count : 0};
    for (size_t i = 0; i < START_COUNT; i++)
        starts[i] = NO_START;
    VECTOR_EACH (preparation, &c->preparations)
        emit(c, *preparation);
    if (c->preparations.count)
        EMIT(c, SCRIPT_JUMP, .number = 0);
    starts[START_HIT] = (uint32_t)linker.body;
    if (!c->at.site)
        return;
    if (c->override_slot) {
        starts[START_HIT] = begin_start(c, true);
        EMIT(c, SCRIPT_JUMP, .number = linker.body);
    }
    if (c->trigger != TRIGGER_HIT) {
        emit_return_starts(&linker, starts);
    } else if (needs_entry(c)) {
        starts[START_HIT] = begin_start(c, false);
        emit_with_note(&linker, true);
    }
    if (c->trigger != TRIGGER_HIT || needs_entry(c)) {
        starts[START_ENTRY] = begin_start(c, false);
        c->next_slot = c->highest_slot;
        emit_entry(&linker);
    }
    if (c->delays) {
        starts[START_PAUSE] = begin_start(c, false);
        emit_pending(c, PENDING_DELAY);
    }
    if (c->script->clauses[c->at.clause].overrides) {
        starts[START_VERDICT] = begin_start(c, false);
        emit_pending(c, PENDING_OVERRIDE);
    }
}
