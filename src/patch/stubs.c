#include "patch/stubs.h"

#include "arch/runtime.h"
#include "base/page.h"

enum {
    LONGEST_COPY = 200,
    FLUSH_STEP = 1 << 18,
    /* Stubs are packed, but one of the usual size does not straddle two lines. */
    CACHE_LINE = 64,
    USUAL_STUB_SIZE = 21
};

struct fixup {
    struct jump jump;
    uint32_t to;
};

/* Offsets in the arena. */
struct site {
    uint32_t data;
    uint32_t shortcut; /* or 0 */
};

struct writer {
    const struct stub_order *order;
    const struct plan *plan;
    const struct code_map *map;
    struct emitter *emitter;
    mark_list *marks;
    patch_list *patches;
    const struct hook *hook; /* the next one */
    const struct hook *hooks_end;
    VECTOR(struct site) sites; /* of each probe hook, in turn */
    size_t next_site;
    struct map labels; /* the target of a redirect, to its arena offset + 1 */
    VECTOR(struct fixup) fixups;
    struct emitter scratch;
    size_t flush_size;
};

static struct live_address live(const struct writer *writer, uint32_t at)
{
    return address_to_live(code_address(writer->map, at), writer->order->bias);
}

static struct live_address in_arena(const struct writer *writer, uint32_t offset)
{
    return LIVE_ADDRESS(writer->order->arena.value + offset);
}

static uint32_t arena_offset(const struct writer *writer)
{
    return (uint32_t)(emitter_here(writer->emitter).value - writer->order->arena.value);
}

static bool needs_stub(const struct plan *plan, const struct hook *hook)
{
    return plan->claims[window_around(plan, hook->at)] & CLAIM_CHANGED;
}

uint64_t stubs_size_bound(const struct stub_order *order)
{
    uint64_t size = CACHE_LINE;
    VECTOR_EACH (window, &order->plan->changed_windows)
        size += (window_end(order->plan, *window) - *window) * MOVED_BYTE_MAX_SIZE +
                USUAL_STUB_SIZE + JUMP_SIZE;
    for (const struct hook *hook = order->hooks; hook < order->hooks + order->hook_count; hook++) {
        if (!needs_stub(order->plan, hook))
            continue;
        size += HOOK_MAX_SIZE;
        if (hook->action == HOOK_PROBE)
            size += sizeof(struct probe_site) + order->programs[hook->data].size +
                    order->programs[hook->data].filter_size + sizeof(uint64_t) +
                    (order->programs[hook->data].shortcut.size
                         ? order->programs[hook->data].shortcut.size + SHORTCUT_EXTRA_SIZE
                         : 0);
    }
    return size;
}

static void write_sites(struct writer *writer)
{
    for (const struct hook *hook = writer->hook; hook < writer->hooks_end; hook++) {
        if (hook->action != HOOK_PROBE || !needs_stub(writer->plan, hook))
            continue;
        const struct hook_program *program = &writer->order->programs[hook->data];
        struct probe_site site = {live(writer, hook->at).value, writer->order->bias, hook->word,
                                  program->size};
        emit_padding(writer->emitter, _Alignof(struct probe_site));
        VECTOR_PUSH(&writer->sites, (struct site){.data = arena_offset(writer)});
        buffer_append(&writer->emitter->code, &site, sizeof site);
        buffer_append(&writer->emitter->code, program->bytes, program->size);
        if (!program->shortcut.size || code_map_flags_are_live(writer->map, hook->at))
            continue;
        struct live_address start =
            emit_shortcut(writer->emitter, program->shortcut, writer->order->arena);
        uint32_t offset = VECTOR_LAST(&writer->sites)->shortcut =
            (uint32_t)(start.value - writer->order->arena.value);
        VECTOR_PUSH(writer->marks,
                    (struct mark){offset, hook->at, (uint16_t)program->shortcut.commit,
                                  .kind = MARK_SHORTCUT});
    }
}

static void write_routine_call(struct writer *writer, enum routine routine, uint32_t word)
{
    emit_routine_call(writer->emitter, in_arena(writer, runtime_routine_offset(routine)), word);
}

static enum routine recording_routine(const struct writer *writer, const struct hook *hook)
{
    if (code_map_flags_are_live(writer->map, hook->at))
        return hook->may_fold ? ROUTINE_CAREFUL_FOLD : ROUTINE_CAREFUL_RECORD;
    if (!hook->may_fold)
        return ROUTINE_RECORD;
    enum record_kind kind = hook->word & RECORD_KIND_MASK;
    if (kind == RECORD_POINT)
        return ROUTINE_FOLD;
    return kind >= RECORD_EXIT ? ROUTINE_FOLD_EXIT : ROUTINE_FOLD_ENTRY;
}

static void write_probe_hook(struct writer *writer, const struct hook *hook)
{
    const struct hook_program *program = &writer->order->programs[hook->data];
    const struct site site = writer->sites.items[writer->next_site++];
    enum routine routine = ROUTINE_PROBE;
    if (!code_map_flags_are_live(writer->map, hook->at)) {
        buffer_append(&writer->emitter->code, program->filter, program->filter_size);
        if (program->bare_side != NO_BARE_SIDE)
            routine = program->bare_side == BARE_START ? ROUTINE_SPAN_START : ROUTINE_SPAN_END;
    }
    uint32_t offset = site.shortcut ? site.shortcut : runtime_routine_offset(routine);
    emit_routine_call(writer->emitter, in_arena(writer, offset), site.data);
    if (program->may_return)
        emit_verdict(writer->emitter);
}

static void write_hook(struct writer *writer, const struct hook *hook, const struct moved *moved)
{
    static const enum routine notice_routines[] = {
        [HOOK_NOTICE] = ROUTINE_NOTICE,
        [HOOK_GUARD] = ROUTINE_GUARD,
        [HOOK_BIT_GUARD] = ROUTINE_BIT_GUARD,
        [HOOK_STUB_GUARD] = ROUTINE_STUB_GUARD,
    };
    struct live_address target_routine =
        in_arena(writer, runtime_routine_offset(hook->may_fold ? ROUTINE_TARGET_FOLD
                                                               : ROUTINE_TARGET_RECORD));
    switch (hook->action) {
    case HOOK_COUNT:
        if (code_map_flags_are_live(writer->map, hook->at))
            write_routine_call(writer, ROUTINE_CAREFUL_COUNT, hook->word);
        else
            emit_count(writer->emitter, hook->word);
        break;
    case HOOK_RECORD:
        write_routine_call(writer, recording_routine(writer, hook), hook->word);
        break;
    case HOOK_RECORD_TARGET:
        emit_target_routine_call(writer->emitter, target_routine, hook->word | RECORD_HAS_DATA,
                                 moved);
        break;
    case HOOK_RECORD_SLOT:
        emit_slot_routine_call(writer->emitter, target_routine, hook->word | RECORD_HAS_DATA,
                               address_to_live(FILE_ADDRESS(hook->data), writer->order->bias));
        break;
    case HOOK_RECORD_REGISTER:
    case HOOK_RECORD_MEMBER:
        emit_register_routine_call(writer->emitter, target_routine, hook->word | RECORD_HAS_DATA,
                                   (struct pushed_register){(uint8_t)hook->data,
                                                            hook->action == HOOK_RECORD_MEMBER,
                                                            (int8_t)(hook->data >> 8)});
        break;
    case HOOK_PROBE:
        write_probe_hook(writer, hook);
        break;
    default:
        write_routine_call(writer, notice_routines[hook->action], hook->word);
    }
}

static bool has_hook(const struct writer *writer, uint32_t at)
{
    return writer->hook < writer->hooks_end && writer->hook->at == at;
}

static void write_hooks(struct writer *writer, uint32_t at, enum hook_stage last,
                        const struct moved *moved)
{
    for (; has_hook(writer, at) && writer->hook->stage <= last; writer->hook++)
        write_hook(writer, writer->hook, moved);
    struct mark *mark = VECTOR_LAST(writer->marks);
    if (!mark->copy_size)
        mark->hooks_size = (uint16_t)(arena_offset(writer) - mark->stub);
}

static void add_mark(struct writer *writer, uint32_t origin, enum mark_kind kind)
{
    VECTOR_PUSH(writer->marks, (struct mark){arena_offset(writer), origin, .kind = kind});
}

static void write_jump(struct writer *writer, uint32_t at, const struct moved *moved)
{
    struct emitter *emitter = writer->emitter;
    struct live_address to =
        address_to_live(code_reference(writer->map, at, moved->instruction), writer->order->bias);
    struct jump jump;
    if (has_hook(writer, at) && writer->hook->stage <= STAGE_EXIT) {
        struct jump over = emit_unless_taken(emitter, moved);
        add_mark(writer, at, MARK_LATE);
        write_hooks(writer, at, STAGE_EXIT, moved);
        jump = emit_jump(emitter, to);
        emit_aim(emitter, over, emitter_here(emitter));
    } else {
        jump = emit_moved_jump(emitter, moved, to);
    }
    uint64_t redirect = map_get(&writer->plan->redirects, at);
    if (redirect)
        VECTOR_PUSH(&writer->fixups, (struct fixup){jump, (uint32_t)redirect - 1});
}

static void write_call(struct writer *writer, uint32_t at, const struct moved *moved)
{
    /* A redirected jump arrives with no return address to reveal. */
    bool is_hidden = window_kind(writer->plan, at) == WINDOW_CALL && !map_get(&writer->labels, at);
    if (is_hidden)
        emit_reveal_return_address(writer->emitter);
    else
        emit_return_slot(writer->emitter);
    add_mark(writer, at, MARK_PUSHED);
    if (!is_hidden)
        emit_return_address(writer->emitter, moved);
    emit_callee_jump(writer->emitter, moved);
}

static bool continues_copy(const struct writer *writer, uint32_t at)
{
    const struct mark *mark = VECTOR_LAST(writer->marks);
    return mark->kind == MARK_COPY && mark->origin + mark->copy_size == at &&
           mark->copy_size < LONGEST_COPY && !has_hook(writer, at);
}

static void write_instruction(struct writer *writer, uint32_t at, const struct moved *moved,
                              bool is_first)
{
    bool is_jump = instruction_is_direct_jump(moved->instruction);
    bool is_copy = !is_jump && !instruction_is_call(moved->instruction);
    if (is_first || !is_copy || !continues_copy(writer, at))
        add_mark(writer, at, is_copy ? MARK_COPY : MARK_SINGLE);
    write_hooks(writer, at, STAGE_SUSPEND, moved);
    if ((writer->map->facts[at] & (BYTE_TARGET | BYTE_CROSSED) || is_first) &&
        map_get(&writer->labels, at))
        map_put(&writer->labels, at, (uint64_t)arena_offset(writer) + 1);
    write_hooks(writer, at, moved->instruction.flow == FLOW_BRANCH ? STAGE_INSTRUCTION : STAGE_EXIT,
                moved);
    if (is_copy) {
        emit_moved(writer->emitter, moved);
        VECTOR_LAST(writer->marks)->copy_size += moved->instruction.length;
    } else if (is_jump) {
        write_jump(writer, at, moved);
    } else {
        write_call(writer, at, moved);
    }
    if (has_hook(writer, at)) {
        add_mark(writer, at + moved->instruction.length, MARK_LATE);
        write_hooks(writer, at, STAGE_AFTER, moved);
    }
}

static struct emitter *begin_patch(struct writer *writer, uint32_t at)
{
    writer->scratch.code.size = 0;
    writer->scratch.start = live(writer, at);
    return &writer->scratch;
}

/* Only the last `size` bytes of what was emitted. */
static void end_patch(struct writer *writer, uint32_t at, size_t size, enum patch_phase phase)
{
    const struct buffer *code = &writer->scratch.code;
    struct patch patch = {at + (uint32_t)(code->size - size), (uint8_t)size, phase, {0}};
    memcpy(patch.bytes, code->data + code->size - size, size);
    VECTOR_PUSH(writer->patches, patch);
}

/* Whether a new hop, its island and the jump that makes room for that can be written as one. */
static bool hop_is_on_one_page(const struct writer *writer, uint32_t window, uint32_t island,
                               uint32_t host)
{
    const struct plan *plan = writer->plan;
    uint32_t first = MIN(MIN(window, island), host);
    uint32_t last = MAX(window + HOP_SIZE, island + JUMP_SIZE) - 1;
    return (plan->claims[window] & CLAIM_NEW) &&
           window_around(plan, island + JUMP_SIZE - 1) == host &&
           (host == NO_OFFSET ||
            ((plan->claims[host] & CLAIM_NEW) && window_kind(plan, host) == WINDOW_JUMP)) &&
           code_address(writer->map, first).value / PAGE ==
               code_address(writer->map, last).value / PAGE &&
           writer->order->bias % PAGE == 0;
}

/* True, with no patch made, if a plain jump to the stub is all that it takes. */
static bool patch_window(struct writer *writer, uint32_t window, struct live_address stub)
{
    const struct plan *plan = writer->plan;
    bool swallows = plan->claims[window] & CLAIM_SWALLOWS;
    switch (window_kind(plan, window)) {
    case WINDOW_JUMP:
        if (!swallows)
            return true;
        emit_jump(begin_patch(writer, window), stub);
        end_patch(writer, window, JUMP_SIZE, PHASE_SWALLOWING);
        break;
    case WINDOW_CALL:
        emit_call(begin_patch(writer, window), stub);
        end_patch(writer, window, JUMP_SIZE, PHASE_PLAIN);
        break;
    case WINDOW_HOP: {
        uint32_t island = window_island(plan, window);
        uint32_t host = window_around(plan, island);
        bool late = host != NO_OFFSET && (plan->claims[host] & CLAIM_SWALLOWS);
        bool at_once = !late && !swallows && hop_is_on_one_page(writer, window, island, host);
        enum patch_phase island_phase = late ? PHASE_SWALLOWING : PHASE_ISLAND;
        enum patch_phase hop_phase = late || swallows ? PHASE_SWALLOWING_HOP : PHASE_HOP;
        emit_jump(begin_patch(writer, island), stub);
        end_patch(writer, island, JUMP_SIZE, at_once ? PHASE_PLAIN : island_phase);
        emit_hop(begin_patch(writer, window), live(writer, island));
        end_patch(writer, window, HOP_SIZE, at_once ? PHASE_PLAIN : hop_phase);
        break;
    }
    default:
        break;
    }
    return false;
}

static void write_stub(struct writer *writer, uint32_t window)
{
    const struct code_map *map = writer->map;
    while (writer->hook < writer->hooks_end && writer->hook->at < window)
        writer->hook++;
    if (emitter_here(writer->emitter).value % CACHE_LINE > CACHE_LINE - USUAL_STUB_SIZE)
        emit_padding(writer->emitter, CACHE_LINE);
    size_t first_mark = writer->marks->count;
    bool has_plain_jump = patch_window(writer, window, emitter_here(writer->emitter));
    if (window_kind(writer->plan, window) == WINDOW_CALL) {
        add_mark(writer, window, MARK_PUSHED);
        emit_hide_return_address(writer->emitter);
    }
    uint32_t end = window_end(writer->plan, window);
    bool goes_on = false;
    for (uint32_t at = window; at < end; at++) {
        if (!(map->facts[at] & BYTE_CODE))
            continue;
        struct moved moved = {code_decode(map, at), map->bytes + at, live(writer, at)};
        write_instruction(writer, at, &moved, at == window);
        goes_on =
            instruction_falls_through(moved.instruction) && !instruction_is_call(moved.instruction);
        /* A handler may step over the instruction that trapped. */
        goes_on |= moved.instruction.flow == FLOW_TRAP && at + moved.instruction.length == end;
    }
    writer->marks->items[first_mark].has_plain_jump = has_plain_jump;
    if (!goes_on)
        return;
    if (VECTOR_LAST(writer->marks)->kind != MARK_COPY)
        add_mark(writer, end, MARK_LATE);
    emit_jump(writer->emitter, live(writer, end));
}

static struct live_address label_of(const struct writer *writer, uint32_t to)
{
    return in_arena(writer, (uint32_t)map_get(&writer->labels, to) - 1);
}

/* Unless some jump in the code is to a stub that is still to come. */
static void flush(struct writer *writer, uint32_t done)
{
    struct emitter *emitter = writer->emitter;
    size_t kept = 0;
    VECTOR_EACH (fixup, &writer->fixups) {
        if (fixup->to < done)
            emit_aim(emitter, fixup->jump, label_of(writer, fixup->to));
        else
            writer->fixups.items[kept++] = *fixup;
    }
    writer->fixups.count = kept;
    if (!kept) {
        writer->order->flush(writer->order->flush_data, emitter);
        emitter->start = emitter_here(emitter);
        emitter->code.size = 0;
    }
    writer->flush_size = emitter->code.size + FLUSH_STEP;
}

static void aim_redirects(struct writer *writer)
{
    VECTOR_EACH (redirect, &writer->plan->changed_redirects) {
        if (window_around(writer->plan, redirect->from) != NO_OFFSET)
            continue;
        uint32_t length = code_decode(writer->map, redirect->from).length;
        struct emitter *emitter = begin_patch(writer, redirect->from);
        buffer_append(&emitter->code, writer->map->bytes + redirect->from, length);
        emit_aim(emitter, (struct jump){length}, label_of(writer, redirect->to));
        end_patch(writer, redirect->from, sizeof(uint32_t), PHASE_PLAIN);
    }
}

void stubs_emit(const struct stub_order *order, struct emitter *emitter, mark_list *marks,
                patch_list *patches)
{
    struct writer writer = {
        .order = order,
        .plan = order->plan,
        .map = order->plan->map,
        .emitter = emitter,
        .marks = marks,
        .patches = patches,
        .flush_size = FLUSH_STEP,
        .hook = order->hooks,
        .hooks_end = order->hooks + order->hook_count,
    };
    VECTOR_EACH (redirect, &order->plan->changed_redirects)
        map_put(&writer.labels, redirect->to, 1);
    write_sites(&writer);
    VECTOR_EACH (window, &order->plan->changed_windows) {
        if (emitter->code.size >= writer.flush_size)
            flush(&writer, *window);
        write_stub(&writer, *window);
    }
    flush(&writer, NO_OFFSET);
    aim_redirects(&writer);
    VECTOR_FREE(&writer.sites);
    VECTOR_FREE(&writer.fixups);
    map_free(&writer.labels);
    buffer_free(&writer.scratch.code);
}
