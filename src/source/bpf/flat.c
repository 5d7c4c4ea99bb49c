/* A text has a fixed room in the kernel. In the controller it has a length, and takes no more. */
#include "source/bpf/state.h"

enum {
    WORD = sizeof(uint64_t)
};

/* The rest of `words` are zeros. */
static void append_bytes(word_vector *out, const void *bytes, size_t length, size_t words)
{
    const size_t start = out->count;
    VECTOR_EXTEND(out, start + words);
    if (length)
        memcpy(out->items + start, bytes, length);
}

void ebpf_pack_text(const char *text, size_t length, word_vector *out)
{
    VECTOR_PUSH(out, length);
    append_bytes(out, text, length, (length + WORD - 1) / WORD);
}

void ebpf_pack(const struct script_type *type, const uint64_t **flat, word_vector *out)
{
    if (type->kind == KIND_TUPLE) {
        for (uint32_t i = 0; i < type->count; i++)
            ebpf_pack(type->members[i], flat, out);
        return;
    }
    if (type->kind == KIND_STRING)
        ebpf_pack_text((const char *)*flat, strnlen((const char *)*flat, type->size), out);
    else if (type->kind == KIND_BUFFER)
        ebpf_pack_text((const char *)(*flat + 1), MIN(**flat, type->size), out);
    else
        append_bytes(out, *flat, (size_t)type->words * WORD, type->words);
    *flat += script_flat_words(type);
}

bool ebpf_flatten(const struct script_type *type, const uint64_t **packed, const uint64_t *end,
                  word_vector *out)
{
    bool is_whole = true;
    for (uint32_t i = 0; type->kind == KIND_TUPLE && i < type->count; i++)
        is_whole &= ebpf_flatten(type->members[i], packed, end, out);
    if (type->kind == KIND_TUPLE)
        return is_whole;
    uint64_t length = (uint64_t)type->words * WORD, most = length, room = type->words;
    if (script_is_text(type)) {
        length = *packed < end ? *(*packed)++ : 0;
        most = type->size - (type->kind == KIND_STRING);
        room = script_text_room(type);
    }
    length = MIN(length, (uint64_t)(end - *packed) * WORD);
    if (type->kind == KIND_BUFFER)
        VECTOR_PUSH(out, MIN(length, most));
    append_bytes(out, *packed, MIN(length, most), room);
    *packed += (length + WORD - 1) / WORD;
    return length <= most;
}
