/* The instructions of a shortcut that work on entries which need no lock. */
#include "arch/x86_64/shortcut_writer.h"

/* As script_change, but for the store: notes the word at rcx, and leaves its value in rax. */
static void note_change(struct shortcut_writer *w)
{
    bool is_known = w->changes != UNKNOWN_COUNT;
    machine_operand word = IN_BLOCK(SCRIPT_CHANGES + (is_known ? w->changes * 2 * WORD : 0), WORD);
    if (!is_known) {
        ASSEMBLE(w, MOV, RDX, IN_BLOCK(SCRIPT_CHANGE_COUNT, WORD));
        ASSEMBLE(w, ADD, EDX, EDX);
        word = indexed(BLOCK_BASE, ZYDIS_REGISTER_RDX, WORD, SCRIPT_CHANGES, WORD);
    }
    ASSEMBLE(w, MOV, word, RCX);
    ASSEMBLE(w, MOV, RAX, AT(RCX, 0, WORD));
    word.mem.displacement += WORD;
    ASSEMBLE(w, MOV, word, RAX);
    if (is_known)
        ASSEMBLE(w, MOV, IN_BLOCK(SCRIPT_CHANGE_COUNT, WORD), immediate(w->changes + 1));
    else
        ASSEMBLE(w, INC, IN_BLOCK(SCRIPT_CHANGE_COUNT, WORD));
    w->changes += is_known;
    w->has_changes = true;
    w->in_rax = 0;
}

/* Something that a word in memory can be compared with, or be given. */
static machine_operand direct_operand(struct shortcut_writer *w, uint32_t slot)
{
    machine_operand from = slot_operand(w, slot, RDX);
    if (from.type == ZYDIS_OPERAND_TYPE_MEMORY)
        ASSEMBLE(w, MOV, RDX, from);
    return from.type == ZYDIS_OPERAND_TYPE_MEMORY ? RDX : from;
}

/* As cache_hash, into rax. What is constant at the key's start is worked out now. */
static void write_hash(struct shortcut_writer *w, const struct script_instruction *now,
                       uint64_t identity, uint32_t key, uint32_t key_words)
{
    uint64_t hash = cache_hash(identity, NULL, 0), number;
    uint32_t done = 0;
    bool has_bar = now->small == ADD_TO_BAR;
    for (; !has_bar && done < key_words && slot_is_constant(w, key + done * WORD, &number); done++)
        hash = (hash + number) * CACHE_HASH_FACTOR;
    if (!has_bar && done == key_words) {
        ASSEMBLE(w, MOV, EAX, immediate(hash >> (64 - CACHE_SLOT_BITS)));
        return;
    }
    ASSEMBLE(w, MOV, RCX, immediate(CACHE_HASH_FACTOR));
    load_slot(w, RAX, has_bar ? now->b : key + done++ * WORD);
    if (has_bar)
        ASSEMBLE(w, IMUL, RAX, RCX);
    ASSEMBLE(w, MOV, RDX, immediate(hash));
    ASSEMBLE(w, ADD, RAX, RDX);
    if (!has_bar)
        ASSEMBLE(w, IMUL, RAX, RCX);
    for (; done < key_words; done++) {
        machine_operand part = slot_operand(w, key + done * WORD, RDX);
        ASSEMBLE(w, ADD, RAX, part);
        ASSEMBLE(w, IMUL, RAX, RCX);
    }
    ASSEMBLE(w, SHR, RAX, immediate(64 - CACHE_SLOT_BITS));
}

/* As cache_find for an entry that is there. Leaves the address of its count in rcx. */
static void write_search(struct shortcut_writer *w, const struct script_instruction *now,
                         uint32_t key, uint32_t key_words)
{
    uint64_t identity = cache_identity(now->map, now->small, key_words, 0);
    write_hash(w, now, identity, key, key_words);
    w->in_rax = 0;
    struct retry retry = {.search = w->code->size};
    ASSEMBLE(w, MOV, RCX, OF_THREAD(cache_in_use, WORD));
    ASSEMBLE(w, MOV, EDX,
             indexed(ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RAX, HALF,
                     offsetof(struct script_cache, slots), HALF));
    ASSEMBLE(w, TEST, EDX, EDX);
    give_up_if(w, IF_EQUAL);
    ASSEMBLE(w, LEA, RCX,
             indexed(ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RDX, WORD,
                     offsetof(struct script_cache, words), WORD));
    ASSEMBLE(w, CMP, AT(RCX, -WORD, HALF), half_immediate((uint32_t)identity));
    assemble_jump(w->code, IF_EQUAL | NEGATED, &retry.jumps);
    if (now->small == ADD_TO_BAR) {
        load_slot(w, RDX, now->b);
        ASSEMBLE(w, CMP, AT(RCX, -HALF, HALF), EDX);
        assemble_jump(w->code, IF_EQUAL | NEGATED, &retry.jumps);
    }
    for (uint32_t i = 0; i < key_words; i++) {
        machine_operand part = direct_operand(w, key + i * WORD);
        ASSEMBLE(w, CMP, AT(RCX, (CACHE_ENTRY_HEAD - 1 + i) * WORD, WORD), part);
        assemble_jump(w->code, IF_EQUAL | NEGATED, &retry.jumps);
    }
    VECTOR_PUSH(&w->retries, retry);
}

void write_retries(struct shortcut_writer *w)
{
    VECTOR_EACH (retry, &w->retries) {
        SCOPED_FREE label back = {0};
        place_label(w->code, &retry->jumps, w->code->size);
        ASSEMBLE(w, INC, EAX);
        ASSEMBLE(w, AND, EAX, immediate(CACHE_SLOTS - 1));
        assemble_jump(w->code, ALWAYS, &back);
        place_label(w->code, &back, retry->search);
        VECTOR_FREE(&retry->jumps);
    }
    w->retries.count = 0;
}

/* As script_add. The count has been raised, and rcx is at the word after it. */
static void write_addition(struct shortcut_writer *w, const struct script_instruction *now)
{
    note_change(w);
    load_slot(w, RDX, now->b);
    if (now->small == ADD_SUM) {
        ASSEMBLE(w, ADD, RAX, RDX);
    } else {
        ASSEMBLE(w, CMP, AT(RCX, -WORD, WORD), immediate(1));
        ASSEMBLE(w, CMOVZ, RAX, RDX);
        ASSEMBLE(w, CMP, RDX, RAX);
        if (now->small == ADD_MIN)
            ASSEMBLE(w, CMOVL, RAX, RDX);
        else
            ASSEMBLE(w, CMOVNLE, RAX, RDX);
    }
    ASSEMBLE(w, MOV, AT(RCX, 0, WORD), RAX);
}

static bool write_cache_add(struct shortcut_writer *w, const struct script_instruction *now)
{
    uint64_t size = (uint64_t)now->c * WORD;
    bool is_pack = now->c == SCRIPT_VARIABLE_SIZE;
    if ((is_pack && !slot_is_constant(w, now->a, &size)) || size / WORD > MOST_WORDS ||
        now->small == ADD_REAL_SUM || now->small >= ADD_REAL_MIN)
        return false;
    w->uses_cache = true;
    write_search(w, now, now->a + (is_pack ? WORD : 0), (uint32_t)(size / WORD));
    note_change(w);
    ASSEMBLE(w, INC, RAX);
    ASSEMBLE(w, MOV, AT(RCX, 0, WORD), RAX);
    if (now->small >= ADD_SUM) {
        ASSEMBLE(w, ADD, RCX, immediate(WORD));
        write_addition(w, now);
    }
    return true;
}

/* As run_on_pinned, with rcx at the entry's state. The key and then the value follow. */
static void write_on_pinned(struct shortcut_writer *w, const struct script_instruction *now,
                            enum script_opcode opcode, uint32_t key_words)
{
    _Static_assert(ENTRY_IS_PRESENT == 1, "the state's low bit");
    if (opcode == SCRIPT_OWN_LOAD) {
        for (uint32_t i = 0; i < now->number; i++) {
            ASSEMBLE(w, XOR, EAX, EAX);
            ASSEMBLE(w, TEST, AT(RCX, 0, 1), immediate(ENTRY_IS_PRESENT));
            ASSEMBLE(w, CMOVNZ, RAX, AT(RCX, (1 + key_words + i) * WORD, WORD));
            put_rax(w, now->to + i * WORD);
        }
        return;
    }
    if (opcode == SCRIPT_OWN_HAS) {
        ASSEMBLE(w, MOV, RAX, AT(RCX, 0, WORD));
    } else {
        note_change(w);
        ASSEMBLE(w, MOV, AT(RCX, 0, WORD),
                 immediate(ENTRY_IS_PINNED | (opcode == SCRIPT_OWN_STORE ? ENTRY_IS_PRESENT : 0)));
    }
    if (opcode != SCRIPT_OWN_STORE) {
        ASSEMBLE(w, AND, EAX, immediate(ENTRY_IS_PRESENT));
        put_rax(w, now->to);
    }
    for (uint32_t i = 0; opcode == SCRIPT_OWN_STORE && i < now->number; i++) {
        ASSEMBLE(w, ADD, RCX, immediate((uint64_t)(i ? 1 : 1 + key_words) * WORD));
        note_change(w);
        machine_operand value = direct_operand(w, now->b + i * WORD);
        ASSEMBLE(w, MOV, AT(RCX, 0, WORD), value);
    }
}

/* As known_call_index. Gives the place that it leads to. */
static machine_operand write_call_index(struct shortcut_writer *w, uint32_t key)
{
    load_slot(w, RAX, key + 2 * WORD);
    w->in_rax = 0;
    ASSEMBLE(w, SHL, RAX, immediate(16));
    for (uint32_t i = 0; i < 2; i++) {
        machine_operand part = slot_operand(w, key + i * WORD, RDX);
        ASSEMBLE(w, ADD, RAX, part);
    }
    ASSEMBLE(w, MOV, RCX, immediate(CACHE_HASH_FACTOR));
    ASSEMBLE(w, IMUL, RAX, RCX);
    ASSEMBLE(w, SHR, RAX, immediate(64 - SCRIPT_KNOWN_CALL_BITS));
    return indexed(BLOCK_BASE, ZYDIS_REGISTER_RAX, WORD, SCRIPT_SLOT_OF(known_calls), WORD);
}

bool write_map_instruction(struct shortcut_writer *w, const struct script_instruction *now)
{
    if (now->opcode == SCRIPT_CACHE_ADD)
        return write_cache_add(w, now);
    if (now->opcode < SCRIPT_OWN_LOAD || now->opcode > SCRIPT_CALL_DELETE ||
        now->number > MOST_WORDS)
        return false;
    bool is_of_call = now->opcode >= SCRIPT_CALL_LOAD;
    machine_operand place = is_of_call
                                ? write_call_index(w, now->a)
                                : IN_BLOCK(SCRIPT_SLOT_OF(own_entries) + now->small * WORD, WORD);
    ASSEMBLE(w, MOV, RCX, place);
    ASSEMBLE(w, TEST, RCX, RCX);
    give_up_if(w, IF_EQUAL);
    ASSEMBLE(w, ADD, RCX, immediate(offsetof(struct map_entry_head, state)));
    for (uint32_t i = 0; is_of_call && i < CALL_KEY_WORDS; i++) {
        machine_operand part = direct_operand(w, now->a + i * WORD);
        ASSEMBLE(w, CMP, AT(RCX, (1 + i) * WORD, WORD), part);
        give_up_if(w, IF_EQUAL | NEGATED);
    }
    write_on_pinned(w, now,
                    is_of_call ? now->opcode - SCRIPT_CALL_LOAD + SCRIPT_OWN_LOAD : now->opcode,
                    is_of_call ? CALL_KEY_WORDS : 1);
    return true;
}
