#include "engine/arming/leftovers.h"

#include "base/page.h"
#include "engine/inject/injector.h"
#include "engine/ptrace/pcs.h"

#include <sys/syscall.h>

/* A run that was killed may have left an arena without its label, in front of others. */
#define LONGEST_UNLABELLED (16 << 20)
/* Looks, a millisecond or more apart, before a doubtful signal frame is taken for a dead one. */
#define PATIENCE_WITH_DOUBT 100

static struct leftover_arena *arena_at(const struct leftovers *leftovers,
                                       struct live_address address)
{
    VECTOR_EACH (arena, &leftovers->arenas)
        if (range_holds(arena->range, address))
            return arena;
    return NULL;
}

/* Arenas that touch make one mapping. */
static void find_arenas(struct leftovers *leftovers, const struct memory *memory,
                        const struct process_mapping *mapping)
{
    uint64_t end = mapping->range.end.value, unlabelled = 0;
    struct arena_label label;
    for (struct live_address at = mapping->range.start;
         at.value < end && memory_read(memory, at, &label, sizeof label);) {
        if (memcmp(label.name, runtime_image().at, sizeof label.name) == 0 && label.size &&
            label.size % PAGE == 0 && label.size <= end - at.value) {
            VECTOR_PUSH(&leftovers->arenas,
                        (struct leftover_arena){
                            .range = {at, {at.value + label.size}},
                            .label = label,
                            .may_have_jumps = mapping->executable && !label.is_spent,
                        });
            at.value += label.size;
        } else if (mapping->executable && !label.name[0] && unlabelled < LONGEST_UNLABELLED) {
            at.value += PAGE;
            unlabelled += PAGE;
        } else {
            return;
        }
    }
}

/* Returns whether the process is a controller itself, with slabs that are its own business. */
static bool find_slabs(struct leftovers *leftovers, const struct memory *memory,
                       const struct process_maps *maps)
{
    bool is_controller = false;
    VECTOR_EACH (mapping, &maps->mappings) {
        enum sharing_kind kind = sharing_kind_of(mapping);
        struct live_address home;
        if (!kind || kind == SHARED_LOAN || !slab_read_home(memory, mapping->range.start, &home))
            continue;
        if (home.value == mapping->range.start.value || (kind == SHARED_FILE && !home.value)) {
            VECTOR_PUSH(&leftovers->slabs, mapping->range);
            leftovers->slab_inodes += mapping->inode;
        } else {
            is_controller |= kind == SHARED_FILE;
        }
    }
    VECTOR_EACH (mapping, &maps->mappings)
        if (leftovers->slabs.count && !is_controller && sharing_kind_of(mapping) == SHARED_LOAN)
            VECTOR_PUSH(&leftovers->slabs, mapping->range);
    return is_controller;
}

struct comparison {
    struct leftovers *leftovers;
    struct decoder *decoder;
    struct live_address start;
    const uint8_t *file;
    const uint8_t *memory;
    size_t size;
};

/* The length of the branch at an offset if it leads into an arena, else 0. */
static size_t leads_to_stub(const struct comparison *code, size_t at)
{
    struct instruction branch =
        instruction_decode(code->decoder, code->memory + at, code->size - at);
    if (branch.reference != REFERENCE_LONG_BRANCH)
        return 0;
    struct live_address to = {
        instruction_reference(branch, code->memory + at, code->start.value + at)};
    struct leftover_arena *arena = arena_at(code->leftovers, to);
    if (!arena)
        return 0;
    arena->may_have_jumps = false; /* beyond those that this search finds */
    return branch.length;
}

/* Notes the jump of ours that a changed byte belongs to, if any. Returns where to go on. */
static size_t note_jump(const struct comparison *code, size_t changed)
{
    for (size_t at = changed + 1; at-- > changed - MIN(changed, JUMP_SIZE);) {
        struct leftover_jump jump = {.address = {code->start.value + at},
                                     .original = code->file + at,
                                     .size = (uint8_t)leads_to_stub(code, at)};
        struct instruction hop =
            instruction_decode(code->decoder, code->memory + at, code->size - at);
        if (hop.flow == FLOW_JUMP && hop.length == HOP_SIZE) {
            size_t island = instruction_reference(hop, code->memory + at, at);
            jump.island.value = code->start.value + island;
            jump.size = island < code->size && leads_to_stub(code, island) ? HOP_SIZE : 0;
        }
        if (at + jump.size > changed) {
            memcpy(jump.found, code->memory + at, jump.size);
            VECTOR_PUSH(&code->leftovers->jumps, jump);
            return at + jump.size;
        }
    }
    return changed + 1;
}

static void find_jumps(struct leftovers *leftovers, const struct memory *memory,
                       const struct binary *binary, struct live_address start, struct cursor file)
{
    enum {
        STRIDE = 256
    };
    size_t size = cursor_left(&file);
    SCOPED_FREE uint8_t *copy = memory_resize(NULL, size, 1);
    struct comparison code = {leftovers, binary->decoder, start, file.at, copy, size};
    /* A page that cannot be read cannot run either, and must not hide the jumps in the others. */
    memcpy(copy, file.at, size);
    memory_read_sparse(memory, start, copy, size);
    for (size_t at = 0; at < size;) {
        if (at % STRIDE == 0 && memcmp(copy + at, file.at + at, MIN(STRIDE, size - at)) == 0)
            at += STRIDE;
        else
            at = copy[at] == file.at[at] ? at + 1 : note_jump(&code, at);
    }
}

static void search_module(struct leftovers *leftovers, const struct memory *memory,
                          const struct module *module)
{
    size_t count;
    const GElf_Phdr *segments = object_segments(module->binary->object, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        struct file_address address = {segment->p_vaddr};
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            find_jumps(leftovers, memory, module->binary, address_to_live(address, module->bias),
                       object_bytes_at(module->binary->object, address));
    }
}

/* V8 maps a part of its code again. False if the mapping is of no known file. */
static bool search_copy(struct leftovers *leftovers, const struct process *process,
                        const struct process_mapping *mapping)
{
    VECTOR_EACH (module, &process->image->modules) {
        const struct binary *binary = (*module)->binary;
        struct file_address address;
        if (binary->inode != mapping->inode || binary->device != mapping->device ||
            !object_address_of_offset(binary->object, mapping->offset, &address))
            continue;
        struct cursor file = object_bytes_at(binary->object, address);
        size_t size = mapping->range.end.value - mapping->range.start.value;
        find_jumps(leftovers, &process->memory, binary, mapping->range.start,
                   cursor_part(&file, MIN(size, cursor_left(&file))));
        return true;
    }
    return false;
}

static bool may_have_jumps(const struct leftovers *leftovers)
{
    VECTOR_EACH (arena, &leftovers->arenas)
        if (arena->may_have_jumps)
            return true;
    return false;
}

static bool is_unreadable(pid_t tid, const struct process_mapping *mapping)
{
    SCOPED_FREE char *path = text_format("%s%s", PROC_PATH(tid, "root"), mapping->path);
    return mapping->deleted || access(path, R_OK) != 0;
}

static struct sonde_error *search_code(struct leftovers *leftovers, const struct process *process,
                                       pid_t tid, const struct process_maps *maps)
{
    const struct image *image = process->image;
    VECTOR_EACH (module, &image->modules)
        if (!(*module)->is_copy)
            search_module(leftovers, &process->memory, *module);
    const struct process_mapping *unread = NULL;
    VECTOR_EACH (mapping, &maps->mappings) {
        size_t index = image_module_at(image, mapping->range.start);
        if (mapping->executable && !mapping->shared && mapping->inode &&
            (index == NO_MODULE || image->modules.items[index]->is_copy) &&
            !search_copy(leftovers, process, mapping) && is_unreadable(tid, mapping))
            unread = mapping;
    }
    if (!unread || !may_have_jumps(leftovers))
        return NULL;
    return error_hint(error_new("a run that was killed may have left probes in %s, which can no "
                                "longer be read, so they cannot be removed",
                                unread->path),
                      "With sudo, sonde can read the file that process %d has mapped.", tid);
}

struct sonde_error *leftovers_find(struct leftovers *leftovers, const struct process *process,
                                   pid_t tid)
{
    leftovers_free(leftovers);
    SCOPED_PROCESS_MAPS maps = {0};
    process_maps_read(&maps, tid);
    leftovers->trampoline = injection_find_trampoline(&process->memory, &maps);
    if (!leftovers->trampoline.value)
        return NULL;
    if (!find_slabs(leftovers, &process->memory, &maps))
        sharing_list_files(tid, &leftovers->files);
    VECTOR_EACH (mapping, &maps.mappings)
        if (!mapping->shared && !*mapping->path)
            find_arenas(leftovers, &process->memory, mapping);
    return may_have_jumps(leftovers) ? search_code(leftovers, process, tid, &maps) : NULL;
}

/* Another run may have come and gone while we made our plans. */
static bool are_current(const struct leftovers *leftovers, const struct process *process)
{
    VECTOR_EACH (arena, &leftovers->arenas) {
        struct arena_label label;
        if (!memory_read(&process->memory, arena->range.start, &label, sizeof label) ||
            memcmp(&label, &arena->label, sizeof label) != 0)
            return false;
    }
    SCOPED_PROCESS_MAPS maps = {0};
    SCOPED(leftovers_free) struct leftovers now = {0};
    process_maps_read(&maps, process->memory.stopped_thread);
    if (injection_find_trampoline(&process->memory, &maps).value)
        find_slabs(&now, &process->memory, &maps);
    return now.slabs.count == leftovers->slabs.count && now.slab_inodes == leftovers->slab_inodes;
}

static bool leave_island(const void *data, struct live_address *pc)
{
    const struct leftovers *leftovers = data;
    VECTOR_EACH (jump, &leftovers->jumps)
        if (jump->island.value && jump->island.value == pc->value) {
            *pc = jump->address;
            return true;
        }
    return false;
}

/*
 * A page at a time, since a write of one is all or nothing; the hops go before their islands. A
 * jump that is there no longer has gone with its library.
 */
static bool undo_jumps(const struct leftovers *leftovers, const struct memory *memory, bool hops)
{
    const struct leftover_jump *end = leftovers->jumps.items + leftovers->jumps.count;
    for (const struct leftover_jump *jump = leftovers->jumps.items; jump < end;) {
        uint8_t bytes[PAGE];
        struct live_address page = {align_down(jump->address.value, PAGE)};
        bool is_mapped = memory_read(memory, page, bytes, PAGE), has_changed = false;
        for (uint64_t at; jump < end && (at = jump->address.value - page.value) < PAGE; jump++) {
            if (!is_mapped || (jump->size == HOP_SIZE) != hops || at + jump->size > PAGE ||
                memcmp(bytes + at, jump->found, jump->size) != 0)
                continue;
            memcpy(bytes + at, jump->original, jump->size);
            has_changed = true;
        }
        if (has_changed && !memory_write(memory, page, bytes, PAGE))
            return false;
    }
    return true;
}

struct sonde_error *leftovers_remove_jumps(struct leftovers *leftovers, struct tracer *tracer,
                                           const struct process *process)
{
    pid_t tid = process->memory.stopped_thread;
    if (!are_current(leftovers, process))
        TRY(leftovers_find(leftovers, process, tid));
    if (!leftovers->jumps.count)
        return NULL;
    if (!process_visit_pcs(&tracer->tracees, process, leave_island, leftovers).is_whole)
        return NULL; /* they count as in use, and the caller tries again */
    if (!undo_jumps(leftovers, &process->memory, true) ||
        !undo_jumps(leftovers, &process->memory, false))
        return error_from_errno("cannot write to process %d", tid);
    leftovers->jumps.count = 0;
    return NULL;
}

/* At the trampoline's start, a thread has yet to make the call that a killed run gave it. */
static bool is_in_old_code(const void *data, struct live_address *pc)
{
    const struct leftovers *leftovers = data;
    return pc->value == leftovers->trampoline.value || arena_at(leftovers, *pc);
}

static bool keep_arena(const void *leftovers, struct live_address *pc)
{
    struct leftover_arena *arena = arena_at(leftovers, *pc);
    if (arena)
        arena->stays = true;
    return false;
}

bool leftovers_are_in_use(struct leftovers *leftovers, struct tracer *tracer,
                          const struct process *process)
{
    if (!leftovers->trampoline.value)
        return false;
    struct pc_findings findings =
        process_visit_pcs(&tracer->tracees, process, is_in_old_code, leftovers);
    if (!findings.is_whole || leftovers->jumps.count)
        return true;
    if (!findings.any)
        return false;
    if (++leftovers->times_in_use < PATIENCE_WITH_DOUBT ||
        process_visit_certain_pcs(&tracer->tracees, process, is_in_old_code, leftovers).any)
        return true;
    process_visit_pcs(&tracer->tracees, process, keep_arena, leftovers);
    return false;
}

bool leftovers_hold_block(const struct leftovers *leftovers, struct live_address block)
{
    VECTOR_EACH (slab, &leftovers->slabs)
        if (range_holds(*slab, block))
            return true;
    return false;
}

static void close_files(const struct leftovers *leftovers, struct thread *injector)
{
    struct injection injection;
    thread_begin_injection(injector, &injection);
    VECTOR_EACH (fd, &leftovers->files)
        if (sharing_is_file(injector->tid, *fd))
            INJECT(&injection, SYS_close, (uint64_t)*fd);
    thread_end_injection(injector, &injection);
}

void leftovers_release(const struct leftovers *leftovers, struct tracer *tracer,
                       struct thread *injector, const thread_list *threads)
{
    VECTOR_EACH (thread, threads) {
        struct registers registers;
        if (!leftovers->slabs.count || !registers_read((*thread)->tid, &registers))
            continue;
        registers_set_thread_block(&registers, LIVE_ADDRESS(0));
        registers_write((*thread)->tid, &registers);
    }
    SCOPED_FREE range_list ranges = {0};
    VECTOR_EACH (arena, &leftovers->arenas)
        if (!arena->stays)
            VECTOR_PUSH(&ranges, arena->range);
    VECTOR_EACH (slab, &leftovers->slabs)
        VECTOR_PUSH(&ranges, *slab);
    process_unmap(&tracer->tracees, injector, &ranges);
    if (leftovers->files.count)
        close_files(leftovers, injector);
}

void leftovers_free(struct leftovers *leftovers)
{
    VECTOR_FREE(&leftovers->arenas);
    VECTOR_FREE(&leftovers->slabs);
    VECTOR_FREE(&leftovers->files);
    VECTOR_FREE(&leftovers->jumps);
    *leftovers = (struct leftovers){0};
}
