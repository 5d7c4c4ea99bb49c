/*
 * The sites of NAME@plt. A call is hooked before it and where it returns to, and both hooks have
 * the caller's stack pointer. So the library is not patched, and may have an IFUNC.
 */
#include "engine/plan/round.h"

/* NO_OFFSET after a call that never returns. */
static uint32_t find_return_site(const struct code_map *map, uint32_t function, uint32_t call)
{
    uint32_t next = call + code_decode(map, call).length;
    if (next < function_end(map, function) && (code_decode(map, next).traits & TRAIT_BRANCH_MARKER))
        next += code_decode(map, next).length;
    return next < function_end(map, function) && (map->facts[next] & BYTE_CODE) &&
                   code_decode(map, next).flow != FLOW_TRAP
               ? next
               : NO_OFFSET;
}

/*
 * Other ways may lead to the hook too, since a return means nothing without an open call. So where
 * there is no room, as at the last byte of a page, it can come a few instructions later.
 */
static bool cover_return(struct plan *plan, uint32_t function, struct import_site *site)
{
    enum {
        MOST_STEPS = 8
    };
    const struct code_map *map = plan->map;
    uint32_t at = site->returns_to;
    for (unsigned step = 0; !plan_cover(plan, at); step++) {
        struct instruction instruction = code_decode(map, at);
        unsigned writes = instruction_writes(map->bytes + at, instruction.length);
        site->loses_result |= writes & WRITES_RESULT;
        at += instruction.length;
        if (step == MOST_STEPS || (writes & WRITES_STACK_POINTER) ||
            instruction.flow != FLOW_NEXT || at >= function_end(map, function))
            return false;
    }
    site->returns_to = at;
    return true;
}

enum skip_reason round_cover_import(struct module *module, const struct want *want,
                                    const struct want_detail *detail, struct body *body,
                                    struct import_site *out)
{
    struct plan *plan = &module->patching->plan;
    *out = (struct import_site){.at = NO_OFFSET, .returns_to = NO_OFFSET};
    uint32_t at;
    enum skip_reason reason = round_cover_instruction(module, want, body, &at);
    /* Control does not reach it. */
    if (reason == SKIP_NOT_AN_INSTRUCTION &&
        !(plan->map->function_facts[want->function] & FUNCTION_HIDES_EXITS))
        return SKIP_NONE;
    if (reason)
        return reason;
    out->at = at;
    out->is_jump = !instruction_is_call(code_decode(plan->map, at));
    out->jump = (struct exit){detail->import_slot, at, EXIT_SLOT};
    if (out->is_jump || (want->kind != WANT_CALL && want->kind != WANT_RETURN))
        return SKIP_NONE;
    out->returns_to = find_return_site(plan->map, want->function, at);
    return out->returns_to == NO_OFFSET || cover_return(plan, want->function, out)
               ? SKIP_NONE
               : SKIP_NO_ROOM_AT_EXIT;
}
