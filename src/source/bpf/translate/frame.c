/*
 * Where a clause's values are in the kernel. The bytecode spreads them over a large frame, and the
 * stack has 512 bytes. So only the words that are used get a place, the smaller blocks on the
 * stack.
 */
#include "source/bpf/translate/translator.h"

enum {
    STACK_SIZE = 512,
    LONGEST_SEARCH = 256, /* in instructions; a slot is then taken to be alive */
};

struct words_at {
    uint32_t slot;
    uint64_t count;
};

struct footprint {
    struct words_at written, read[2];
};

static struct footprint footprint_of_entry(const struct script_instruction *now,
                                           enum script_opcode opcode)
{
    const struct words_at key = {now->a, now->c}, none = {0};
    if (opcode == SCRIPT_MAP_STORE)
        return (struct footprint){none, {key, {now->b, now->number}}};
    if (opcode == SCRIPT_MAP_ADD)
        return (struct footprint){none, {key, {now->b, now->small != ADD_NOTHING}}};
    return (struct footprint){{now->to, opcode == SCRIPT_MAP_LOAD ? now->number : 1}, {key}};
}

// NOLINTNEXTLINE(readability-function-*): one case an instruction
static struct footprint footprint_of(const struct script_instruction *now)
{
    const struct words_at to = {now->to, 1}, a = {now->a, 1}, b = {now->b, 1}, none = {0};
    const uint64_t bytes_as_words = (now->number + WORD - 1) / WORD;
    const struct words_at string = {now->to + WORD, now->number / WORD + 1};
    switch (now->opcode) {
    case SCRIPT_JUMP_IF_ZERO:
    case SCRIPT_JUMP_UNLESS_ZERO:
    case SCRIPT_EXIT:
    case SCRIPT_SIGNAL:
    case SCRIPT_JOIN:
        return (struct footprint){none, {a}};
    case SCRIPT_CONSTANT:
    case SCRIPT_FACT:
    case SCRIPT_ADDRESS:
    case SCRIPT_CONTEXT:
    case SCRIPT_STACK:
    case SCRIPT_TROUBLE:
        return (struct footprint){.written = to};
    case SCRIPT_MOVE:
    case SCRIPT_OPERATE_CONSTANT:
    case SCRIPT_EXTEND:
    case SCRIPT_BAR:
    case SCRIPT_LOAD:
    case SCRIPT_SLOT_ADDRESS:
        return (struct footprint){to, {a}};
    case SCRIPT_OPERATE:
        return (struct footprint){to, {a, b}};
    case SCRIPT_COPY:
        return (struct footprint){{now->to, now->number}, {{now->a, now->number}}};
    case SCRIPT_CLEAR:
        return (struct footprint){.written = {now->to, now->number}};
    case SCRIPT_READ_BYTES:
        return (struct footprint){{now->to, bytes_as_words}, {a}};
    case SCRIPT_READ_TEXT:
        return (struct footprint){
            now->small == READ_EXACTLY ? (struct words_at){now->to, 1 + bytes_as_words} : string,
            {a, b}};
    case SCRIPT_TEXT:
        return (struct footprint){.written = string};
    case SCRIPT_NAME:
        return (struct footprint){.written = {now->to + WORD, 2}};
    case SCRIPT_MEASURE:
        return (struct footprint){to, {{now->a, bytes_as_words}}};
    case SCRIPT_ACT:
        return (struct footprint){
            {now->a, now->c}, {{now->a + KERNEL_ACTION_HEAD * WORD, now->c - KERNEL_ACTION_HEAD}}};
    default:
        return entry_opcode(now) ? footprint_of_entry(now, entry_opcode(now))
                                 : (struct footprint){0};
    }
}

bool is_in_frame(uint32_t slot)
{
    return slot >= SCRIPT_SLOT_OF(frame);
}

static struct frame_word *word_of(const struct translator *t, uint32_t slot)
{
    return &t->words[(slot - SCRIPT_SLOT_OF(frame)) / WORD];
}

struct area area_of(const struct translator *t, uint32_t slot)
{
    return word_of(t, slot)->area;
}

uint32_t following(const struct translator *t, uint32_t index)
{
    const struct script_instruction *now = &t->code[index];
    return index + 1 +
           (now->opcode == SCRIPT_TEXT ? (uint32_t)script_instructions_for(now->number) : 0);
}

static bool jumps(const struct script_instruction *now)
{
    return now->opcode >= SCRIPT_JUMP && now->opcode <= SCRIPT_LOOP;
}

static bool goes_on(const struct script_instruction *now)
{
    return now->opcode != SCRIPT_END && now->opcode != SCRIPT_JUMP && now->opcode != SCRIPT_LOOP &&
           now->opcode != SCRIPT_EXIT;
}

static bool covers(struct words_at words, uint32_t slot)
{
    return slot >= words.slot && slot - words.slot < words.count * WORD;
}

static bool may_be_read(struct translator *t, uint32_t start, uint32_t slot, uint64_t most_steps)
{
    SCOPED_VECTOR(uint32_t) waiting = {0};
    VECTOR_PUSH(&waiting, start);
    t->visits++;
    while (waiting.count) {
        const uint32_t index = waiting.items[--waiting.count];
        if (t->steps[index].visit == t->visits)
            continue;
        t->steps[index].visit = t->visits;
        const struct script_instruction *now = &t->code[index];
        const struct footprint print = footprint_of(now);
        if (!most_steps-- || covers(print.read[0], slot) || covers(print.read[1], slot))
            return true;
        if (covers(print.written, slot))
            continue;
        if (jumps(now))
            VECTOR_PUSH(&waiting, (uint32_t)now->number);
        if (goes_on(now))
            VECTOR_PUSH(&waiting, following(t, index));
    }
    return false;
}

bool is_dead_from(struct translator *t, uint32_t index, uint32_t slot)
{
    return !word_of(t, slot)->has_address && !may_be_read(t, index, slot, LONGEST_SEARCH);
}

bool is_only_use(struct translator *t, uint32_t index, uint32_t slot)
{
    const struct script_instruction *now = &t->code[index];
    return !word_of(t, slot)->has_address &&
           (covers(footprint_of(now).written, slot) ||
            ((!jumps(now) || is_dead_from(t, (uint32_t)now->number, slot)) &&
             (!goes_on(now) || is_dead_from(t, following(t, index), slot))));
}

static void use_words(struct translator *t, struct words_at words)
{
    for (uint64_t i = 0; i < words.count && is_in_frame(words.slot); i++) {
        word_of(t, words.slot)[i].is_used = true;
        word_of(t, words.slot)[i].is_joined |= i + 1 < words.count;
    }
}

static void find_reached(struct translator *t)
{
    SCOPED_VECTOR(uint32_t) waiting = {0};
    VECTOR_PUSH(&waiting, t->request->start);
    t->steps[t->request->start].is_target = true;
    while (waiting.count) {
        const uint32_t index = waiting.items[--waiting.count];
        const struct script_instruction *now = &t->code[index];
        if (t->steps[index].is_reached)
            continue;
        t->steps[index].is_reached = true;
        if (jumps(now)) {
            VECTOR_PUSH(&waiting, (uint32_t)now->number);
            t->steps[now->number].is_target = true;
            t->out->has_loops |= now->opcode == SCRIPT_LOOP;
        }
        if (goes_on(now))
            VECTOR_PUSH(&waiting, following(t, index));
    }
}

/* The first word of the scratch memory says whether a program has it. */
static struct area allocate(struct translator *t, uint64_t words)
{
    if (t->stack_size + words * WORD <= STACK_SIZE) {
        t->stack_size += words * WORD;
        return (struct area){R_STACK, -(int32_t)t->stack_size};
    }
    const uint32_t offset = MAX(t->out->scratch_size, WORD);
    t->out->scratch_size = offset + (uint32_t)words * WORD;
    return (struct area){R_SCRATCH, (int32_t)offset};
}

static int compare_sizes(const void *left, const void *right)
{
    const struct words_at *a = left, *b = right;
    return a->count != b->count ? COMPARE(a->count, b->count) : COMPARE(a->slot, b->slot);
}

static void place_blocks(struct translator *t)
{
    SCOPED_VECTOR(struct words_at) blocks = {0};
    for (uint32_t i = 0; i < SCRIPT_FRAME_WORDS; i++) {
        if (!t->words[i].is_used)
            continue;
        /* What is read through an address may go as far as there are words. */
        const bool follows_address = i && t->words[i - 1].has_address;
        t->words[i].has_address |= follows_address;
        if (follows_address || (i && t->words[i - 1].is_joined))
            VECTOR_LAST(&blocks)->count++;
        else
            VECTOR_PUSH(&blocks, (struct words_at){i, 1});
    }
    VECTOR_SORT(&blocks, compare_sizes);
    VECTOR_EACH (block, &blocks) {
        struct area area = allocate(t, block->count);
        for (uint32_t i = 0; i < block->count; i++)
            t->words[block->slot + i].area = area_after(area, (int64_t)i * WORD);
    }
}

void plan_frame(struct translator *t)
{
    uint32_t key_words = 0, record_words = 0;
    find_reached(t);
    for (uint32_t i = 0; i < t->count; i++) {
        if (!t->steps[i].is_reached)
            continue;
        const struct footprint print = footprint_of(&t->code[i]);
        use_words(t, print.written);
        use_words(t, print.read[0]);
        use_words(t, print.read[1]);
        if (t->code[i].opcode == SCRIPT_SLOT_ADDRESS && is_in_frame(t->code[i].a))
            word_of(t, t->code[i].a)->has_address = true;
        key_words = MAX(key_words, key_area_words(t, &t->code[i]));
        record_words = MAX(record_words, record_area_words(&t->code[i]));
    }
    t->spare = allocate(t, 1);
    t->register_copy = allocate(t, 1);
    t->turns = allocate(t, t->out->has_loops);
    t->failed = allocate(t, is_generated(t));
    t->side = allocate(t, is_generated(t));
    t->key = allocate(t, key_words);
    place_blocks(t);
    t->record = allocate(t, record_words);
}

void zero_unset_words(struct translator *t)
{
    for (uint32_t i = 0; i < SCRIPT_FRAME_WORDS; i++)
        if (t->words[i].is_used && t->words[i].area.base == R_STACK &&
            may_be_read(t, t->request->start, SCRIPT_SLOT_OF(frame) + i * WORD, UINT64_MAX))
            put_zeros(t, t->words[i].area, 1);
}
