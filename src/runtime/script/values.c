#include "runtime/script/values.h"

#include "runtime/text_shape.h"

enum {
    WORD = sizeof(uint64_t)
};

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* In aligned words, so that no load reaches into a page that the value does not. */
static bool load(struct script_thread *thread, uint64_t address, unsigned size, bool is_trusted,
                 uint64_t *out)
{
    unsigned skipped = address % WORD;
    uint64_t low, high = 0;
    if (!script_read_word(thread, address - skipped, is_trusted, &low) ||
        (skipped + size > WORD &&
         !script_read_word(thread, address - skipped + WORD,
                           is_trusted || (address - skipped + WORD) % PAGE, &high)))
        return false;
    uint64_t value = low >> skipped * 8 | (skipped ? high << (WORD - skipped) * 8 : 0);
    *out = fetch_extend(value, size * 8, false);
    return true;
}

uint64_t script_load(struct script_thread *thread, const struct script_instruction *now,
                     uint64_t address)
{
    uint64_t value;
    if (load(thread, address, now->small, now->c, &value))
        return value;
    script_note_trouble(thread, now, TROUBLE_FAULT);
    return 0;
}

/* Gives how many bytes it read, or -1 after a fault. It asks about each page only once. */
static int64_t read_bytes(struct script_thread *thread, uint8_t *to, uint64_t address,
                          uint64_t count, bool stops_at_nul)
{
    uint64_t word = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t at = address + i;
        if ((!i || at % WORD == 0) &&
            !script_read_word(thread, at - at % WORD, i && at % PAGE, &word))
            return -1;
        uint8_t byte = (uint8_t)(word >> at % WORD * 8);
        if (!byte && stops_at_nul)
            return (int64_t)i;
        to[i] = byte;
    }
    return (int64_t)count;
}

static void end_text(uint64_t *text, uint64_t length)
{
    text[0] = length;
    if (length % WORD)
        text[1 + length / WORD] &= (1ULL << length % WORD * 8) - 1;
}

static void read_record(struct script_thread *thread, const struct script_instruction *now)
{
    uint64_t *to = script_slot(thread, now->to), words = (now->number + WORD - 1) / WORD;
    uint64_t address = *script_slot(thread, now->a);
    script_copy_words(to, NULL, words);
    if (read_bytes(thread, (uint8_t *)to, address, now->number, false) >= 0)
        return;
    script_copy_words(to, NULL, words);
    script_note_trouble(thread, now, TROUBLE_FAULT);
}

static void read_text(struct script_thread *thread, const struct script_instruction *now)
{
    uint64_t *to = script_slot(thread, now->to);
    uint64_t address = *script_slot(thread, now->a), wanted = *script_slot(thread, now->b);
    bool stops_at_nul = now->small == READ_UP_TO_NUL;
    int64_t length =
        read_bytes(thread, (uint8_t *)(to + 1), address, least(wanted, now->number), stops_at_nul);
    end_text(to, length < 0 ? 0 : (uint64_t)length);
    uint8_t next;
    if (length < 0)
        script_note_trouble(thread, now, TROUBLE_FAULT);
    else if (to[0] == now->number && wanted > now->number &&
             (!stops_at_nul || read_bytes(thread, &next, address + to[0], 1, true) > 0))
        script_note_trouble(thread, now, TROUBLE_CUT);
}

static void read_name(struct script_thread *thread, const struct script_instruction *now)
{
    uint64_t *to = script_slot(thread, now->to), length = 0, most = 0;
    if (!script_read_name(thread, now->small, (char *)(to + 1), &most))
        script_note_trouble(thread, now, TROUBLE_UNAVAILABLE);
    while (length < most && ((const uint8_t *)(to + 1))[length])
        length++;
    end_text(to, length);
}

static bool bytes_are_equal(const uint8_t *a, const uint8_t *b, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

static bool texts_differ(const uint64_t *a, const uint64_t *b, uint64_t most)
{
    uint64_t length = least(a[0], most);
    return length != least(b[0], most) ||
           !bytes_are_equal((const uint8_t *)(a + 1), (const uint8_t *)(b + 1), length);
}

static bool text_contains(const uint64_t *text, const uint64_t *part)
{
    for (uint64_t at = 0; at + part[0] <= text[0]; at++)
        if (bytes_are_equal((const uint8_t *)(text + 1) + at, (const uint8_t *)(part + 1), part[0]))
            return true;
    return false;
}

static void pack(uint64_t *to, const uint64_t *from, uint64_t count)
{
    count = count == SCRIPT_VARIABLE_SIZE ? script_text_words(from) : count;
    script_copy_words(to + 1 + to[0] / WORD, from, count);
    to[0] += count * WORD;
}

/* The pack comes from a map, which the target can write to. What it lacks is zero. */
static void unpack(uint64_t *to, const uint64_t *from, uint64_t *place, uint64_t count)
{
    uint64_t left = from[0] / WORD - least(*place, from[0] / WORD);
    const uint64_t *first = from + 1 + *place;
    if (count == SCRIPT_VARIABLE_SIZE)
        count = left && *first <= SCRIPT_MAX_TEXT ? script_text_words(first) : 0;
    if (count && count <= left)
        script_copy_words(to, first, count);
    else
        script_copy_words(to, NULL, count ? count : 1);
    *place += count;
}

void script_run_on_texts(struct script_thread *thread, const struct script_instruction *now)
{
    uint64_t *to = script_slot(thread, now->to);
    uint64_t *a = script_slot(thread, now->a), *b = script_slot(thread, now->b);
    switch (now->opcode) {
    case SCRIPT_READ_BYTES:
        return read_record(thread, now);
    case SCRIPT_READ_TEXT:
        return read_text(thread, now);
    case SCRIPT_NAME:
        return read_name(thread, now);
    case SCRIPT_TEXT:
        to[0] = now->number;
        return script_copy_words(to + 1, (const uint64_t *)(now + 1), script_text_words(to) - 1);
    case SCRIPT_TEXTS_DIFFER:
        *to = texts_differ(a, b, *script_slot(thread, now->c));
        return;
    case SCRIPT_TEXT_CONTAINS:
        *to = text_contains(a, b);
        return;
    case SCRIPT_TEXT_SHAPE:
        return end_text(to, text_shape((char *)(to + 1), (const char *)(a + 1), a[0]));
    case SCRIPT_PACK:
        return pack(to, a, now->number);
    default:
        return unpack(to, a, b, now->number);
    }
}
