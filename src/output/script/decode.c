#include "output/script/decode.h"

#include "base/clock.h"
#include "process/proc.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <pwd.h>

enum {
    WORD = sizeof(uint64_t),
    LONGEST_TIME = 4096,
};

/* NULL if there are not that many. */
static const uint64_t *take(struct word_cursor *words, uint64_t count)
{
    const uint64_t *first = count <= (uint64_t)(words->end - words->at) ? words->at : NULL;
    words->at = first ? first + count : words->end;
    return first;
}

static uint64_t take_word(struct word_cursor *words)
{
    const uint64_t *word = take(words, 1);
    return word ? *word : 0;
}

static struct shown take_text(struct word_cursor *words, enum shown_kind kind)
{
    uint64_t length = take_word(words);
    length = MIN(length, SCRIPT_MAX_TEXT);
    const char *text = (const char *)take(words, (length + WORD - 1) / WORD);
    return (struct shown){kind, .text = text ? text : "", .length = text ? length : 0};
}

static struct shown name_for(struct decoder_of_words *decoder, uint64_t number, const char *text)
{
    size_t length = strlen(text);
    return (struct shown){SHOWN_NAME, .number = number,
                          .text = pool_text(&decoder->pool, text, length), .length = length};
}

static struct shown real_of(uint64_t bits, uint8_t size)
{
    struct shown shown = {SHOWN_REAL, .size = size};
    bits = size == sizeof(float) ? fetch_operate(FETCH_REAL_FROM_FLOAT, bits, 0) : bits;
    memcpy(&shown.real, &bits, sizeof bits);
    return shown;
}

static uint64_t bits_at(const uint8_t *bytes, uint64_t size, uint64_t offset, uint64_t count)
{
    __uint128_t wide = 0;
    if (offset / 8 < size)
        memcpy(&wide, bytes + offset / 8, MIN(size - offset / 8, WORD + 1));
    return fetch_extend((uint64_t)(wide >> offset % 8), (unsigned)MIN(count, 64), false);
}

/* The integer by its name, if one of the enumerators is for it. */
static struct shown with_name(struct decoder_of_words *decoder, struct shown integer,
                              const struct enumerator *enumerators, uint64_t count)
{
    for (uint64_t i = 0; enumerators && i < count; i++)
        if (fetch_extend(enumerators[i].value ^ integer.number, integer.size * 8U, false) == 0)
            return name_for(decoder, integer.number, enumerators[i].name);
    return integer;
}

/* The member that the tag selects; or the tag itself if there is none. */
static const struct record_part *chosen_part(const struct record_part *choice, const uint8_t *bytes,
                                             uint64_t size, uint64_t offset)
{
    const struct record_part *tag = choice->members, *chosen = tag;
    unsigned bits = (unsigned)MIN(MAX(tag->bit_size, 8), 64);
    uint64_t selector = bits_at(bytes, size, offset + tag->bit_offset, bits);
    if (tag->bit_size > 64)
        selector ^= bits_at(bytes, size, offset + tag->bit_offset + 64, 64) * SELECTOR_FOLD;
    for (const struct record_part *each = tag + 1; each < tag + choice->count; each++)
        if (each->is_default ? chosen == tag
                             : fetch_extend(each->selector, bits, false) == selector)
            chosen = each;
    return chosen;
}

/* `offset` is in bits, as the part's own is. */
static struct shown decode_part(struct decoder_of_words *decoder, const struct record_part *part,
                                const uint8_t *bytes, uint64_t size, uint64_t offset)
{
    offset += part->bit_offset;
    struct shown shown = {SHOWN_UNSIGNED, .size = (uint8_t)MIN((part->bit_size + 7) / 8, WORD)};
    if (part->kind == PART_STRING) {
        uint64_t start = MIN(offset / 8, size);
        shown = (struct shown){SHOWN_STRING, .text = (const char *)bytes + start};
        shown.length = strnlen(shown.text, MIN(part->bit_size / 8, size - start));
    } else if (part->kind == PART_ARRAY || part->kind == PART_STRUCT) {
        bool is_array = part->kind == PART_ARRAY;
        struct shown *members = pool_allocate(&decoder->pool, part->count * sizeof *members);
        for (uint64_t i = 0; i < part->count; i++)
            members[i] = decode_part(decoder, &part->members[is_array ? 0 : i], bytes, size,
                                     offset + (is_array ? i * part->members->bit_size : 0));
        shown = (struct shown){is_array ? SHOWN_ARRAY : SHOWN_STRUCT, .members = members,
                               .count = part->count};
    } else if (part->kind == PART_CHOICE) {
        const struct record_part *chosen = chosen_part(part, bytes, size, offset);
        shown = decode_part(decoder, chosen, bytes, size, offset);
        if (chosen->name && chosen->kind == PART_STRUCT && !chosen->count)
            shown = name_for(decoder, chosen->selector, chosen->name);
        else if (chosen->name)
            shown = (struct shown){SHOWN_STRUCT,
                                   .members = pool_copy(&decoder->pool, &shown, sizeof shown),
                                   .count = 1};
    } else if (part->kind == PART_REAL) {
        shown = real_of(bits_at(bytes, size, offset, part->bit_size), shown.size);
    } else if (part->bit_size) {
        shown.kind = part->kind == PART_SIGNED    ? SHOWN_SIGNED
                     : part->kind == PART_POINTER ? SHOWN_POINTER
                                                  : SHOWN_UNSIGNED;
        shown.number = fetch_extend(bits_at(bytes, size, offset, part->bit_size),
                                    (unsigned)MIN(part->bit_size, 64), part->kind == PART_SIGNED);
        shown = with_name(decoder, shown, part->enumerators, part->count);
    }
    shown.name = part->name;
    return shown;
}

static struct shown decode_integer(struct decoder_of_words *decoder, const struct script_type *type,
                                   uint64_t number)
{
    struct shown integer = {type->is_signed ? SHOWN_SIGNED : SHOWN_UNSIGNED, .number = number,
                            .size = (uint8_t)type->size};
    return with_name(decoder, integer, type->is_from_args ? NULL : type->enumerators, type->count);
}

/* A map or a variable that began with a float may have been given a double since. */
static struct shown decode_real(const struct script_type *type, uint64_t word)
{
    struct shown shown = real_of(word, WORD);
    uint64_t rounded =
        fetch_operate(FETCH_REAL_FROM_FLOAT, fetch_operate(FETCH_REAL_TO_FLOAT, word, 0), 0);
    shown.size = rounded == word ? (uint8_t)type->size : WORD;
    return shown;
}

static struct shown decode_user(struct decoder_of_words *decoder, uint64_t id)
{
    const char *name = map_get_pointer(&decoder->users, id);
    if (!name) {
        const struct passwd *user = getpwuid((uid_t)id);
        name = user ? pool_format(&decoder->lasting, "%s", user->pw_name)
                    : pool_format(&decoder->lasting, "%" PRIu64, id);
        map_put_pointer(&decoder->users, id, name);
    }
    return name_for(decoder, id, name);
}

static struct shown decode_cgroup(struct decoder_of_words *decoder, uint64_t id)
{
    const char *name = map_get_pointer(&decoder->cgroups, id);
    if (!name) {
        SCOPED_FREE char *path = proc_cgroup_path(id);
        name = path ? pool_format(&decoder->lasting, "%s", path)
                    : pool_format(&decoder->lasting, "%" PRIu64, id);
        map_put_pointer(&decoder->cgroups, id, name);
    }
    return name_for(decoder, id, name);
}

static struct shown decode_symbol(struct decoder_of_words *decoder, struct word_cursor *words)
{
    uint64_t address = take_word(words), space = take_word(words);
    SCOPED_BUFFER scratch = {0};
    const char *name = naming_symbol(decoder->naming, address, space, &scratch);
    return name_for(decoder, address,
                    name ? name : pool_format(&decoder->pool, "%#" PRIx64, address));
}

void decode_append_time(const struct decoder_of_words *decoder, struct buffer *out,
                        const char *format, uint64_t ns)
{
    ns += (uint64_t)decoder->epoch_offset_ns;
    SCOPED_BUFFER own = {0};
    for (const char *at = format; *at; at++) {
        if (at[0] == '%' && at[1] == 'f')
            buffer_format(&own, "%06" PRIu64, (uint64_t)(ns % NS_PER_SECOND / NS_PER_US));
        else
            buffer_append(&own, at, at[0] == '%' && at[1] ? 2 : 1);
        at += at[0] == '%' && at[1];
    }
    struct tm local = {0};
    localtime_r(&(time_t){(time_t)(ns / NS_PER_SECOND)}, &local);
    size_t room = LONGEST_TIME + 16 * own.size;
    char *to = (char *)buffer_reserve(out, room);
    out->size += strftime(to, room, buffer_string(&own), &local);
}

static struct shown decode_time(struct decoder_of_words *decoder, struct word_cursor *words)
{
    uint64_t ns = take_word(words);
    const struct script_action *action =
        script_action(decoder->naming->source->machine->script, take_word(words));
    SCOPED_BUFFER text = {0};
    if (action && action->kind == ACTION_TIME)
        decode_append_time(decoder, &text, action->format, ns);
    return name_for(decoder, ns, buffer_string(&text));
}

static struct shown decode_inet(struct decoder_of_words *decoder, struct word_cursor *words)
{
    uint64_t family = take_word(words);
    const uint64_t *bytes = take(words, 2);
    char text[INET6_ADDRSTRLEN] = "";
    if (bytes)
        inet_ntop((int)family, bytes, text, sizeof text);
    return name_for(decoder, 0, text);
}

static struct shown decode_mac(struct decoder_of_words *decoder, uint64_t word)
{
    const uint8_t *bytes = (const uint8_t *)&word;
    return name_for(decoder, word,
                    pool_format(&decoder->pool, "%02X:%02X:%02X:%02X:%02X:%02X", bytes[0], bytes[1],
                                bytes[2], bytes[3], bytes[4], bytes[5]));
}

static struct shown decode_word(struct decoder_of_words *decoder, const struct script_type *type,
                                uint64_t word)
{
    switch (type->kind) {
    case KIND_POINTER:
        return (struct shown){SHOWN_POINTER, .number = word, .size = WORD};
    case KIND_REAL:
        return decode_real(type, word);
    case KIND_STACK:
        return naming_stack(decoder->naming, word, type->is_perf_style);
    case KIND_USER:
        return decode_user(decoder, word);
    case KIND_ERROR:
        return name_for(decoder, word, strerror((int)word));
    case KIND_CGROUP:
        return decode_cgroup(decoder, word);
    case KIND_MAC:
        return decode_mac(decoder, word);
    default:
        return decode_integer(decoder, type, word);
    }
}

struct shown decode_value(struct decoder_of_words *decoder, const struct script_type *type,
                          struct word_cursor *words)
{
    switch (type->kind) {
    case KIND_STRING:
        return take_text(words, SHOWN_STRING);
    case KIND_BUFFER:
        return take_text(words, SHOWN_BUFFER);
    case KIND_SYMBOL:
        return decode_symbol(decoder, words);
    case KIND_TIME:
        return decode_time(decoder, words);
    case KIND_INET:
        return decode_inet(decoder, words);
    case KIND_RECORD: {
        const uint8_t *bytes = (const uint8_t *)take(words, type->words);
        return decode_part(decoder, type->shape, bytes ? bytes : (const uint8_t *)"",
                           bytes ? type->size : 0, 0);
    }
    case KIND_TUPLE: {
        struct shown *members = pool_allocate(&decoder->pool, type->count * sizeof *members);
        for (uint32_t i = 0; i < type->count; i++)
            members[i] = decode_value(decoder, type->members[i], words);
        return (struct shown){SHOWN_TUPLE, .members = members, .count = type->count};
    }
    default:
        return decode_word(decoder, type, take_word(words));
    }
}

bool type_has_stack(const struct script_type *type)
{
    bool found = type->kind == KIND_STACK;
    for (uint32_t i = 0; type->kind == KIND_TUPLE && i < type->count && !found; i++)
        found = type_has_stack(type->members[i]);
    return found;
}

void decode_unify_stacks(struct naming *naming, const struct script_type *type,
                         struct word_cursor *words)
{
    if (type->kind == KIND_TUPLE) {
        for (uint32_t i = 0; i < type->count; i++)
            decode_unify_stacks(naming, type->members[i], words);
    } else if (script_is_text(type)) {
        take_text(words, SHOWN_STRING);
    } else {
        uint64_t *word = (uint64_t *)take(words, type->words);
        if (word && type->kind == KIND_STACK)
            *word = naming_find_stack(naming, *word);
    }
}

void decoder_of_words_free(struct decoder_of_words *decoder)
{
    pool_free(&decoder->pool);
    pool_free(&decoder->lasting);
    map_free(&decoder->users);
    map_free(&decoder->cgroups);
}
