/*
 * musl has no unwind tables, so in a stripped program its code is a gap between the functions that
 * are known. Other gaps may hold data, such as the tables of OpenSSL's assembly, which a probe must
 * never be put on. So a gap is divided into functions only if all of it decodes as whole functions,
 * and it makes system calls.
 */
#include "object/static_musl.h"

#include "arch/elf.h"
#include "arch/frame_inference.h"
#include "arch/instruction.h"
#include "base/sort.h"
#include "object/internal.h"

typedef VECTOR(uint64_t) address_list; /* in order */

struct search {
    struct object *object;
    struct decoder decoder;
    address_list mentioned; /* what is called or pointed to */
    address_list starts; /* in the present gap: code that the instruction before does not lead to */
    VECTOR(struct function) found;
};

static void note_target(void *data, struct file_address from, struct file_address to, bool is_jump)
{
    (void)from;
    if (!is_jump)
        VECTOR_PUSH(&((struct search *)data)->mentioned, to.value);
}

static struct cursor bytes_of(struct object *object, const GElf_Shdr *section)
{
    return object_bytes_in(object, FILE_ADDRESS(section->sh_addr), section->sh_size);
}

/* The functions of a FILE are pointed to only from data. */
static void find_mentions(struct search *search, const GElf_Shdr *text)
{
    GElf_Shdr data;
    arch_each_code_target(bytes_of(search->object, text), FILE_ADDRESS(text->sh_addr), note_target,
                          search);
    if (object_section(search->object, ".data", &data)) {
        for (struct cursor words = bytes_of(search->object, &data);
             cursor_left(&words) >= sizeof(uint64_t);) {
            uint64_t word = cursor_u64(&words);
            if (word - text->sh_addr < text->sh_size)
                VECTOR_PUSH(&search->mentioned, word);
        }
    }
    sort_by_key(search->mentioned.items, search->mentioned.count, sizeof(uint64_t));
}

static uint64_t first_from(const address_list *list, uint64_t address)
{
    size_t before = count_keys_up_to(list->items, list->count, sizeof(uint64_t), address - 1);
    return before < list->count ? list->items[before] : UINT64_MAX;
}

static struct instruction decode_at(struct search *search, uint64_t at)
{
    struct cursor code = object_bytes_at(search->object, FILE_ADDRESS(at));
    return cursor_left(&code) ? instruction_decode(&search->decoder, code.at, cursor_left(&code))
                              : (struct instruction){.length = 1};
}

/* Where a direct call or jump leads; 0 for any other instruction. */
static uint64_t target_of(struct search *search, struct instruction instruction, uint64_t at)
{
    if (instruction.flow != FLOW_CALL && !instruction_is_direct_jump(instruction))
        return 0;
    return instruction_reference(instruction, object_bytes_at(search->object, FILE_ADDRESS(at)).at,
                                 at);
}

/* Many functions end with a call of __stack_chk_fail, which is a mere trap. */
static bool goes_on_after(struct search *search, struct instruction instruction, uint64_t at)
{
    return instruction_falls_through(instruction) &&
           (instruction.flow != FLOW_CALL ||
            decode_at(search, target_of(search, instruction, at)).flow != FLOW_TRAP);
}

/* Lists where the gap's functions could start. False if it is not musl's. */
static bool find_starts(struct search *search, uint64_t at, uint64_t end)
{
    bool makes_system_calls = false, is_fallen_into = false;
    bool may_not_return = false, follows_system_call = false;
    search->starts.count = 0;
    for (struct instruction next; at < end; at += next.length) {
        next = decode_at(search, at);
        if (next.flow == FLOW_INVALID)
            return false;
        if (next.traits & TRAIT_PADDING) {
            may_not_return |= follows_system_call;
            continue;
        }
        if (!is_fallen_into || (may_not_return && first_from(&search->mentioned, at) == at))
            VECTOR_PUSH(&search->starts, at);
        is_fallen_into = goes_on_after(search, next, at);
        may_not_return = instruction_is_call(next);
        follows_system_call = next.traits & TRAIT_SYSTEM_CALL;
        makes_system_calls |= follows_system_call;
    }
    return makes_system_calls && at == end && (!is_fallen_into || may_not_return);
}

/*
 * Adds the function that begins at `start`, and gives the start of the next. It ends at the first
 * possible start that is mentioned, or that none of its own branches passes. A jump to a possible
 * start is taken for a tail call.
 */
static uint64_t add_function(struct search *search, uint64_t start, uint64_t end)
{
    uint64_t at = start, code_end = start, furthest = start;
    for (struct instruction next; at < end; at += next.length) {
        const uint64_t mentioned = first_from(&search->mentioned, at);
        if (at > start && first_from(&search->starts, at) == at &&
            (at == mentioned || at > furthest))
            break;
        next = decode_at(search, at);
        if (!(next.traits & TRAIT_PADDING))
            code_end = at + next.length;
        const uint64_t target = next.flow == FLOW_CALL ? 0 : target_of(search, next, at);
        if (next.flow == FLOW_JUMP_INDIRECT)
            furthest = UINT64_MAX;
        else if (target < first_from(&search->mentioned, at + 1) &&
                 (next.flow == FLOW_BRANCH || first_from(&search->starts, target) != target))
            furthest = MAX(furthest, target);
    }
    VECTOR_PUSH(&search->found,
                (struct function){FILE_ADDRESS(start), (uint32_t)(code_end - start), NO_SYMBOL});
    return at;
}

static void divide_gap(struct search *search, uint64_t from, uint64_t until)
{
    if (from < until && find_starts(search, from, until))
        for (uint64_t at = search->starts.items[0]; at < until;)
            at = add_function(search, at, until);
}

static bool is_stripped_static_musl(struct object *object)
{
    const struct file_address entry = FILE_ADDRESS(object->header.e_entry);
    return arch_is_native(&object->header) && arch_is_musls_entry(object_bytes_at(object, entry)) &&
           !object_section(object, ".interp", &(GElf_Shdr){0}) &&
           !object_function_at(object, entry) && !object_find_symbol(object, "__freadahead");
}

void discover_static_musls_functions(struct object *object)
{
    GElf_Shdr text;
    if (!is_stripped_static_musl(object) || !object_section(object, ".text", &text))
        return;
    struct search search = {.object = object};
    find_mentions(&search, &text);
    const uint64_t text_end = text.sh_addr + text.sh_size;
    uint64_t from = text.sh_addr;
    for (size_t i = 0; i <= object->functions.count; i++) {
        const struct function *next =
            i < object->functions.count ? &object->functions.items[i] : NULL;
        const uint64_t until = next ? MIN(next->address.value, text_end) : text_end;
        divide_gap(&search, from, until);
        if (next)
            from = MAX(from, next->address.value + next->size);
    }
    VECTOR_MOVE_ALL(&object->functions, &search.found);
    sort_by_key(object->functions.items, object->functions.count, sizeof(struct function));
    VECTOR_FREE(&search.found);
    VECTOR_FREE(&search.mentioned);
    VECTOR_FREE(&search.starts);
    VECTOR_FREE(&search.decoder.entries);
}
